/* A program for `ptsb synth` to record. Each argument names something that it does. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static char* self;
static volatile int counter;
static int pipe_ends[2];

static void* count(void* limit) {
  for (long step = 0; step < (long)limit; ++step) counter += 1;
  return NULL;
}

static void threads(void) {
  pthread_t others[2];
  for (int index = 0; index < 2; ++index) pthread_create(&others[index], NULL, count, (void*)1200);
  count((void*)1200);
  for (int index = 0; index < 2; ++index) pthread_join(others[index], NULL);
}

static void* exec_self(void* unused) {
  execl(self, self, (char*)NULL);
  return unused;
}

static void child(void) {
  if (fork() == 0) exec_self(NULL);
  wait(NULL);
}

static void exec_in_thread(void) {
  pthread_t other;
  pthread_create(&other, NULL, exec_self, NULL);
  pause();
}

static void on_signal(int number) {
  if (write(pipe_ends[1], &number, 1) != 1) abort();
}

/* The handler interrupts a read, which then starts again and gets the handler's byte. */
static void signal_in_read(void) {
  const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
  char byte = 0;
  long result = SYS_read;
  if (pipe(pipe_ends) != 0) abort();
  sigaction(SIGALRM, &action, NULL);
  ualarm(300000, 0);
  __asm__ volatile(".globl restarted; restarted: syscall"
                   : "+a"(result)
                   : "D"(pipe_ends[0]), "S"(&byte), "d"(1)
                   : "rcx", "r11", "memory");
  if (result != 1 || byte != SIGALRM) abort();
}

static void vdso(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

static void breakpoint(void) {
  if (pipe(pipe_ends) != 0) abort();
  signal(SIGTRAP, on_signal);
  __asm__ volatile(".globl trap; trap: int3; nop");
}

/* The child stops itself until its parent has seen that. */
static void job_control(void) {
  const pid_t other = fork();
  int status = 0;
  if (other == 0) _exit(raise(SIGSTOP));
  if (waitpid(other, &status, WUNTRACED) != other || !WIFSTOPPED(status)) abort();
  kill(other, SIGCONT);
  if (waitpid(other, &status, 0) != other || status != 0) abort();
}

static void crash(void) { __asm__ volatile("nop; .globl fault; fault: ud2"); }

static void repeat(void) {
  static char buffer[300];
  char* to = buffer;
  long size = sizeof buffer;
  __asm__ volatile(".globl repeated; repeated: rep stosb" : "+D"(to), "+c"(size) : : "memory");
}

static void jit(void) {
  void* page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANON, -1, 0);
  memcpy(page, "\x90\xc3", 3);
  ((void (*)(void))page)();
}

static uint64_t monotonic_time(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}
static uint64_t tsc_time(void) { return __builtin_ia32_rdtsc(); }
static uint64_t no_time(void) { return 0; }

/* Runs two functions at one address, which the trace cannot tell apart, and logs them to a jitdump
 * in the current folder. The jitdump is deleted before the end. */
static void compile_twice(uint64_t (*now)(void), int buffering) {
  static const char code[2][4] = {"\x90\x90\x90\xc3", "\x0f\x1f\x00\xc3"};
  static const char names[2][8] = {"first", "second"};
  const uint32_t pid = (uint32_t)getpid();
  const uint32_t header[10] = {0x4a695444, 1, 40, 62, 0, pid, 0, 0, now == tsc_time, 0};
  char path[32];
  snprintf(path, sizeof path, "jit-%u.dump", pid);
  FILE* dump = fopen(path, "w+");
  setvbuf(dump, NULL, buffering, 4096);
  fwrite(header, sizeof header, 1, dump);
  if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED) abort();
  unlink(path);
  void* page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANON, -1, 0);
  for (uint64_t index = 0; index < 2; ++index) {
    memcpy(page, code[index], 4);
    const uint64_t load[7] = {
        68ULL << 32, now(), (uint64_t)pid << 32 | pid, (uint64_t)page, (uint64_t)page, 4, index};
    fwrite(load, sizeof load, 1, dump);
    fwrite(names[index], 8, 1, dump);
    fwrite(code[index], 4, 1, dump);
    ((void (*)(void))page)();
  }
  fclose(dump);
}
static void jitdump_monotonic(void) { compile_twice(monotonic_time, _IOFBF); }
static void jitdump_tsc(void) { compile_twice(tsc_time, _IOFBF); }
static void jitdump_untimed(void) { compile_twice(no_time, _IONBF); }
static void jitdump_too_late(void) { compile_twice(no_time, _IOFBF); }

/* Writes a function to a file that is already mapped. */
static void code_in_file(void) {
  const int file = open("code", O_RDWR | O_CREAT, 0600);
  void* page = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_SHARED, file, 0);
  if (pwrite(file, "\x90\xc3", 2, 0) != 2) abort();
  ((void (*)(void))page)();
}

static void code_in_file_replaced(void) {
  code_in_file();
  if (pwrite(open("code", O_RDWR), "\xf8", 1, 0) != 1) abort();
}

static void perf_map(void) {
  char path[32];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  const int map = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
  if (write(map, "1000 2 named\n", 13) != 13) abort();
  unlink(path);
}

/* Runs a function of this file's that mremap has moved. It is alone on its page. */
__asm__(
    ".pushsection .text; .p2align 12; .globl movable; movable: nop; ret; .p2align 12; .popsection");
static void remap(void) {
  extern char movable[];
  void* to = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (mremap(movable, 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, to) != to) abort();
  ((void (*)(void))to)();
}

/* Two processes that never end by themselves; the child prints a line once it runs. */
static void hang(void) {
  if (fork() == 0 && write(STDOUT_FILENO, "hanging\n", 8) != 8) abort();
  for (;;) pause();
}

/* Tests look for the calls of these by name. */
#define NAMED __attribute__((noinline))
NAMED void nap(void) { counter += usleep(50000); }
NAMED void work(void) { counter += count((void*)1000) != NULL; }
NAMED void look(void) { counter += poll(NULL, 0, 0); }
NAMED void join(pthread_t other) { counter += pthread_join(other, NULL); }
NAMED void receive(void) { counter += (int)read(pipe_ends[0], &(char){0}, 1); }

static void* run_work(void* unused) {
  work();
  return unused;
}

static void waits(void) {
  pthread_t other;
  look();
  pthread_create(&other, NULL, run_work, NULL);
  join(other);
  if (pipe(pipe_ends) != 0) abort();
  if (fork() == 0) {
    nap();
    _exit(write(pipe_ends[1], "", 1) != 1);
  }
  receive();
  wait(NULL);
}

static void nap_beside_work(void) {
  pthread_t other;
  pthread_create(&other, NULL, run_work, NULL);
  nap();
  pthread_join(other, NULL);
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } acts[] = {{"threads", threads},
              {"child", child},
              {"exec-in-thread", exec_in_thread},
              {"signal", signal_in_read},
              {"vdso", vdso},
              {"crash", crash},
              {"repeat", repeat},
              {"jit", jit},
              {"breakpoint", breakpoint},
              {"job-control", job_control},
              {"hang", hang},
              {"waits", waits},
              {"nap-beside-work", nap_beside_work},
              {"remap", remap},
              {"jitdump-monotonic", jitdump_monotonic},
              {"jitdump-tsc", jitdump_tsc},
              {"jitdump-untimed", jitdump_untimed},
              {"jitdump-too-late", jitdump_too_late},
              {"code-in-file", code_in_file},
              {"code-in-file-replaced", code_in_file_replaced},
              {"perf-map", perf_map}};
  self = argv[0];
  for (int word = 1; word < argc; ++word) {
    for (size_t act = 0; act < sizeof acts / sizeof *acts; ++act) {
      if (strcmp(argv[word], acts[act].name) == 0) acts[act].run();
    }
  }
  return 0;
}

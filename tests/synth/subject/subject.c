/* A program for `ptsb synth` to record. Each argument names something that it does. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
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

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } acts[] = {{"threads", threads},         {"child", child}, {"exec-in-thread", exec_in_thread},
              {"signal", signal_in_read},   {"vdso", vdso},   {"crash", crash},
              {"repeat", repeat},           {"jit", jit},     {"breakpoint", breakpoint},
              {"job-control", job_control}, {"hang", hang},   {"remap", remap}};
  self = argv[0];
  for (int word = 1; word < argc; ++word) {
    for (size_t act = 0; act < sizeof acts / sizeof *acts; ++act) {
      if (strcmp(argv[word], acts[act].name) == 0) acts[act].run();
    }
  }
  return 0;
}

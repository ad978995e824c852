/* Comes to the end that its argument names, long after `outer` and `middle` were entered. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

int counter = 1;
static volatile int is_named;

int twice(int number) { return 2 * number; }

void fault(int* place) { *place = 1; }

static inline __attribute__((always_inline)) void inlined_fault(int* place) { *place = 2; }

void smash(int mark) {
  void** frame = __builtin_frame_address(0);
  frame[0] = frame[1] = (void*)0x41414140;
  if (mark == 7) fault(NULL);
}

/* Spins, and then takes a conditional branch to another function. */
void hot(void);
__asm__(
    ".text\n.type hot, @function\nhot: mov $400, %ecx\n1: dec %ecx\njnz 1b\njz hot.cold\nret\n"
    ".size hot, . - hot\n.type hot.cold, @function\nhot.cold: xor %edi, %edi\ncall fault\nret\n"
    ".size hot.cold, . - hot.cold");

void descend(void) {
  volatile char room[300000];
  room[0] = 1;
  descend();
}

void on_signal(int number) { abort(); }

void on_harmless_signal(int number) { counter += 0; }

void* waiter(void* name) {
  pthread_setname_np(pthread_self(), name);
  for (is_named = 1;;) pause();
}

int call_library(const char* path, const char* name) {
  void* library = dlopen(path, RTLD_NOW);
  const int result = ((int (*)(void))dlsym(library, name))();
  dlclose(library);
  return result;
}

void middle(const char* end) {
  for (int round = 0; round < 300; ++round) counter += twice(round) - 2 * round + 1;
  if (strstr(end, "fault")) smash(7);
  if (strstr(end, "cold")) hot();
  if (strstr(end, "overflow"))
    setrlimit(RLIMIT_STACK, &(struct rlimit){1 << 20, 1 << 20}), descend();
  if (strstr(end, "inlined")) inlined_fault(NULL);
  if (strstr(end, "return")) smash(8);
  if (strstr(end, "pointer")) ((void (*)(void))0x1234)();
  abort();
}

void outer(const char* end) {
  if (strstr(end, "signal")) signal(SIGUSR1, on_harmless_signal), raise(SIGUSR1);
  middle(end);
}

int main(int count, char** arguments) {
  const char* const end = arguments[1];
  if (strstr(end, "exec")) execl("./program", "program", "fault", NULL);
  if (strstr(end, "fork") && fork() != 0) return wait(NULL) < 0;
  pthread_t thread;
  struct timespec now;
  if (strstr(end, "handler")) signal(SIGSEGV, on_signal);
  if (strstr(end, "thread")) {
    pthread_create(&thread, NULL, waiter, "<\"'&$#}*`|\n\xff");
    while (!is_named) usleep(1000);
    usleep(20000);
  }
#ifdef DYNAMIC
  call_library("./first.so", "first");
  call_library("./second.so", "second");
  clock_gettime(CLOCK_MONOTONIC, &now);
#endif
  outer(end);
}

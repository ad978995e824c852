/* Comes to the end that its argument names. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static const int* volatile nowhere;
static void (*volatile no_function)(void) = (void (*)(void))0x1234;
static volatile int sink, zero;

NOINLINE int fetch(const int* place) { return *place; }

NOINLINE void aborts(int number) { abort(); }
NOINLINE void raises_again(int number) {
  signal(number, SIG_DFL);
  raise(number);
  sink = 1;
}

NOINLINE void probe_in_child(void) { sink = 2; }
NOINLINE void spawn(void) {
  if (fork() == 0) {
    probe_in_child();
    _exit(0);
  }
  wait(NULL);
  sink = 3;
}

NOINLINE void probe_after_rename(void) { sink = 4; }
NOINLINE void* renames_itself(void* argument) {
  pthread_setname_np(pthread_self(), "worker");
  probe_after_rename();
  return argument;
}

NOINLINE void* spins(void* argument) {
  for (;; sink += zero == 0 ? 1 : fetch(nowhere)) zero = 0;
  return argument;
}

int main(int count, char** arguments) {
  const char* const end = arguments[1];
  pthread_t thread;
  if (strstr(end, "handler_aborts")) signal(SIGSEGV, aborts);
  if (strstr(end, "handler_raises")) signal(SIGSEGV, raises_again);
  if (strstr(end, "spinner")) pthread_create(&thread, NULL, spins, NULL);
  if (strstr(end, "null")) sink = fetch(nowhere);
  if (strstr(end, "pointer")) no_function();
  if (strstr(end, "divide")) sink = count / zero;
  if (strstr(end, "trap")) __builtin_trap();
  if (strstr(end, "abort")) abort();
  if (strstr(end, "term")) raise(SIGTERM);
  if (strstr(end, "births")) {
    spawn();
    pthread_create(&thread, NULL, renames_itself, NULL);
    pthread_join(thread, NULL);
  }
  return 0;
}

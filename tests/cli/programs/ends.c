/* Comes to the end that its argument names. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
int more_ends(const char* end);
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
  return more_ends(end);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void* buffer[5];

NOINLINE void* takes_lock(void* argument) { return pthread_mutex_lock(&lock) ? argument : NULL; }
NOINLINE void calls_nothing(int number) {
  no_function();
  sink = 5;
}
NOINLINE void probe_after_jump(void) { sink = 6; }
NOINLINE void jumps_back(void) { __builtin_longjmp(buffer, 1); }
NOINLINE void sets_jump(void) {
  if (__builtin_setjmp(buffer) == 0) jumps_back();
  probe_after_jump();
  sink = 7;
}
NOINLINE void coroutine(void) { sink = 8; }

/* It gets SIGPIPE in a system call, under a name like those of the C library. */
NOINLINE void wait_for_exit(void) {
  int ends[2];
  long number = 1;
  if (pipe(ends) != 0 || close(ends[0]) != 0) return;
  __asm__ volatile("syscall" : "+a"(number) : "D"(ends[1]), "S"(ends), "d"(1) : "rcx", "r11");
}

int more_ends(const char* end) {
  pthread_t thread;
  if (strstr(end, "reporter")) signal(SIGABRT, raises_again), aborts(0);
  if (strstr(end, "breakpoint")) {
    signal(SIGTRAP, raises_again);
    __asm__ volatile("int3");
  }
  if (strstr(end, "bad_handler")) {
    signal(SIGALRM, calls_nothing);
    ualarm(20000, 0);
    while (zero == 0) continue;
  }
  if (strstr(end, "kill")) kill(getpid(), SIGTERM);
  if (strstr(end, "reraises")) signal(SIGPIPE, raises_again);
  if (strstr(end, "pipe")) wait_for_exit();
  if (strstr(end, "waiters")) {
    pthread_mutex_lock(&lock);
    for (int count = 0; count < 2; ++count) pthread_create(&thread, NULL, takes_lock, NULL);
    usleep(100000);
  }
  if (strstr(end, "builtin")) {
    static char stack[1 << 14];
    ucontext_t here, there;
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    there.uc_link = &here;
    makecontext(&there, coroutine, 0);
    swapcontext(&here, &there);
    sets_jump();
  }
  return sink = 0;
}

// Enters signal handlers from a system call, from a fault and from a timer.
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "work.h"

static volatile sig_atomic_t handled;
static sigjmp_buf after_fault;

static void count(int number) {
  work((unsigned)(number + handled), 20);
  ++handled;
}

static void escape(int number) { siglongjmp(after_fault, number); }

static int handle(int number, void (*handler)(int)) {
  const struct sigaction action = {.sa_handler = handler};
  return sigaction(number, &action, NULL);
}

static void fault_at(volatile char* address) {
  if (sigsetjmp(after_fault, 1) == 0) *address = 1;
}

int main(void) {
  char* forbidden = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (forbidden == MAP_FAILED) return 1;
  if (handle(SIGUSR1, count) || handle(SIGALRM, count) || handle(SIGSEGV, escape)) return 1;
  for (int round = 0; round < 10; ++round) {
    raise(SIGUSR1);
    fault_at(forbidden);
    const sig_atomic_t before = handled;
    const struct itimerval soon = {.it_value = {.tv_usec = 2000}};
    if (setitimer(ITIMER_REAL, &soon, NULL) != 0) return 1;
    for (unsigned seed = 0; handled == before; ++seed) work(seed, 50);
  }
  return 0;
}

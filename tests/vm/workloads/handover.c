// Two threads hand one CPU to each other, first through a futex and then with sched_yield. They run
// the same code, and their turns last from a few instructions to thousands.
#define _GNU_SOURCE
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "work.h"

enum { rounds = 100 };

static atomic_uint turn;

static void* play(void* number) {
  const unsigned self = (unsigned)(uintptr_t)number, other = 1 - self;
  unsigned state = self;
  for (int round = 0; round < rounds; ++round) {
    while (turn != self) syscall(SYS_futex, &turn, FUTEX_WAIT_PRIVATE, other, NULL);
    state = work(state + 1, 1u << (state >> 16) % 10);
    turn = other;
    syscall(SYS_futex, &turn, FUTEX_WAKE_PRIVATE, 1);
  }
  for (int round = 0; round < rounds; ++round) {
    state = work(state + 1, 1u << (state >> 16) % 10);
    sched_yield();
  }
  return NULL;
}

int main(void) {
  cpu_set_t here;
  CPU_ZERO(&here);
  CPU_SET((size_t)sched_getcpu(), &here);
  if (sched_setaffinity(0, sizeof here, &here) != 0) return 1;
  pthread_t partner;
  if (pthread_create(&partner, NULL, play, (void*)1) != 0) return 1;
  play(NULL);
  return pthread_join(partner, NULL);
}

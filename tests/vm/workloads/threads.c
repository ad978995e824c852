// More threads than CPUs, which work, sleep and wait for one lock.
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

#include "work.h"

enum { thread_count = 4, rounds = 20 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned total;

static void* run(void* number) {
  unsigned state = (unsigned)(uintptr_t)number;
  for (int round = 0; round < rounds; ++round) {
    state = work(state, 1000);
    pthread_mutex_lock(&lock);
    total = work(total + state, 200);
    if (round % 4 == 0) usleep(100);
    pthread_mutex_unlock(&lock);
  }
  return NULL;
}

int main(void) {
  pthread_t threads[thread_count];
  for (uintptr_t i = 0; i < thread_count; ++i) {
    if (pthread_create(&threads[i], NULL, run, (void*)i) != 0) return 1;
  }
  for (int i = 0; i < thread_count; ++i) pthread_join(threads[i], NULL);
  return 0;
}

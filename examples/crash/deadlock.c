/* Two threads take two locks in opposite orders. An alarm ends the wait. */
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t checking = PTHREAD_MUTEX_INITIALIZER, savings = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold_one;

static void* deposit(void* unused) {
  pthread_mutex_lock(&checking);
  pthread_barrier_wait(&both_hold_one);
  pthread_mutex_lock(&savings);
  return unused;
}

static void* withdraw(void* unused) {
  pthread_mutex_lock(&savings);
  pthread_barrier_wait(&both_hold_one);
  pthread_mutex_lock(&checking);
  return unused;
}

int main(void) {
  pthread_t one, other;
  pthread_barrier_init(&both_hold_one, NULL, 2);
  pthread_create(&one, NULL, deposit, NULL);
  pthread_create(&other, NULL, withdraw, NULL);
  alarm(2);
  return pthread_join(one, NULL);
}

// usage: thread_exec PROGRAM [ARGUMENT...]
// A thread that is not the leader executes the program, and so takes over the leader's tid.
#include <pthread.h>
#include <unistd.h>

#include "work.h"

static void* idle(void* unused) {
  for (unsigned seed = 0;; ++seed) {
    work(seed, 200);
    usleep(5000);
  }
  return unused;
}

static void* execute(void* command) {
  char** words = command;
  work(1, 5000);
  usleep(20000);
  execvp(words[0], words);
  _exit(1);
}

int main(int count, char** words) {
  pthread_t bystander, executor;
  if (count < 2) return 2;
  if (pthread_create(&bystander, NULL, idle, NULL) != 0) return 1;
  if (pthread_create(&executor, NULL, execute, words + 1) != 0) return 1;
  idle(NULL);
}

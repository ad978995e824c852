/* Each probe is called once, at a place where the test knows the true stack. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>

#define APART __attribute__((noinline))
#define PROBE(name) \
  APART void name(void) { sink = __LINE__; }

static volatile int sink;
static sigjmp_buf escape;

PROBE(probe_in_handler)
PROBE(probe_after_signal)
PROBE(probe_after_longjmp)
PROBE(probe_after_tail_call)
PROBE(probe_in_callback)
PROBE(probe_in_thread)

APART void on_signal(int number) {
  probe_in_handler();
  sink = number;
}

APART void on_fault(int number) { siglongjmp(escape, number); }

APART void signalled(void) {
  signal(SIGUSR1, on_signal);
  raise(SIGUSR1);
  probe_after_signal();
  ++sink;
}

APART void descend(int depth, const volatile int* bottom) {
  if (depth == 2) {
    if (sigsetjmp(escape, 1) != 0) {
      probe_after_longjmp();
      return;
    }
  }
  if (depth < 80) descend(depth + 1, bottom);
  sink = depth == 80 ? *bottom : depth;
}

APART void tail_callee(void) {
  probe_after_tail_call();
  ++sink;
}

APART void tail_caller(void) { tail_callee(); }

APART int compare(const void* one, const void* other) {
  probe_in_callback();
  return *(const int*)one - *(const int*)other;
}

APART void* worker(void* unused) {
  probe_in_thread();
  return unused;
}

int main(void) {
  int numbers[] = {2, 1};
  pthread_t thread;
  signalled();
  signal(SIGSEGV, on_fault);
  descend(1, NULL);
  tail_caller();
  qsort(numbers, 2, sizeof *numbers, compare);
  pthread_create(&thread, NULL, worker, NULL);
  return pthread_join(thread, NULL);
}

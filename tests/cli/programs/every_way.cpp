// Enters and leaves functions in every way that a debugger can follow. It does the same each time.
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <initializer_list>

#define NOINLINE __attribute__((noinline))

static volatile int sink;

NOINLINE static void leaf() { sink = sink + 1; }

NOINLINE static void climb(int depth, void (*at_top)()) {
  leaf();
  depth == 0 ? at_top() : climb(depth - 1, at_top);
  leaf();
}

struct Guard {
  NOINLINE ~Guard() { leaf(); }
};

NOINLINE static void guarded(int depth) {
  const Guard guard;
  if (depth == 0) throw depth;
  try {
    guarded(depth - 1);
  } catch (int) {
    leaf();
    if (depth == 1) throw;
  }
}

static sigjmp_buf target;
NOINLINE static void jumps(void (*at_top)()) {
  if (sigsetjmp(target, 1) == 0) climb(3, at_top);
  climb(1, leaf);
}

static volatile int* page;
NOINLINE static void touch() { *page = 1; }
NOINLINE static void on_signal(int number) {
  climb(1, leaf);
  if (number == SIGSEGV) mprotect(const_cast<int*>(page), 4096, PROT_WRITE);
  if (number == SIGUSR2) siglongjmp(target, 1);
  if (number == SIGHUP) std::raise(SIGUSR1);
  leaf();
}

static ucontext_t scheduler, contexts[3];
static int running;
NOINLINE static void yield() {
  swapcontext(&contexts[running], &scheduler);
  leaf();
}
NOINLINE static void yield_deeper() {
  climb(2, yield);
  leaf();
}
NOINLINE static void coroutine(int depth) {
  climb(depth, yield);
  climb(1, yield_deeper);
  leaf();
}

NOINLINE static void schedule() {
  static char stacks[3][1 << 16];
  for (running = 0; running < 3; ++running) {
    ucontext_t& context = contexts[running];
    getcontext(&context);
    context.uc_stack = {stacks[running], 0, sizeof stacks[0]};
    context.uc_link = &scheduler;
    makecontext(&context, reinterpret_cast<void (*)()>(coroutine), 1, running);
  }
  for (int round = 0; round < 3; ++round) {
    for (running = 0; running < 3; ++running) swapcontext(&scheduler, &contexts[running]);
  }
}

NOINLINE static void* worker(void*) {
  climb(2, [] { guarded(2); });
  return nullptr;
}

int main() {  // NOLINT(bugprone-exception-escape): guarded(2) catches all
  for (const int number : {SIGUSR1, SIGUSR2, SIGHUP, SIGSEGV}) std::signal(number, on_signal);
  page = static_cast<int*>(mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  guarded(3);
  jumps([] { siglongjmp(target, 1); });
  jumps([] { std::raise(SIGUSR2); });
  climb(1, [] { std::raise(SIGHUP); });
  climb(1, touch);
  schedule();
  int numbers[] = {3, 1, 2};
  std::qsort(numbers, 3, sizeof(int), [](const void*, const void*) { return leaf(), 1; });
  pthread_t thread;
  pthread_create(&thread, nullptr, worker, nullptr);
  pthread_join(thread, nullptr);
}

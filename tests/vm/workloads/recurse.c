// Overflows its stack by a recursion that needs no packets, and dies of it.
#include <sys/resource.h>

#pragma GCC diagnostic ignored "-Winfinite-recursion"

static volatile unsigned depth;

__attribute__((noinline)) static void descend(void) {
  ++depth;
  descend();
  --depth;
}

int main(void) {
  const struct rlimit small = {.rlim_cur = 256 << 10, .rlim_max = 256 << 10};
  if (setrlimit(RLIMIT_STACK, &small) != 0) return 1;
  descend();
}

// Preloaded into examples/self_trace.c, it runs a scene in place of reading an argument. Each scene
// ends just before the example's request, so that its calls are among the last.
#include <dlfcn.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

static volatile unsigned calls;

void from_old_code(void) { calls += 1; }
void from_new_code(void) { calls += 2; }

// Maps code that calls `target`: push rax; movabs rax, target; call rax; pop rax; ret.
static void run_jit(void (*target)(void)) {
  unsigned char* code = mmap((void*)0x10000000, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  const unsigned char bytes[] = {0x50, 0x48, 0xb8, [11] = 0xff, 0xd0, 0x58, 0xc3};
  memcpy(code, bytes, sizeof bytes);
  memcpy(code + 3, &target, sizeof target);
  ((void (*)(void))code)();
}

static void run_library(void) {
  unsigned (*compute)(unsigned) = dlsym(dlopen("/opt/vm/bin/libfirst.so", RTLD_NOW), "compute");
  calls += compute(1);
}

unsigned long long strtoull(const char* text, char** end, int base) {
  struct timespec now;
  if (text[0] == 'j') {
    run_jit(from_old_code);
    run_jit(from_new_code);
  } else if (text[0] == 'l') {
    run_library();
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  } else if (text[0] == 's') {
    raise(SIGUSR1);
  } else {
    return strtoumax(text, end, base);
  }
  return 1;
}

// usage: tell kernel ADDRESS   the kernel has booted, and has __switch_to at this hex address
//        tell case NAME        the truth goes to this case from now on; with "", to none
//
// Runs in the guest, and speaks to the plugin.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "messages.h"

static void tell(uint64_t message, uint64_t rcx, uint64_t rdx) {
  __asm__ volatile("cpuid" : "+a"(message), "+c"(rcx), "+d"(rdx) : : "rbx", "memory");
}

// The plugin looks for this thread's ids in each task that leaves this CPU.
static void* tell_ids_and_sleep(void* address) {
  cpu_set_t first;
  CPU_ZERO(&first);
  CPU_SET(0, &first);
  sched_setaffinity(0, sizeof first, &first);
  tell(message_kernel, (uint64_t)getpid() << 32 | (uint64_t)gettid(), strtoull(address, NULL, 16));
  for (int i = 0; i < 10; ++i) usleep(10000);
  return NULL;
}

// In a second thread the tid and the pid differ, so the pair is not found by chance.
static int tell_kernel(char* address) {
  pthread_t thread;
  return pthread_create(&thread, NULL, tell_ids_and_sleep, address) || pthread_join(thread, NULL);
}

static int tell_case(const char* name) {
  // Filling all of it brings its pages in. The plugin cannot take a page fault.
  char padded[case_name_size];
  if (strlen(name) >= sizeof padded) return 1;
  strncpy(padded, name, sizeof padded);
  tell(message_case, 0, (uintptr_t)padded);
  return 0;
}

int main(int count, char** words) {
  if (count == 3 && strcmp(words[1], "kernel") == 0) return tell_kernel(words[2]);
  if (count == 3 && strcmp(words[1], "case") == 0) return tell_case(words[2]);
  return 2;
}

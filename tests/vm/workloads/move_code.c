// Maps a page of its own file, runs it, moves it with mremap and runs it again. The kernel writes
// no record for the move.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

#include "work.h"

enum { page_size = 4096 };

// The linker's name for the file's first byte. Code lies as far behind it in memory as in the file.
extern const char __executable_start[];

typedef unsigned Function(unsigned);

// It calls nothing, so it runs at any address.
__attribute__((aligned(page_size), flatten)) static unsigned movable(unsigned seed) {
  return work(seed, 100);
}

int main(void) {
  const off_t offset = (off_t)((uintptr_t)movable - (uintptr_t)__executable_start);
  const int file = open("/proc/self/exe", O_RDONLY);
  void* before = mmap(NULL, page_size, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, offset);
  void* after = mmap(NULL, page_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (before == MAP_FAILED || after == MAP_FAILED) return 1;
  const unsigned expected = ((Function*)before)(1);
  if (mremap(before, page_size, page_size, MREMAP_MAYMOVE | MREMAP_FIXED, after) != after) return 1;
  return ((Function*)after)(1) != expected;
}

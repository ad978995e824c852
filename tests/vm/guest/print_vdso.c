// Writes the guest's vdso to standard output.
#include <sys/auxv.h>
#include <unistd.h>

int main(void) {
  enum { vdso_size = 8192 };
  return write(STDOUT_FILENO, (const void*)getauxval(AT_SYSINFO_EHDR), vdso_size) != vdso_size;
}

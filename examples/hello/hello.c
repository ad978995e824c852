/* A program small enough to read its whole trace: two processes, and no C library. */

enum { sys_write = 1, sys_fork = 57, sys_exit = 60, sys_wait4 = 61 };

static long system_call(long number, long first, long second, long third) {
  register long fourth __asm__("r10") = 0;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(first), "S"(second), "d"(third), "r"(fourth)
                   : "rcx", "r11", "memory");
  return number;
}

static long length(const char* text) {
  long count = 0;
  while (text[count] != '\0') ++count;
  return count;
}

static void say(const char* text) { system_call(sys_write, 1, (long)text, length(text)); }

static int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

void _start(void) {
  if (system_call(sys_fork, 0, 0, 0) == 0) {
    say("hello, ");
  } else {
    system_call(sys_wait4, -1, 0, 0);
    say(fibonacci(5) == 5 ? "world\n" : "stranger\n");
  }
  system_call(sys_exit, 0, 0, 0);
}

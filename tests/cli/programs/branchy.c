/* A program, or with -DLIBRARY its library. Each has a branch that goes one way 3 times in 10. */
#ifdef LIBRARY
#define PICK pick_in_library
#else
#define PICK pick_in_program
#endif

static volatile int seen;

__attribute__((noinline)) static void rare(void) { ++seen; }

static inline void note(int number) {
  if (number % 4 == 0) rare();
}

__attribute__((noinline)) void PICK(int number) {
  note(number);
  seen += 2;
}

#ifndef LIBRARY
void pick_in_library(int number);

__attribute__((noinline)) void wait_for(volatile int* left) {
  do {
    --*left;
  } while (*left > 0);
}

int main(void) {
  static volatile int rounds = 10;
  for (int number = 0; number < rounds; ++number) {
    pick_in_library(number);
    pick_in_program(number);
  }
  wait_for(&seen);
  return seen;
}
#endif

// usage: crash [ROUNDS]
//
// Works for a while, and then faults three calls deep.
#include <stdlib.h>

static int* volatile nowhere;
static volatile unsigned sum;

__attribute__((noipa)) static void add(unsigned number) { sum += number; }

// Each call through it leaves an address in the trace.
static void (*volatile step)(unsigned) = add;

__attribute__((noipa)) static int read_nowhere(void) { return *nowhere; }
__attribute__((noipa)) static int go_wrong(void) { return read_nowhere() + 1; }

int main(int count, char** words) {
  for (long round = count > 1 ? atol(words[1]) : 10; round > 0; --round) step((unsigned)round);
  return go_wrong() + 1;
}

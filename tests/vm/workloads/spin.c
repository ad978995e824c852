// Spins in a loop that needs no packets, until a signal ends it.
#include <signal.h>
#include <stddef.h>
#include <sys/time.h>
#include <unistd.h>

static void leave(int number) { _exit(number != SIGVTALRM); }

int main(void) {
  // The timer counts user time, so it cannot expire before the loop begins.
  const struct itimerval soon = {.it_value = {.tv_usec = 10000}};
  if (signal(SIGVTALRM, leave) == SIG_ERR || setitimer(ITIMER_VIRTUAL, &soon, NULL) != 0) return 1;
  for (volatile unsigned turns = 0;;) ++turns;
}

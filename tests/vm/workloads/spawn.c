// usage: spawn PROGRAM [ARGUMENT...]
// Starts the program with vfork and with posix_spawn. Each child first runs in its parent's memory.
#include <spawn.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

extern char** environ;

static bool succeeds(pid_t child) {
  int status = 0;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static pid_t start_with_vfork(char** command) {
  const pid_t child = vfork();
  if (child != 0) return child;
  execvp(command[0], command);
  _exit(1);
}

static pid_t start_with_posix_spawn(char** command) {
  pid_t child = 0;
  return posix_spawnp(&child, command[0], NULL, NULL, command, environ) == 0 ? child : -1;
}

int main(int count, char** words) {
  if (count < 2) return 2;
  for (int round = 0; round < 3; ++round) {
    if (!succeeds(start_with_vfork(words + 1))) return 1;
    if (!succeeds(start_with_posix_spawn(words + 1))) return 1;
  }
  return 0;
}

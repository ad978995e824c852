// usage: become PROGRAM [ARGUMENT...]
// Works a little and then executes the program, so that one thread has several address spaces.
#include <unistd.h>

#include "work.h"

int main(int count, char** words) {
  if (count < 2) return 2;
  work((unsigned)count, 1000);
  execvp(words[1], words + 1);
  return 1;
}

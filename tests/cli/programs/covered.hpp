// Both the program and its library have a copy of this function, and each takes another way.
#pragma once

static inline int clamped(int number) {
  if (number < 0) {
    return 0;
  }
  return number;
}

int from_library(int number);

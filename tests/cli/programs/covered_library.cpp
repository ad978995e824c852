#include "covered.hpp"

int never_called(int number) {
  const int twice = 2 * number;
  return twice;
}

int from_library(int number) {
  int sum = 0;
  while (number-- > 0) {
    sum += clamped(number);
  }
  return sum;
}

// A library of the same size as libfirst, with other code.
unsigned compute(unsigned seed) {
  unsigned steps = 0;
  for (volatile unsigned value = seed % 1000 + 27; value != 1; ++steps) {
    if (value % 2 == 0) {
      value /= 2;
    } else {
      value = 3 * value + 1;
    }
  }
  return steps;
}

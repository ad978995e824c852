// Overloads, templates, a lambda, a class and a library, each with code that never runs.
#include "covered.hpp"

static int pick(int number) {
  if (number > 100) {
    return 0;
  }
  return number;
}

static int pick(int number, int other) {
  const int sum = number + other;
  return sum;
}

template <class One, class Other>
One scaled(One value, Other factor) {
  if (sizeof(One) == 1 && value == 0) {
    return 1;
  }
  return static_cast<One>(value * factor);
}

struct Counter {
  explicit Counter(int start) : value(start) {}
  ~Counter() { value = 0; }
  int value;
};

int main(int count, char**) {
  Counter counter(count);
  const auto step = [&](int by) { counter.value += by; };
  for (int round = 0; round < 7; ++round) {
    switch (round % 3) {
      case 0:
        step(pick(round));
        break;
      case 5:
        step(pick(round, 1));
        break;
      default:
        step(from_library(round));
    }
  }
  step(scaled(2, 3L));
  step(scaled('a', 0));
  step(clamped(-1));
  return counter.value == 0 ? 1 : 0;
}

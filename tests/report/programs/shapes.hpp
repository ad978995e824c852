// Functions that an optimizer inlines into one another. No library is used, so a trace is short.
#pragma once

namespace shapes {

extern volatile int sink;

template <class Number>
Number twice(Number value) {
  sink = static_cast<int>(value);
  return value + value;
}

struct Square {
  int side;
  [[nodiscard]] int area() const {
    if (__builtin_expect(side == 3, 0)) sink = twice(side) + sink;
    return side * side + sink;
  }
};

template <class Visit>
void for_each_side(int count, const Visit& visit) {
  for (int side = 0; side < count; ++side) visit(Square{side});
}

int total_area(int count);

}  // namespace shapes

#include "shapes.hpp"

namespace shapes {

volatile int sink;

#ifdef WITH_UNUSED_CODE
#define TEN_TIMES(work) work work work work work work work work work work
// Longer than all that comes before the live code in the file.
int never_called(int side) {
  TEN_TIMES(TEN_TIMES(sink = Square{side + sink}.area(); sink = twice(sink); sink = twice(sink);))
  return sink;
}
#endif

int total_area(int count) {
  int total = 0;
  for_each_side(count, [&](Square square) { total += square.area(); });
  return twice(total);
}

}  // namespace shapes

#include "shapes.hpp"

extern "C" [[gnu::force_align_arg_pointer]] void start() {
  long total = shapes::total_area(5 + shapes::sink);
  shapes::for_each_side(4 + shapes::sink,
                        [&](shapes::Square square) { total += shapes::twice(square.area()); });
  shapes::sink = static_cast<int>(shapes::twice(total));
  asm volatile("syscall" : : "a"(60), "D"(0));  // exit(0)
}

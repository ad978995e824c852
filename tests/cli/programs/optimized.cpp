// Functions whose symbols look little like their source, or that have none.
static volatile int sink;

template <class T>
__attribute__((noinline)) T twice(T value) {
  sink = 1;
  return value + value;
}

namespace {

__attribute__((always_inline)) inline int folded_in(int value) {
  sink = value;
  return twice(value) + sink;
}

}  // namespace

struct W {
  __attribute__((noinline)) int run(int value);
};

int W::run(int value) { return folded_in(value) * 3; }

int main(int count, char**) {
  sink = W().run(count);
  sink = twice(count + 1);
  return 0;
}

// Each probe is called at a point where the test knows the true stack.
namespace {
volatile int sink;
}

[[gnu::noinline]] void probe_in_cleanup() { sink = 1; }
[[gnu::noinline]] void probe_in_catch() { sink = 2; }
[[gnu::noinline]] void probe_afterwards() { sink = 3; }

struct Guard {
  [[gnu::always_inline]] ~Guard() { probe_in_cleanup(); }
};

// The frames of one function catch, clean up, pass the exception on, and throw.
[[gnu::noinline]] void nest(int depth) {
  if (depth == 1) {
    try {
      nest(depth + 1);
    } catch (int) {
      probe_in_catch();
    }
  } else if (depth == 3) {
    const Guard guard;
    nest(depth + 1);
  } else if (depth < 5) {
    nest(depth + 1);
  } else if (sink == 0) {
    throw int{depth};
  }
  sink = 0;
}

int main() {  // NOLINT(bugprone-exception-escape): nest(1) catches it
  nest(1);
  probe_afterwards();
}

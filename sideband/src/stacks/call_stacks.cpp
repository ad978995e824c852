#include "sideband/call_stacks.hpp"

#include <array>

#include "sideband/thread_map.hpp"
#include "stacks/thread_stack.hpp"

namespace ptsb {

struct CallStacks::State {
  State(const Symbols& symbols, CallObserver* observer) : context{symbols, observer} {}

  stacks::StackContext context;
  ThreadMap<stacks::ThreadStack> threads;
};

CallStacks::CallStacks(const Symbols& symbols, CallObserver* observer)
    : state_(std::make_unique<State>(symbols, observer)) {}
CallStacks::CallStacks(CallStacks&&) noexcept = default;
CallStacks& CallStacks::operator=(CallStacks&&) noexcept = default;
CallStacks::~CallStacks() = default;

void CallStacks::add(const Item& item) {
  std::visit(
      [&](const auto& some) { state_->threads.of(some.place.thread, state_->context).add(some); },
      item);
}

std::vector<Frame> CallStacks::stack(const Thread& thread) const {
  const stacks::ThreadStack* stack = state_->threads.find(thread);
  return stack != nullptr ? stack->frames() : std::vector<Frame>{};
}

void CallStacks::finish() {
  state_->threads.for_each([](stacks::ThreadStack& stack) { stack.finish(); });
}

std::string_view name(Frame::Kind kind) {
  static constexpr std::array names{"call",      "tail_call", "signal",   "system_call",
                                    "interrupt", "found",     "revealed", "unknown"};
  return names.at(raw(kind));
}

std::string_view name(CallObserver::Exit exit) {
  static constexpr std::array names{"returned", "tail_call", "unwound", "lost"};
  return names.at(raw(exit));
}

}  // namespace ptsb

#include "sideband/call_stacks.hpp"

#include <array>

#include "sideband/thread_map.hpp"
#include "stacks/thread_stack.hpp"

namespace ptsb {

struct CallStacks::State {
  State(const Symbols& symbols, CallObserver* observer, StackOptions options)
      : context(symbols, observer, std::move(options)) {}

  stacks::StackContext context;
  ThreadMap<stacks::ThreadStack> threads;
};

CallStacks::CallStacks(const Symbols& symbols, CallObserver* observer, StackOptions options)
    : state_(std::make_unique<State>(symbols, observer, std::move(options))) {}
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

std::vector<Frame> without_inlined(std::span<const Frame> stack) {
  std::vector<Frame> frames;
  for (const Frame& frame : stack) {
    if (frame.kind != Frame::Kind::inlined) {
      frames.push_back(frame);
    } else if (!frames.empty()) {
      frames.back().at = frame.at;
    }
  }
  return frames;
}

std::string_view name(Frame::Kind kind) {
  static constexpr std::array names{
      "call",    "tail_call", "signal",  "system_call", "interrupt",    "found",  "revealed",
      "unknown", "started",   "resumed", "inherited",   "lazy_binding", "inlined"};
  return names.at(raw(kind));
}

std::string_view name(CallObserver::Exit exit) {
  static constexpr std::array names{"returned", "tail_call", "unwound", "lost", "parked"};
  return names.at(raw(exit));
}

}  // namespace ptsb

#include "profile/slow_calls.hpp"

#include <utility>

#include "profile/buckets.hpp"

namespace ptsb::profiles {
namespace {

// Of two that cost the same, the earlier comes first.
bool is_slower(const ChosenCall& one, const ChosenCall& other) {
  const auto rank = [](const ChosenCall& chosen) {
    const ProfiledCall& call = chosen.call;
    return std::tuple(call.cost.duration(), call.cost.instructions, ~raw(call.begin),
                      ~call.thread.serial, ~chosen.instructions_before);
  };
  return rank(one) > rank(other);
}

}  // namespace

void CallChooser::add(const ChosenCall& call, std::size_t most) {
  if (slowest_.size() < most || is_slower(call, slowest_.front())) {
    if (slowest_.size() == most) {
      std::ranges::pop_heap(slowest_, is_slower);
      slowest_.pop_back();
    }
    slowest_.push_back(call);
    std::ranges::push_heap(slowest_, is_slower);
  }
  if (!call.call.has_ended) return;
  constexpr unsigned bits = 5;
  const Cost& cost = call.call.cost;
  // The last, since a function's first call does more than the rest.
  Alike& alike = by_cost_[{bucket_of(cost.duration(), bits), bucket_of(cost.instructions, bits)}];
  alike = {call, alike.count + 1};
  ++ended_;
}

std::vector<ChosenCall> CallChooser::slowest() const {
  std::vector<ChosenCall> sorted = slowest_;
  std::ranges::sort(sorted, is_slower);
  return sorted;
}

std::optional<ChosenCall> CallChooser::median() const {
  std::uint64_t passed = 0;
  for (const auto& [cost, alike] : by_cost_) {
    if (2 * (passed += alike.count) >= ended_) return alike.last;
  }
  return {};
}

void CallProfiler::want(const ChosenCall& chosen, ProfiledCall& result) {
  result = chosen.call;
  wanted_[{result.thread.serial, chosen.instructions_before, chosen.function}].push_back(&result);
}

void CallProfiler::OpenCall::charge(const Cost& now) {
  if (!frames.empty()) frames.back()->self += now - charged;
  charged = now;
}

void CallProfiler::enter(std::span<const Frame> stack, const Reading& now) {
  const Frame& frame = stack.back();
  if (auto wanted = wanted_.extract({thread_.serial, now.cost.instructions, frame.function})) {
    OpenCall& call = open_.emplace(thread_.serial, OpenCall())->second;
    call.results = std::move(wanted.mapped());
    call.tally.select(thread_);
  }
  for (auto [one, end] = open_.equal_range(thread_.serial); one != end; ++one) {
    OpenCall& call = one->second;
    call.charge(now.cost);
    Row* const row = call.frames.emplace_back(&call.rows.of(rows_.of(frame, thread_)));
    call.tally.enter(frame, row, row, now);
  }
}

void CallProfiler::leave(const Frame& frame, CallObserver::Exit exit, const Reading& now) {
  for (auto [one, end] = open_.equal_range(thread_.serial); one != end;) {
    OpenCall& call = one->second;
    call.charge(now.cost);
    call.frames.pop_back();
    call.tally.leave(frame, exit, now);
    if (call.tally.has_open_calls()) {
      ++one;
      continue;
    }
    for (ProfiledCall* result : call.results) result->functions = call.rows.sorted();
    one = open_.erase(one);
  }
}

}  // namespace ptsb::profiles

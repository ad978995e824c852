// Call stacks, with a reading of the thread's meter at each call and return.
#pragma once

#include "profile/meter.hpp"
#include "sideband/thread_map.hpp"

namespace ptsb::profiles {

// A Client has:
//   void select(const Thread&);  the calls that follow are about this thread
//   void begin(const Batch&), end(const Batch&);  around the batch's calls and returns
//   void reach(Moment);  before a frame enters or leaves there
//   void enter(std::span<const Frame>, const Reading&), leave(const Frame&, Exit, const Reading&);
// Calls of it are inlined, since there is one for every few dozen instructions.
template <class Client>
class MeteredStacks final : CallObserver {
 public:
  MeteredStacks(const Symbols& symbols, const ProfileOptions& options, const TraceClock& clock,
                Client& client)
      : clock_(clock), client_(client), stacks_(symbols, this, stack_options(options)) {}

  void add(const Item& item) {
    std::visit([&](const auto& some) { select(some.place.thread); }, item);
    if (const auto* batch = std::get_if<Batch>(&item)) {
      meter_->begin(*batch);
      client_.begin(*batch);
      stacks_.add(item);
      client_.end(*batch);
      return meter_->end(*batch);
    }
    if (const auto* event = std::get_if<Event>(&item)) meter_->add(*event);
    if (const auto* gap = std::get_if<Gap>(&item)) meter_->add(*gap);
    stacks_.add(item);
  }
  void finish() { stacks_.finish(); }

  // That of the selected thread.
  [[nodiscard]] Meter& meter() { return *meter_; }
  [[nodiscard]] const ThreadMap<Meter>& meters() const { return meters_; }

 private:
  static StackOptions stack_options(const ProfileOptions& options) {
    if (options.by != ProfileOptions::By::function) return {};
    return {options.inlined ? [](const Function&) { return true; } : options.focus};
  }

  void select(const Thread& thread) {
    if (meter_ != nullptr && thread.serial == thread_.serial && thread.tid == thread_.tid &&
        thread.comm.data() == thread_.comm.data()) [[likely]]
      return;
    meter_ = &meters_.of(thread, clock_);
    client_.select(thread_ = thread);
  }
  const Reading& reach(const Place& place, Moment moment) {
    if (place.thread.serial != thread_.serial) [[unlikely]]
      select(place.thread);
    client_.reach(moment);
    return meter_->run_to(moment.instructions, moment.time);
  }
  void enter(const Place& place, std::span<const Frame> stack) override {
    client_.enter(stack, reach(place, stack.back().entered));
  }
  void leave(const Place& place, std::span<const Frame> stack, Moment now, Exit exit) override {
    client_.leave(stack.back(), exit, reach(place, now));
  }

  TraceClock clock_;
  Client& client_;
  ThreadMap<Meter> meters_;
  Meter* meter_ = nullptr;
  Thread thread_;
  CallStacks stacks_;
};

}  // namespace ptsb::profiles

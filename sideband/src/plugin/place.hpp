// Whether trace is in user mode, as far as events tell.
#pragma once

#include "plugin/events.hpp"

namespace ptsb::plugin {

// Channels differ in where their kernel starts and in when they joined. A place keeps the evidence
// rather than the verdict, so that one serves them all and an event costs the same with any number.
class Place {
 public:
  // `serial` counts events from 1.
  [[nodiscard]] Place after(const WideEvent& wide, std::uint64_t serial) const {
    const pt_event& event = wide.get();
    if (const auto address = address_of(event, wide.size())) return {serial, address, false};
    // Enables, disables and branches tell of each change of mode, and later types only add to them.
    if (is_later_type(type_of(event))) return *this;
    switch (event.type) {
      case ptev_disabled:
        // From 2.1 on, libipt repeats the disable at each PSB, though execution has not moved.
        if (event.status_update != 0) return {};
        return {since_, address_, !flipped_};
      case ptev_async_disabled:
        return {serial, event.variant.async_disabled.at, true};
      case ptev_paging:
      case ptev_async_paging:
        return {serial, ~std::uint64_t{0}, false};  // in every kernel
      default:
        return {};
    }
  }

  // For a channel that joined after `events_missed` events.
  [[nodiscard]] bool is_user(std::uint64_t kernel_start, std::uint64_t events_missed) const {
    return address_ && since_ > events_missed && (*address_ < kernel_start) != flipped_;
  }

  Place() = default;

 private:
  Place(std::uint64_t since, std::optional<std::uint64_t> address, bool flipped)
      : since_(since), address_(address), flipped_(flipped) {}

  std::uint64_t since_ = 0;
  std::optional<std::uint64_t> address_;
  bool flipped_ = false;  // execution has left the mode of address_
};

}  // namespace ptsb::plugin

// Follows libipt's events to tell whether the trace is in user mode. A context switch waits while
// it is.
#pragma once

#include "plugin/events.hpp"

namespace ptsb::plugin {

// Stores the last IP, and each channel compares it with its own kernel_start. So one object serves
// all channels, and an event costs the same for any number of them.
class Privilege {
 public:
  // `number` counts the events from 1. A default Privilege means "unknown".
  [[nodiscard]] Privilege after_event(const WideEvent& wide, std::uint64_t number) const {
    const pt_event& event = wide.get();
    if (const auto address = address_of(event, wide.size())) return {number, address, false};
    // The types of libipt 2.0 report every change of mode, so a newer type with no IP changes
    // nothing.
    if (is_later_type(type_of(event))) return *this;
    switch (event.type) {
      case ptev_disabled:
        // From 2.1 on, libipt repeats the disable at each PSB, though execution has not moved.
        if (event.status_update != 0) return {};
        return {event_number_, address_, !left_mode_};
      case ptev_async_disabled:
        return {number, event.variant.async_disabled.at, true};
      case ptev_paging:
      case ptev_async_paging:
        return {number, ~std::uint64_t{0},
                false};  // only the kernel writes CR3; this IP is in any kernel
      default:
        return {};
    }
  }

  // False if unknown. A channel that was added after `events_missed` events does not use their IPs.
  [[nodiscard]] bool is_user(std::uint64_t kernel_start, std::uint64_t events_missed) const {
    return address_ && event_number_ > events_missed && (*address_ < kernel_start) != left_mode_;
  }

  Privilege() = default;

 private:
  Privilege(std::uint64_t event_number, std::optional<std::uint64_t> address, bool left_mode)
      : event_number_(event_number), address_(address), left_mode_(left_mode) {}

  std::uint64_t event_number_ = 0;  // of the event that gave the IP
  std::optional<std::uint64_t> address_;
  bool left_mode_ = false;  // tracing was disabled since, so the mode is the other one
};

}  // namespace ptsb::plugin

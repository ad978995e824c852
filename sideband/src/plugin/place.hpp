// Whether trace is in user mode, as far as events tell.
#pragma once

#include <intel-pt.h>

#include <cstdint>
#include <optional>

namespace ptsb::plugin {

// Where the event says that execution is, or goes on.
inline std::optional<std::uint64_t> address_of(const pt_event& event) {
  if (event.ip_suppressed != 0) return {};
  const auto& is = event.variant;
  // clang-format off
  switch (event.type) {
    case ptev_enabled:        return is.enabled.ip;
    case ptev_disabled:       return is.disabled.ip;
    case ptev_async_disabled: return is.async_disabled.ip;
    case ptev_async_branch:   return is.async_branch.to;
    case ptev_async_paging:   return is.async_paging.ip;
    case ptev_overflow:       return is.overflow.ip;
    case ptev_exec_mode:      return is.exec_mode.ip;
    case ptev_tsx:            return is.tsx.ip;
    case ptev_async_vmcs:     return is.async_vmcs.ip;
    case ptev_exstop:         return is.exstop.ip;
    case ptev_mwait:          return is.mwait.ip;
    case ptev_ptwrite:        return is.ptwrite.ip;
    case ptev_tick:           return is.tick.ip;
#if LIBIPT_VERSION >= 0x201
    case ptev_tip:            return is.tip.ip;
    case ptev_iflags:         return is.iflags.ip;
    case ptev_interrupt:      return is.interrupt.ip;
    case ptev_iret:           return is.iret.ip;
    case ptev_smi:            return is.smi.ip;
    case ptev_rsm:            return is.rsm.ip;
    case ptev_init:           return is.init.ip;
    case ptev_vmentry:        return is.vmentry.ip;
    case ptev_vmexit:         return is.vmexit.ip;
    case ptev_shutdown:       return is.shutdown.ip;
    case ptev_uintr:          return is.uintr.ip;
    case ptev_uiret:          return is.uiret.ip;
#endif
    default:                  return {};
  }
  // clang-format on
}

// Channels differ in where their kernel starts and in when they joined. A place keeps the evidence
// rather than the verdict, so that one serves them all and an event costs the same with any number.
class Place {
 public:
  // `serial` counts events from 1.
  [[nodiscard]] Place after(const pt_event& event, std::uint64_t serial) const {
    if (const auto address = address_of(event)) return {serial, address, false};
    switch (event.type) {
      case ptev_disabled:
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

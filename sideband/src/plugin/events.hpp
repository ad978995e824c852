// Reads the events of any libipt 2.x. All have one soname, so the library at run time may be newer
// than the header at build time.
#pragma once

#include <intel-pt.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

namespace ptsb::plugin {

// Read as a number, as a newer libipt's type may lie outside this header's enum.
inline std::uint32_t type_of(const pt_event& event) {
  std::uint32_t type = 0;
  static_assert(offsetof(pt_event, type) == 0 && sizeof event.type == sizeof type);
  std::memcpy(&type, &event, sizeof type);
  return type;
}

// Whether libipt 2.0 lacks this type.
inline bool is_later_type(std::uint32_t type) { return type > ptev_mnt; }

// For an event type of libipt 2.1 or 2.2: the offset of its IP in pt_event::variant, if it has one.
inline std::optional<std::size_t> later_address_offset(std::uint32_t type) {
  struct Small {  // flags and a vector, padded up to a word
    std::uint32_t fields;
    std::uint64_t next;
  };
  constexpr std::size_t small = offsetof(Small, next), word = sizeof(std::uint64_t);
  switch (type) {
    case 20:  // tip
    case 24:  // iret
    case 25:  // smi
    case 26:  // rsm
    case 28:  // init
    case 29:  // vmentry
    case 31:  // shutdown
    case 33:  // uiret
    case 36:  // syscall
      return 0;
    case 22:  // iflags
    case 32:  // uintr
    case 34:  // trig
    case 35:  // swintr
      return small;
    case 23:  // interrupt
      return small + word;
    case 30:  // vmexit
      return small + 2 * word;
    default:
      return {};
  }
}

// The IP at which execution is or continues, if the event has one. `size` is the size of the event
// in memory, at least that of this header's struct.
inline std::optional<std::uint64_t> address_of(const pt_event& event,
                                               std::size_t size = sizeof(pt_event)) {
  if (event.ip_suppressed != 0) return {};
  const auto& is = event.variant;
  // clang-format off
  switch (type_of(event)) {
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
    default:                  break;
  }
  // clang-format on
  const auto offset = later_address_offset(type_of(event));
  std::uint64_t address = 0;
  if (!offset || offsetof(pt_event, variant) + *offset + sizeof address > size) return {};
  const auto* bytes = reinterpret_cast<const unsigned char*>(&event);
  std::memcpy(&address, bytes + offsetof(pt_event, variant) + *offset, sizeof address);
  // Zero means no IP: a trigger event may have none, and WideEvent pads a short struct with zeros.
  return address != 0 ? std::optional(address) : std::nullopt;
}

// The caller's event, padded with zeros, so that a plugin built for a newer libipt can read all of
// its larger struct.
class WideEvent {
 public:
  WideEvent(const pt_event* callers, std::size_t size) : event_(callers), size_(size) {
    if (size >= sizeof copy_) return;
    std::memset(&copy_, 0, sizeof copy_);
    std::memcpy(&copy_, static_cast<const void*>(callers), size);
    event_ = &copy_.event;
    size_ = sizeof copy_;
  }
  WideEvent(const WideEvent&) = delete;
  WideEvent& operator=(const WideEvent&) = delete;

  [[nodiscard]] const pt_event& get() const { return *event_; }
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  const pt_event* event_;
  std::size_t size_;
  union {
    pt_event event;
    unsigned char room[96];  // 2.0 needs 64 bytes, and 2.1 and 2.2 need 72
  } copy_;
};

}  // namespace ptsb::plugin

// Numbers that must not be mixed up: ids, addresses and clocks.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>

#define PEVENT_EXPORT __attribute__((visibility("default")))

namespace pevent {

enum class Pid : std::uint32_t {};
enum class Tid : std::uint32_t {};
enum class Cpu : std::uint32_t {};
enum class Address : std::uint64_t {};  // virtual, in the recorded machine
enum class Time : std::uint64_t {};     // perf's clock, in nanoseconds
enum class Tsc : std::uint64_t {};      // the processor's time stamp counter

// perf writes -1 where it has no answer; the kernel's own mappings have no_pid.
inline constexpr Pid no_pid{~0U};
inline constexpr Tid no_tid{~0U};
inline constexpr Cpu no_cpu{~0U};

template <class Strong>
requires std::is_enum_v<Strong>
constexpr std::underlying_type_t<Strong> raw(Strong value) {
  return static_cast<std::underlying_type_t<Strong>>(value);
}

constexpr Address operator+(Address address, std::uint64_t bytes) {
  return Address{raw(address) + bytes};
}
constexpr std::uint64_t operator-(Address end, Address begin) { return raw(end) - raw(begin); }

using Bytes = std::span<const std::uint8_t>;

enum class ByteOrder : std::uint8_t { little, big };
inline constexpr ByteOrder host_order =
    __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? ByteOrder::big : ByteOrder::little;

inline Bytes as_bytes(std::string_view text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}
inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace pevent

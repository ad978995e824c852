// How numbers are laid out in bytes.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>

#include "pevent/record.hpp"

namespace pevent {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;

inline constexpr std::size_t header_size = 8;
inline constexpr std::size_t max_record_size = 0xffff;

template <class T>
concept Scalar = std::is_arithmetic_v<T> || std::is_enum_v<T>;

constexpr u64 padded(u64 size, u64 unit = 8) { return (size + unit - 1) / unit * unit; }

template <Scalar T>
T in_order(T value, ByteOrder order) {
  if (order == host_order) return value;
  if constexpr (sizeof(T) == 2)
    value = std::bit_cast<T>(__builtin_bswap16(std::bit_cast<u16>(value)));
  if constexpr (sizeof(T) == 4)
    value = std::bit_cast<T>(__builtin_bswap32(std::bit_cast<u32>(value)));
  if constexpr (sizeof(T) == 8)
    value = std::bit_cast<T>(__builtin_bswap64(std::bit_cast<u64>(value)));
  return value;
}

// The caller has checked the bounds.
template <Scalar T>
T load(const u8* at, ByteOrder order) {
  if constexpr (std::is_same_v<T, bool>) {
    return *at != 0;
  } else {
    T value;
    std::memcpy(&value, at, sizeof value);
    return in_order(value, order);
  }
}

template <Scalar T>
void store(u8* at, T value, ByteOrder order) {
  value = in_order(value, order);
  std::memcpy(at, &value, sizeof value);
}

// The widths of a word's C bit fields, in the order they are declared. Any bits after them are
// fields of one bit.
using BitFields = std::span<const u8>;

// A big-endian compiler fills a word from its top, and a little-endian one from its bottom.
inline u64 repack(u64 word, BitFields widths, ByteOrder from) {
  u64 result = 0;
  for (unsigned low = 0, field = 0; low < 64; ++field) {
    const unsigned width = field < widths.size() ? widths[field] : 1;
    const unsigned high = 64 - low - width;
    const u64 mask = (u64{1} << width) - 1;
    result |= from == ByteOrder::big ? (word >> high & mask) << low : (word >> low & mask) << high;
    low += width;
  }
  return result;
}

// perf writes 0 or all ones where a record has no time.
constexpr bool is_set(Time time) { return raw(time) != 0 && raw(time) != ~u64{0}; }

constexpr bool from_kernel(RecordType type) { return type < RecordType::header_attr; }
constexpr bool from_simpleperf(RecordType type) {
  return type >= RecordType::simpleperf_kernel_symbol && type <= RecordType::simpleperf_debug;
}

constexpr std::size_t trailer_size(u64 sample_type) {
  // A portable build has no popcount instruction, and this is on every record's path.
  const auto has = [&](u64 bit) { return sample_type / bit & 1; };
  return 8 * (has(sample_bit::tid) + has(sample_bit::time) + has(sample_bit::id) +
              has(sample_bit::stream_id) + has(sample_bit::cpu) + has(sample_bit::identifier));
}

// What the layout puts at the end of a record of this type.
constexpr std::size_t trailer_size(RecordType type, const Layout& layout) {
  const bool has_trailer = from_kernel(type) && type != RecordType::sample && layout.sample_id_all;
  return has_trailer ? trailer_size(layout.sample_type) : 0;
}

}  // namespace pevent

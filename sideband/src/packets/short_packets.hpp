// Parses the short TNT, MTC and CYC packets that make up most of a trace, with few branches.
#pragma once

#include <array>
#include <bit>
#include <cstring>

#include "packets/parse.hpp"
#include "packets/scan.hpp"

namespace ptsb::flow {

inline constexpr unsigned short_tnt_bits = 6;

inline std::uint64_t word_at(const std::uint8_t* bytes) {
  std::uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

struct ShortTnts {
  std::uint64_t bits = 0;  // the oldest is the top one
  std::uint8_t count = 0, size = 0;
  LastTnt last;
};

// By its one byte.
inline constexpr auto short_tnts = [] {
  std::array<ShortTnts, 256> all;
  for (unsigned byte = 4; byte < all.size(); byte += 2) {
    const auto count = static_cast<std::uint8_t>(std::bit_width(byte) - 2);
    all[byte] = {std::uint64_t{byte} >> 1 << (64 - count),
                 count,
                 1,
                 {count, static_cast<std::uint8_t>(byte), count == short_tnt_bits}};
  }
  return all;
}();

// Reads up to eight short TNT packets at once. The first byte is one.
[[gnu::always_inline]] inline ShortTnts short_tnts_in(std::uint64_t bytes) {
  constexpr std::uint64_t each_byte = 0x0101'0101'0101'0101;
  // A short TNT with fewer than six bits was flushed by another packet, so it is nearly always the
  // last. So they end before a byte that is odd, is below 4, or follows one below 0x80.
  const std::uint64_t large = ((bytes >> 2 & 0x3f * each_byte) + 0x3f * each_byte) >> 6;
  const std::uint64_t ends = ~(large & bytes << 1 & ~bytes) >> 8 & each_byte;
  const auto last_at = static_cast<unsigned>(std::countr_zero(ends | 1ULL << 56));
  const ShortTnts& last = short_tnts[bytes >> last_at & 0xff];
  const unsigned full_bits = last_at / 4 * 3;

  std::uint64_t tnt = __builtin_bswap64(bytes) << 1;
  tnt = (tnt & 0xfc00'fc00'fc00'fc00) | (tnt & 0x00fc'00fc'00fc'00fc) << 2;
  tnt = (tnt & 0xfff0'0000'fff0'0000) | (tnt & 0x0000'fff0'0000'fff0) << 4;
  tnt = (tnt & 0xffff'ff00'0000'0000) | (tnt & 0x0000'0000'ffff'ff00) << 8;
  return {(tnt & ~(~0ULL >> full_bits)) | last.bits >> full_bits,
          static_cast<std::uint8_t>(full_bits + last.count),
          static_cast<std::uint8_t>(last_at / 8 + 1), last.last};
}

struct MtcRow {
  std::size_t size = 0;
  std::uint64_t periods = 0;
};

// The MTC packets from `begin` on. One must end right before it.
inline MtcRow mtc_row_after(const std::uint8_t* begin, const std::uint8_t* end) {
  std::uint64_t periods = 0;
  const std::uint8_t* at = begin;
  for (; end - at >= 2 && at[0] == mtc_opcode; at += 2)
    periods += static_cast<std::uint8_t>(at[1] - at[-1]);
  return {static_cast<std::size_t>(at - begin), periods};
}

struct ShortCyc {
  std::uint64_t cycles = 0;
  // 0 if the bytes are no CYC of up to three bytes, or may be one that an erratum cut.
  unsigned size = 0;
};

inline ShortCyc short_cyc_in(const std::uint8_t* bytes) {
  constexpr std::uint8_t start_of_overflow = 2;
  const unsigned first = bytes[0], has_second = first >> 2 & 1U, second = bytes[1] * has_second;
  if (!is_cyc(bytes[0]) || second == start_of_overflow) return {};
  const std::uint64_t cycles = (first >> 3) + (second >> 1 << 5);
  if ((second & 1) == 0) [[likely]]
    return {cycles, 1 + has_second};
  const unsigned third = bytes[2];
  if ((third & 1) != 0 || third == start_of_overflow) return {};
  return {cycles + (third >> 1 << 12), 3};
}

}  // namespace ptsb::flow

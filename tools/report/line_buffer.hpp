// Builds text at a few nanoseconds a line, which std::string cannot.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ptsb::report {

// The functions below copy this many bytes at a time, and so may read and write that far past the
// end of their text. Padded and LineBuffer leave room for it.
inline constexpr std::size_t copy_size = 32;

// Text that put() may read past the end of.
class Padded {
 public:
  Padded() : Padded(std::string{}) {}
  explicit Padded(std::string text) : text_(std::move(text)) { text_.append(copy_size, ' '); }

  void assign(std::string_view text) { text_.assign(text).append(copy_size, ' '); }
  [[nodiscard]] const char* data() const { return text_.data(); }
  [[nodiscard]] std::size_t size() const { return text_.size() - copy_size; }

 private:
  std::string text_;
};

// Each writes at `out`, and returns the new end.
inline char* put(char* out, const char* padded, std::size_t size) {
  std::size_t done = 0;
  do {
    std::memcpy(out + done, padded + done, copy_size);
  } while ((done += copy_size) < size);
  return out + size;
}

inline char* put(char* out, const Padded& text) { return put(out, text.data(), text.size()); }

inline char* put_text(char* out, std::string_view text) {
  std::memcpy(out, text.data(), text.size());
  return out + text.size();
}

// Works out all sixteen digits at once.
inline char* put_hex(char* out, std::uint64_t value) {
  using Words [[gnu::vector_size(16)]] = std::uint64_t;
  using Digits [[gnu::vector_size(16)]] = std::int8_t;
  const int spare = std::countl_zero(value | 1) / 4;
  value <<= 4 * spare;
  const Words bytes{std::endian::native == std::endian::little ? __builtin_bswap64(value) : value};
  const Digits digits =
      __builtin_shufflevector(std::bit_cast<Digits>(bytes >> 4), std::bit_cast<Digits>(bytes), 0,
                              16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23) &
      15;
  const Digits text = digits + '0' + ((digits > 9) & ('a' - '0' - 10));
  std::memcpy(out, &text, sizeof text);
  return out + sizeof text - spare;
}

// Right-aligned; wider if need be.
inline char* put_decimal(char* out, std::uint64_t value, std::size_t width = 0) {
  std::size_t digits = 1;
  for (std::uint64_t bound = 10; digits < 20 && value >= bound; bound *= 10) ++digits;
  std::memset(out, ' ', copy_size);
  char* const end = out + std::max(digits, width);
  for (char* at = end; digits-- > 0; value /= 10) *--at = static_cast<char>('0' + value % 10);
  return end;
}

// `value` / `unit`, a power of ten, with all decimals. `width` is that of the whole part.
template <std::uint64_t unit>
char* put_fraction(char* out, std::uint64_t value, std::size_t width) {
  char* const point = put_decimal(out, value / unit, width);
  out = put_decimal(point, unit + value % unit);
  *point = '.';  // overwrites the leading 1, which kept the zeros after it
  return out;
}

inline char* put_seconds(char* out, std::uint64_t nanoseconds, std::size_t width = 0) {
  return put_fraction<1'000'000'000>(out, nanoseconds, width);
}

inline char* put_microseconds(char* out, std::uint64_t nanoseconds, std::size_t width = 0) {
  return put_fraction<1000>(out, nanoseconds, width);
}

class LineBuffer {
 public:
  // Where to write at most `size` characters. Call advance() with their end.
  char* reserve(std::size_t size) {
    if (used_ + size + copy_size > text_.size()) text_.resize(2 * (used_ + size + copy_size));
    return text_.data() + used_;
  }
  void advance(const char* end) { used_ = static_cast<std::size_t>(end - text_.data()); }
  void append(std::string_view text) { advance(put_text(reserve(text.size()), text)); }

  // If it is emptied at this size, it stays in the processor's cache.
  [[nodiscard]] bool is_full() const { return used_ >= std::size_t{64} * 1024; }
  // Both are valid until the next write.
  [[nodiscard]] std::string_view text() const { return {text_.data(), used_}; }
  std::string_view take() { return {text_.data(), std::exchange(used_, 0)}; }

 private:
  std::vector<char> text_;
  std::size_t used_ = 0;
};

}  // namespace ptsb::report

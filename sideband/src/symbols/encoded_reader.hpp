// Reads the numbers and strings of DWARF's tables, without leaving their bytes.
#pragma once

#include <dwarf.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "pevent/types.hpp"

namespace ptsb::symbols {

// Past the end it yields zeros, and is no longer good().
class EncodedReader {
 public:
  // `address` is that of the first byte.
  explicit EncodedReader(pevent::Bytes bytes, std::uint64_t address = 0, bool is_64_bit = true)
      : rest_(bytes), address_(address), is_64_bit_(is_64_bit) {}

  [[nodiscard]] bool good() const { return good_; }
  [[nodiscard]] std::uint64_t address() const { return address_; }
  [[nodiscard]] std::size_t left() const { return rest_.size(); }

  pevent::Bytes take(std::uint64_t size) {
    good_ = good_ && size <= rest_.size();
    if (!good_) return rest_ = {};
    address_ += size;
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }

  std::uint8_t byte() { return static_cast<std::uint8_t>(fixed(1)); }

  // The low 64 bits of a little-endian number of `size` bytes.
  std::uint64_t fixed(std::uint64_t size) {
    const pevent::Bytes bytes = take(size);
    std::uint64_t value = 0;
    for (std::size_t at = bytes.size(); at-- > 0;) value = value << 8U | bytes[at];
    return value;
  }

  std::uint64_t uleb() { return number(DW_EH_PE_uleb128); }
  std::uint64_t sleb() { return number(DW_EH_PE_sleb128); }

  // Up to a null byte.
  std::string_view text() {
    const std::string_view rest = pevent::as_text(rest_);
    const std::size_t size = std::min(rest.find('\0'), rest.size());
    take(size + 1);
    return good_ ? rest.substr(0, size) : std::string_view();
  }

  // A value in a DW_EH_PE_* encoding.
  std::uint64_t read(std::uint8_t encoding) {
    const std::uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? address_ : 0;
    const std::uint64_t value = number(encoding & 0x0f);
    if (value == 0) return 0;
    return is_64_bit_ ? base + value : (base + value) & 0xffffffff;
  }

 private:
  std::uint64_t number(int format) {
    const int kind = format & ~DW_EH_PE_signed;
    std::uint64_t value = 0;
    int bits = 0;
    if (kind == DW_EH_PE_uleb128) {
      for (std::uint8_t next = 0x80; (next & 0x80) != 0 && bits < 64; bits += 7) {
        next = byte();
        value |= std::uint64_t{next & 0x7fU} << bits;
      }
    } else {
      const int pointer_bits = is_64_bit_ ? 64 : 32;
      bits = kind == DW_EH_PE_absptr ? pointer_bits : std::min(4 << kind, 64);
      value = fixed(static_cast<std::uint64_t>(bits / 8));
    }
    const bool negative = format != kind && bits < 64 && (value >> (bits - 1)) != 0;
    return negative ? value | ~std::uint64_t{0} << bits : value;
  }

  pevent::Bytes rest_;
  std::uint64_t address_;
  bool is_64_bit_;
  bool good_ = true;
};

// Empty if `offset` lies outside.
inline pevent::Bytes bytes_from(pevent::Bytes bytes, std::uint64_t offset) {
  return offset < bytes.size() ? bytes.subspan(offset) : pevent::Bytes();
}

}  // namespace ptsb::symbols

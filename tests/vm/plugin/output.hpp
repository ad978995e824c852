// Where packets go in the guest's memory: a table of physical addresses (ToPA), or one range that
// wraps.
#pragma once

#include <cstdint>
#include <string>

namespace ptsb::vm {

class Output {
 public:
  std::uint64_t base = 0;  // IA32_RTIT_OUTPUT_BASE
  bool stopped = false;
  bool wants_interrupt = false;

  // IA32_RTIT_OUTPUT_MASK_PTRS
  [[nodiscard]] std::uint64_t pointers() const { return offset_ << 32 | mask_; }
  void set_pointers(std::uint64_t value);

  [[nodiscard]] std::uint64_t offset() const { return offset_; }

  // Both drop what comes after a stop.
  void write_to_range(std::string& bytes);
  void write_to_table(std::string& bytes);

 private:
  static constexpr std::uint32_t fixed_mask_bits = 0x7f;

  // Returns how many of the bytes from `done` on fitted.
  std::size_t fill(std::uint64_t region, std::uint64_t size, std::string& bytes, std::size_t done);
  std::uint64_t current_entry();

  std::uint32_t mask_ = fixed_mask_bits;  // with a table, the entry's index lies above these bits
  std::uint64_t offset_ = 0;
};

}  // namespace ptsb::vm

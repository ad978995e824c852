// The truth is every instruction that was traced. Unpacked, truth.zst is a row of blocks: a header,
// and then the steps that one thread took on one CPU.
#pragma once

#include <cstdint>

namespace ptsb::vm {

struct BlockHeader {
  std::uint32_t steps = 0;
  std::uint32_t cpu = 0;
};

// One executed instruction. The guest's tids have 16 bits, and its addresses 48.
class Step {
 public:
  Step() = default;
  Step(std::uint64_t tid, std::uint64_t ip) : bits_(tid << 48 | (ip << 16 >> 16)) {}

  [[nodiscard]] std::uint32_t tid() const { return static_cast<std::uint32_t>(bits_ >> 48); }
  [[nodiscard]] std::uint64_t ip() const {
    return static_cast<std::uint64_t>(static_cast<std::int64_t>(bits_ << 16) >> 16);
  }
  bool operator==(const Step&) const = default;

 private:
  std::uint64_t bits_ = 0;
};

}  // namespace ptsb::vm

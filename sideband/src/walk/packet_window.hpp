// The next packets of a walk, as one string of TNT bits and a list of TIPs. So a superblock's bits
// do not depend on where packets end, and the TIPs' targets are looked up with no wait for each
// other.
#pragma once

#include <cstring>

#include "walk/walk.hpp"

namespace ptsb::flow {

class PacketWindow {
 public:
  struct Tip {
    PlacedBlock target;
    std::uint32_t position;  // the number of TNT bits before it
    std::uint16_t packet;
    std::uint8_t deferrable;  // how many of those may belong after it
    // 0, but for the entry that stands for the window's end: the bits to leave before that.
    std::uint8_t margin;
  };

  // Takes the walk's unused TNT bits and some of its packets. It ends before a TIP to missing code,
  // and before a TIP that is the walk's last branch.
  PacketWindow(const Walk& walk, std::uint8_t margin);

  [[nodiscard]] const Tip* first_tip() const { return tips_.data(); }
  // At least 57 TNT bits, the oldest in the top bit.
  [[nodiscard]] std::uint64_t tnt_at(std::uint32_t position) const {
    std::uint64_t word = 0;
    std::memcpy(&word, &tnt_[lead + position / 8], sizeof word);
    return __builtin_bswap64(word) << position % 8;
  }
  // Whether only its size has ended it.
  [[nodiscard]] bool is_full() const { return is_full_; }
  // Moves the walk past the bits before `position`, and the TIPs before `tip`.
  void use(Walk& walk, std::uint32_t position, const Tip* tip) const;

 private:
  static constexpr std::size_t most_packets = 256;
  // Bits are written as the word that ends with their byte.
  static constexpr std::size_t lead = sizeof(std::uint64_t) - 1;

  std::array<std::uint8_t, (most_packets + 3) * sizeof(std::uint64_t)> tnt_;
  std::array<Tip, most_packets + 1> tips_;
  std::array<Time, most_packets + 1> times_;  // the latest before each packet
  bool is_full_;
};

}  // namespace ptsb::flow

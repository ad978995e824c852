// The code in a simulated address space. It shares nothing with the decoder's model, so that a
// mistake in one shows against the other.
#pragma once

#include <map>
#include <memory>

#include "sideband/synth.hpp"

namespace ptsb::synth {

// Throws Impossible if that is beyond the address space.
Address end_of(Address begin, std::uint64_t size);

class Memory {
 public:
  struct Region {
    Address end{};
    std::shared_ptr<const Code> content;  // null: nothing here can run
    std::uint64_t offset = 0;             // of the region's start in `content`
    unsigned bits = 64;
  };

  // Replaces what the region covers. Returns whether that was anything.
  bool map(Address begin, Region region);
  void write(Address begin, const Code& code);
  // As mremap. If the range grows, its last region is extended.
  void move(Address from, std::uint64_t size, Address to, std::uint64_t new_size);

  // Fills the front of `buffer` with the code at `address`, and returns that part.
  [[nodiscard]] pevent::Bytes read(Address address, std::span<std::uint8_t> buffer) const;
  [[nodiscard]] unsigned bits_at(Address address) const;
  [[nodiscard]] const std::map<Address, Region>& regions() const { return regions_; }

 private:
  using Entry = std::map<Address, Region>::value_type;
  [[nodiscard]] const Entry* find(Address address) const;
  void split(Address address);

  std::map<Address, Region> regions_;
};

}  // namespace ptsb::synth

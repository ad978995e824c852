// The graph of basic blocks, worked out once for each range of a file wherever it is loaded.
#pragma once

#include <algorithm>
#include <map>
#include <memory_resource>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "sideband/items.hpp"

namespace ptsb::flow {

// Fills one cache line, and holds all that the graph walker needs for a step.
struct alignas(64) Node : Block {
  static constexpr std::uint8_t not_plain = 2;

  // 1 for a conditional branch, 0 for another that needs neither the trace nor the return stack.
  std::uint8_t bits_needed = not_plain;
  bool is_ptwrite : 1 = false;
  bool enters_guest : 1 = false;
  bool is_transactional : 1 = false;  // it begins or ends a transaction, which takes a packet
  bool misread_by_libipt : 1 = false;
  // Where flow goes if the branch is not taken and if it is, from the start of this block; the
  // same twice for a branch that is always taken. It can overflow, but not where there is a link.
  std::int32_t distances[2] = {};
  // The blocks there, once they have been looked up. A link never leaves the section, so it holds
  // in every address space.
  Node* links[2] = {};

  // Of a direct branch's target, from the end of the block.
  [[nodiscard]] std::int32_t displacement() const {
    return static_cast<std::int32_t>(static_cast<std::uint32_t>(distances[1]) - size);
  }
  // A call to the next instruction only reads the address; the processor does not stack it.
  [[nodiscard]] bool pushes() const {
    return ending == Ending::indirect_call || (ending == Ending::call && displacement() != 0);
  }
  [[nodiscard]] bool is_direct() const {
    return ending == Ending::none || ending == Ending::jump || ending == Ending::call;
  }
  [[nodiscard]] Address end(Address begin) const { return begin + size; }
  [[nodiscard]] Address target(Address begin) const {
    const Address sum = end(begin) + static_cast<std::uint64_t>(std::int64_t{displacement()});
    return mode == Mode::bits64 ? sum : Address{raw(sum) & 0xffff'ffff};
  }
};

// Bytes of one file that are mapped in one piece.
class Section {
 public:
  Section(const CodeFile& file, std::uint64_t offset, std::uint64_t size, Mode mode)
      : file(file), offset(offset), bytes(file.bytes.subspan(offset, size)), mode(mode) {}

  [[nodiscard]] Node* find(std::uint64_t position) const {
    for (std::size_t slot = first_slot(position);; slot = (slot + 1) & (slots_.size() - 1)) {
      const Slot& entry = slots_[slot];
      if (entry.position == position || entry.node == nullptr) return entry.node;
    }
  }
  void add(std::uint64_t position, Node* node);
  // As many of these bytes as the section has.
  [[nodiscard]] Bytes read(std::uint64_t position, std::uint64_t size) const {
    return file.read(offset + position, std::min(size, bytes.size() - position));
  }

  const CodeFile& file;
  const std::uint64_t offset;
  const Bytes bytes;  // to be read through read()
  const Mode mode;

 private:
  struct Slot {
    std::uint64_t position = 0;
    Node* node = nullptr;
  };

  [[nodiscard]] std::size_t first_slot(std::uint64_t position) const {
    return (position * 0x9e3779b97f4a7c15 >> 40) & (slots_.size() - 1);
  }

  // Open addressing: each return and indirect branch looks here, and a probe is one cache line.
  std::vector<Slot> slots_ = std::vector<Slot>(8);
  std::size_t used_ = 0;
};

// One for each job. Other threads may read the Block part of its nodes.
class BlockCache {
 public:
  Section& section(const CodeFile& file, std::uint64_t offset, std::uint64_t size, Mode mode);

  // Null if no whole instruction starts there.
  Node* block(Section& section, std::uint64_t position);
  // The instruction that starts in a section's last bytes and ends in `rest`, or null.
  Node* straddling(const Section& section, std::uint64_t position, Bytes rest);
  // The first `size` bytes of a block; null if that is not a whole number of instructions.
  const Node* prefix(const Node& node, std::uint64_t size);

 private:
  Node* analyse(const Section& section, std::uint64_t position, Bytes bytes, std::size_t most);
  Node* store(const Node& node);

  std::pmr::monotonic_buffer_resource nodes_, lengths_;
  std::map<std::tuple<const CodeFile*, std::uint64_t, std::uint64_t, Mode>, Section> sections_;
  std::map<std::tuple<const Section*, std::uint64_t, std::vector<std::uint8_t>>, Node*> straddling_;
  std::unordered_map<std::uint64_t, const Node*> prefixes_;
};

}  // namespace ptsb::flow

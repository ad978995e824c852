// The code that a segment may run, and the way from an address to its block.
#pragma once

#include <array>
#include <map>
#include <vector>

#include "code/code_finder.hpp"
#include "flow/walk/blocks.hpp"
#include "model/address_space.hpp"

namespace ptsb::flow {

// The spaces belong to the timeline.
struct CodeView {
  Pid pid = no_pid;
  const model::AddressSpace* mapped = nullptr;
  const model::AddressSpace* last_mapped = nullptr;  // of the same process, when it ends
  const model::AddressSpace* jit = nullptr;          // shows through anonymous memory
  const model::AddressSpace* kernel = nullptr;

  auto operator<=>(const CodeView&) const = default;
};

// The widest range around `address` that has the same answer.
code::Located locate(const code::CodeFinder& finder, const CodeView& view, Address address,
                     Mode mode);

// One for each job.
class CodeCursor {
 public:
  struct Window {
    Address begin{};
    std::uint64_t size = 0;
    Section* section = nullptr;
    const code::Missing* missing = nullptr;

    [[nodiscard]] bool holds(Address address) const { return address - begin < size; }
  };

  explicit CodeCursor(const code::CodeFinder& finder) : finder_(finder) {}

  void select(const CodeView& view, Mode mode);
  [[nodiscard]] Mode mode() const { return mode_; }
  // Changes whenever the code does.
  [[nodiscard]] std::uint64_t serial() const { return serial_; }

  // Null if there is no code; missing() then says why.
  Node* block_at(Address address) {
    Target& target = targets_[(raw(address) ^ raw(address) >> 11) % targets_.size()];
    if (target.address != address || target.serial != serial_) [[unlikely]] {
      Node* node = find_block(address);
      if (node == nullptr) return nullptr;
      target = {address, serial_, node};
    }
    return target.node;
  }
  // The same for the successor of a block, which remembers it if it holds everywhere.
  Node* link(Node& from, Address from_address, bool taken);
  [[nodiscard]] const code::Missing& missing() const { return *missing_; }

  Window window_at(Address address);
  const Node* prefix(const Node& node, std::uint64_t size) { return blocks_.prefix(node, size); }

 private:
  struct Windows {
    std::uint64_t serial = 0;
    std::vector<Window> sorted;
  };

  // Where returns and indirect branches have led lately, in whichever mapping.
  struct Target {
    Address address{};
    std::uint64_t serial = 0;
    Node* node = nullptr;
  };

  Node* find_block(Address address);

  const code::CodeFinder& finder_;
  BlockCache blocks_;
  std::map<std::pair<CodeView, Mode>, Windows> views_;
  std::uint64_t serials_ = 0, serial_ = 0;
  std::array<Target, 2048> targets_;
  CodeView view_;
  Mode mode_ = Mode::bits64;
  Windows* current_ = nullptr;
  Window recent_;  // has a section, or is empty
  const code::Missing* missing_ = nullptr;
};

}  // namespace ptsb::flow

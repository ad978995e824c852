// The distinct call paths of a flow, with the instructions that ran in each.
#pragma once

#include <bit>
#include <memory_resource>
#include <vector>

#include "sideband/call_stacks.hpp"

namespace ptsb::report {

class CallTree {
 public:
  // One call path. It fills one cache line.
  struct alignas(64) Node {
    const Function* function = nullptr;  // null for a root
    const Node* parent = nullptr;
    bool doubted = false;
    bool inlined = false;
    const Thread* thread = nullptr;  // of a root
    std::uint64_t certain = 0, uncertain = 0;
    Node* last_child = nullptr;
    Node* older_sibling = nullptr;
  };

  Node& add_root();
  // A return has shown that `root` stands for this frame. Gives the new root above it.
  Node& reveal(Node& root, const Frame& frame);
  Node& child_of(Node& parent, const Frame& frame) {
    Node* child = parent.last_child;
    if (child != nullptr && !is_child(*child, parent, frame.function, frame.uncertain))
      child = slot_for(parent, frame.function, frame.uncertain);
    return child != nullptr ? *child : add_child(parent, frame);
  }
  [[nodiscard]] std::vector<const Node*> roots() const;

 private:
  static bool is_child(const Node& node, const Node& parent, const Function* function,
                       bool doubted) {
    return node.function == function && node.parent == &parent && node.doubted == doubted;
  }
  Node*& slot_for(const Node& parent, const Function* function, bool doubted) {
    const std::uint64_t key =
        std::bit_cast<std::uintptr_t>(&parent) * 3 + std::bit_cast<std::uintptr_t>(function);
    for (std::size_t at = key * 0x9e3779b97f4a7c15 >> 32;; ++at) {
      Node*& slot = older_children_[at & (older_children_.size() - 1)];
      if (slot == nullptr || is_child(*slot, parent, function, doubted)) return slot;
    }
  }
  Node& add_node();
  Node& add_child(Node& parent, const Frame& frame);
  void add_older_child(Node& child);

  std::pmr::monotonic_buffer_resource nodes_;
  std::vector<const Node*> roots_;  // also those that have since been revealed
  // All but the last child of each node, in a hash table with open addressing.
  std::vector<Node*> older_children_ = std::vector<Node*>(64);
  std::size_t older_count_ = 0;
};

}  // namespace ptsb::report

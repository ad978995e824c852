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
    std::uint64_t certain = 0, uncertain = 0;
    // A new child goes after the one that was called before it.
    Node *first_child = nullptr, *next_sibling = nullptr;
    Node* latest_child = nullptr;  // that was called
  };
  struct Root : Node {
    const Thread* thread = nullptr;
  };

  Root& add_root();
  // A return has shown that `root` stands for this frame. Gives the new root above it.
  Root& reveal(Node& root, const Frame& frame);
  // A large tree is mostly out of the cache. But calls tend to come in the same order each time, so
  // the nodes that are likely to come next can be loaded early.
  Node& child_of(Node& parent, const Frame& frame) {
    const auto fits = [&](const Node* node) {
      return node != nullptr && is_child(*node, parent, frame.function, frame.uncertain);
    };
    Node* child = parent.latest_child;
    if (child != nullptr && !fits(child) && !fits(child = child->next_sibling) &&
        !fits(child = parent.first_child))
      child = slot_for(parent, frame.function, frame.uncertain);
    if (child == nullptr) child = &add_child(parent, frame);
    parent.latest_child = child;
    __builtin_prefetch(child->first_child);
    __builtin_prefetch(child->latest_child);
    __builtin_prefetch(child->next_sibling);
    return *child;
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
      Node*& slot = later_children_[at & (later_children_.size() - 1)];
      if (slot == nullptr || is_child(*slot, parent, function, doubted)) return slot;
    }
  }
  template <class Kind>
  Kind& add_node();
  Node& add_child(Node& parent, const Frame& frame);
  void add_later_child(Node& child);

  std::pmr::monotonic_buffer_resource nodes_;
  std::vector<const Node*> roots_;  // also those that have since been revealed
  // All but the first child of each node, in a hash table with open addressing.
  std::vector<Node*> later_children_ = std::vector<Node*>(64);
  std::size_t later_count_ = 0;
};

}  // namespace ptsb::report

#include "report/calls/call_tree.hpp"

#include <new>
#include <utility>

namespace ptsb::report {

template <class Kind>
Kind& CallTree::add_node() {
  return *new (nodes_.allocate(sizeof(Kind), alignof(Kind))) Kind;
}

CallTree::Root& CallTree::add_root() {
  Root& root = add_node<Root>();
  roots_.push_back(&root);
  return root;
}

CallTree::Root& CallTree::reveal(Node& root, const Frame& frame) {
  Root& above = add_root();
  above.first_child = above.latest_child = &root;
  root.parent = &above;
  root.function = frame.function;
  root.doubted = frame.uncertain;
  return above;
}

CallTree::Node& CallTree::add_child(Node& parent, const Frame& frame) {
  Node& child = add_node<Node>();
  child.function = frame.function;
  child.parent = &parent;
  child.doubted = frame.uncertain;
  child.inlined = frame.kind == Frame::Kind::inlined;
  if (parent.latest_child == nullptr) return *(parent.first_child = &child);
  child.next_sibling = std::exchange(parent.latest_child->next_sibling, &child);
  add_later_child(child);
  return child;
}

void CallTree::add_later_child(Node& child) {
  const auto put = [&](Node& node) { slot_for(*node.parent, node.function, node.doubted) = &node; };
  // Each collision would load a node, so the table stays nearly empty.
  if (4 * ++later_count_ > later_children_.size()) {
    for (Node* node :
         std::exchange(later_children_, std::vector<Node*>(2 * later_children_.size()))) {
      if (node != nullptr) put(*node);
    }
  }
  put(child);
}

std::vector<const CallTree::Node*> CallTree::roots() const {
  std::vector<const Node*> roots = roots_;
  std::erase_if(roots, [](const Node* node) { return node->parent != nullptr; });
  return roots;
}

}  // namespace ptsb::report

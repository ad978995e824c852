#include "report/calls/call_tree.hpp"

#include <new>
#include <utility>

namespace ptsb::report {

CallTree::Node& CallTree::add_node() {
  return *new (nodes_.allocate(sizeof(Node), alignof(Node))) Node;
}

CallTree::Node& CallTree::add_root() {
  Node& root = add_node();
  roots_.push_back(&root);
  return root;
}

CallTree::Node& CallTree::reveal(Node& root, const Frame& frame) {
  Node& above = add_root();
  above.last_child = &root;
  root.parent = &above;
  root.function = frame.function;
  root.doubted = frame.uncertain;
  return above;
}

CallTree::Node& CallTree::add_child(Node& parent, const Frame& frame) {
  if (parent.last_child != nullptr) add_older_child(*parent.last_child);
  Node& child = add_node();
  child.function = frame.function;
  child.parent = &parent;
  child.doubted = frame.uncertain;
  child.inlined = frame.kind == Frame::Kind::inlined;
  child.older_sibling = std::exchange(parent.last_child, &child);
  return child;
}

void CallTree::add_older_child(Node& child) {
  const auto put = [&](Node& node) { slot_for(*node.parent, node.function, node.doubted) = &node; };
  // Each collision would load a node, so the table stays nearly empty.
  if (4 * ++older_count_ > older_children_.size()) {
    for (Node* node :
         std::exchange(older_children_, std::vector<Node*>(2 * older_children_.size()))) {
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

// A persistent AVL tree, changed only by split and join, so that its depth is bounded whatever
// addresses a recording holds.
#include "model/address_space.hpp"

#include <algorithm>
#include <utility>

namespace ptsb::model {

struct AddressSpace::Node {
  std::shared_ptr<const Node> left;
  Mapping mapping;
  std::shared_ptr<const Node> right;
  int height;
};

namespace {

using Node = AddressSpace::Node;
using Tree = std::shared_ptr<const Node>;

int height(const Tree& tree) { return tree ? tree->height : 0; }

Tree node(Tree left, Mapping mapping, Tree right) {
  const int depth = 1 + std::max(height(left), height(right));
  return std::make_shared<const Node>(
      Node{std::move(left), std::move(mapping), std::move(right), depth});
}

// The sides differ in height by at most two.
Tree balanced(const Tree& left, const Mapping& mapping, const Tree& right) {
  if (height(left) > height(right) + 1) {
    const Tree& inner = left->right;
    if (height(left->left) >= height(inner)) {
      return node(left->left, left->mapping, node(inner, mapping, right));
    }
    return node(node(left->left, left->mapping, inner->left), inner->mapping,
                node(inner->right, mapping, right));
  }
  if (height(right) > height(left) + 1) {
    const Tree& inner = right->left;
    if (height(right->right) >= height(inner)) {
      return node(node(left, mapping, inner), right->mapping, right->right);
    }
    return node(node(left, mapping, inner->left), inner->mapping,
                node(inner->right, right->mapping, right->right));
  }
  return node(left, mapping, right);
}

Tree join(const Tree& left, const Mapping& mapping, const Tree& right) {
  if (height(left) > height(right) + 1) {
    return balanced(left->left, left->mapping, join(left->right, mapping, right));
  }
  if (height(right) > height(left) + 1) {
    return balanced(join(left, mapping, right->left), right->mapping, right->right);
  }
  return node(left, mapping, right);
}

Tree below(const Tree& tree, Address cut) {
  if (!tree) return {};
  const Mapping& mapping = tree->mapping;
  if (cut <= mapping.begin) return below(tree->left, cut);
  if (cut < mapping.end) return join(tree->left, {mapping.begin, cut, mapping.origin}, {});
  return join(tree->left, mapping, below(tree->right, cut));
}

Tree above(const Tree& tree, Address cut) {
  if (!tree) return {};
  const Mapping& mapping = tree->mapping;
  if (cut >= mapping.end) return above(tree->right, cut);
  if (cut > mapping.begin) return join({}, {cut, mapping.end, mapping.origin}, tree->right);
  return join(above(tree->left, cut), mapping, tree->right);
}

bool any_in(const Tree& tree, const std::function<bool(const Mapping&)>& test, Address begin,
            Address end) {
  if (!tree) return false;
  const Mapping& mapping = tree->mapping;
  return (begin < mapping.begin && any_in(tree->left, test, begin, end)) ||
         (begin < mapping.end && mapping.begin < end && test(mapping)) ||
         (mapping.end < end && any_in(tree->right, test, begin, end));
}

}  // namespace

AddressSpace AddressSpace::with(std::shared_ptr<const Origin> origin) const {
  const Address begin = origin->begin;
  const Address end = origin->end;
  if (begin >= end) return *this;
  return AddressSpace(
      join(below(root_, begin), {begin, end, std::move(origin)}, above(root_, end)));
}

AddressSpace AddressSpace::without(Address begin, Address end) const {
  if (begin >= end) return *this;
  const Tree right = above(root_, end);
  if (!right) return AddressSpace(below(root_, begin));
  const Node* first = right.get();
  while (first->left) first = first->left.get();
  return AddressSpace(join(below(root_, begin), first->mapping, above(right, first->mapping.end)));
}

const Mapping* AddressSpace::find(Address address) const {
  for (const Node* at = root_.get(); at != nullptr;) {
    if (address < at->mapping.begin) {
      at = at->left.get();
    } else if (address >= at->mapping.end) {
      at = at->right.get();
    } else {
      return &at->mapping;
    }
  }
  return nullptr;
}

std::pair<Address, Address> AddressSpace::hole_around(Address address) const {
  std::pair hole{Address{0}, Address{~0ULL}};
  for (const Node* at = root_.get(); at != nullptr;) {
    if (address < at->mapping.begin) {
      hole.second = at->mapping.begin;
      at = at->left.get();
    } else {
      hole.first = at->mapping.end;
      at = at->right.get();
    }
  }
  return hole;
}

void AddressSpace::for_each(const std::function<void(const Mapping&)>& visit, Address begin,
                            Address end) const {
  const auto each = [&](const Mapping& mapping) {
    visit(mapping);
    return false;
  };
  any_in(root_, each, begin, end);
}

bool AddressSpace::any_of(const std::function<bool(const Mapping&)>& test, Address begin,
                          Address end) const {
  return any_in(root_, test, begin, end);
}

}  // namespace ptsb::model

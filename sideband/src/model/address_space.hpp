// An immutable map from addresses to mappings.
#pragma once

#include <functional>
#include <memory>

#include "model/mapping.hpp"

namespace ptsb::model {

// A copy shares the whole tree, and a change makes O(log n) new nodes, so old versions are cheap to
// keep.
class AddressSpace {
 public:
  AddressSpace() = default;

  // The origin replaces whatever it covers.
  [[nodiscard]] AddressSpace with(std::shared_ptr<const Origin> origin) const;
  [[nodiscard]] AddressSpace without(Address begin, Address end) const;

  // Null if nothing is mapped there. The result is valid while this space or a copy of it exists.
  [[nodiscard]] const Mapping* find(Address address) const;
  // The widest unmapped range around an address that find() does not know.
  [[nodiscard]] std::pair<Address, Address> hole_around(Address address) const;
  // In address order, the mappings that overlap [begin, end).
  void for_each(const std::function<void(const Mapping&)>& visit, Address begin = Address{0},
                Address end = Address{~0ULL}) const;
  // Whether `test` holds for one of the mappings that overlap [begin, end).
  [[nodiscard]] bool any_of(const std::function<bool(const Mapping&)>& test, Address begin,
                            Address end) const;

  // Equal for copies of one address space. It is meaningful only while one of them exists.
  [[nodiscard]] const void* identity() const { return root_.get(); }

  struct Node;

 private:
  explicit AddressSpace(std::shared_ptr<const Node> root) : root_(std::move(root)) {}
  std::shared_ptr<const Node> root_;
};

}  // namespace ptsb::model

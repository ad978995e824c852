// An immutable map from addresses to mappings.
#pragma once

#include <functional>
#include <memory>

#include "model/mapping.hpp"

namespace ptsb::model {

// A copy costs a pointer, and a change O(log n): versions share all the rest.
class AddressSpace {
 public:
  AddressSpace() = default;

  // The origin replaces whatever it covers.
  [[nodiscard]] AddressSpace with(std::shared_ptr<const Origin> origin) const;
  [[nodiscard]] AddressSpace without(Address begin, Address end) const;

  // The result lives as long as any space that holds it.
  [[nodiscard]] const Mapping* find(Address address) const;
  // The widest unmapped range around an address that find() does not know.
  [[nodiscard]] std::pair<Address, Address> hole_around(Address address) const;
  // In address order, the mappings that overlap [begin, end).
  void for_each(const std::function<void(const Mapping&)>& visit, Address begin = Address{0},
                Address end = Address{~0ULL}) const;
  // The same, until `test` gives true.
  [[nodiscard]] bool any_of(const std::function<bool(const Mapping&)>& test, Address begin,
                            Address end) const;

  // Equal for copies of one version, while one of them lives.
  [[nodiscard]] const void* identity() const { return root_.get(); }

  struct Node;

 private:
  explicit AddressSpace(std::shared_ptr<const Node> root) : root_(std::move(root)) {}
  std::shared_ptr<const Node> root_;
};

}  // namespace ptsb::model

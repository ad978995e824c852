// Caches what a client works out for each Block or Function, by its pointer. It is fast enough to
// ask for every run. At about 250,000 values it forgets them all. For one thread's use.
#pragma once

#include <algorithm>
#include <deque>
#include <vector>

#include "sideband/items.hpp"

namespace ptsb {

template <class Value>
class LookupCache {
 public:
  // The value of `object`, which is not null, from make() if it is not cached. `address` is part of
  // the key: give {} unless the value depends on it. The result is valid until the next call.
  template <class Make>
  const Value& get(const void* object, Address address, Make&& make) {
    const Slot& slot = slot_for(object, address);
    if (slot.object != nullptr) [[likely]] {
      return *slot.value;
    }
    return insert(object, address, make());
  }

 private:
  struct Slot {
    const void* object = nullptr;
    Address address{};
    const Value* value = nullptr;
  };
  static constexpr std::size_t most_slots = std::size_t{1} << 19;

  Slot& slot_for(const void* object, Address address) {
    const std::uint64_t key = reinterpret_cast<std::uintptr_t>(object) ^ raw(address);
    for (std::size_t at = (key * 0x9e3779b97f4a7c15) >> 40;; ++at) {
      Slot& slot = slots_[at & mask_];
      if ((slot.object == object && slot.address == address) || slot.object == nullptr) return slot;
    }
  }

  [[gnu::noinline]] const Value& insert(const void* object, Address address, Value value) {
    if (values_.size() * 2 >= slots_.size()) make_room();
    slot_for(object, address) = {object, address, &values_.emplace_back(std::move(value))};
    return values_.back();
  }

  // Grows, or at the limit starts afresh.
  void make_room() {
    const bool full = slots_.size() == most_slots;
    std::vector<Slot> old(full ? most_slots : slots_.size() * 2);
    old.swap(slots_);
    mask_ = slots_.size() - 1;
    if (full) return values_.clear();
    for (const Slot& slot : old) {
      if (slot.object != nullptr) slot_for(slot.object, slot.address) = slot;
    }
  }

  std::vector<Slot> slots_{1024};
  std::size_t mask_ = 1023;
  std::deque<Value> values_;
};

}  // namespace ptsb

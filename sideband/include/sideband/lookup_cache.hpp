// Caches what a client works out for each Block or Function, by its pointer. It is fast enough to
// ask for every run. When it is full, it forgets them all. For one thread's use.
#pragma once

#include <algorithm>
#include <deque>
#include <type_traits>
#include <vector>

#include "sideband/items.hpp"

namespace ptsb {

template <class Value>
class LookupCache {
 public:
  LookupCache() = default;
  explicit LookupCache(std::size_t most_values) : most_values_(most_values) {}

  // The value of `object`, which is not null, from make() if it is not cached. `address` is part of
  // the key: give {} unless the value depends on it. The result is valid until the next call.
  template <class Make>
  const Value& get(const void* object, Address address, Make&& make) {
    const Slot& slot = slot_for(object, address);
    if (slot.object != nullptr) [[likely]] {
      return slot.value();
    }
    return insert(object, address, make());
  }

 private:
  // NOLINTNEXTLINE(bugprone-sizeof-expression): the value may be a pointer
  static constexpr std::size_t value_size = sizeof(Value);
  // Such a value lies in its slot, which saves a cache miss.
  static constexpr bool is_small = std::is_trivially_copyable_v<Value> &&
                                   std::is_default_constructible_v<Value> && value_size <= 24;

  struct Slot {
    const void* object = nullptr;
    Address address{};
    std::conditional_t<is_small, Value, const Value*> kept{};

    [[nodiscard]] const Value& value() const {
      if constexpr (is_small) {
        return kept;
      } else {
        return *kept;
      }
    }
  };

  Slot& slot_for(const void* object, Address address) {
    const std::uint64_t key = reinterpret_cast<std::uintptr_t>(object) ^ raw(address);
    for (std::size_t at = (key * 0x9e3779b97f4a7c15) >> 40;; ++at) {
      Slot& slot = slots_[at & mask_];
      if ((slot.object == object && slot.address == address) || slot.object == nullptr) return slot;
    }
  }

  [[gnu::noinline]] const Value& insert(const void* object, Address address, Value value) {
    if (used_ * 2 >= slots_.size()) make_room();
    ++used_;
    Slot& slot = slot_for(object, address);
    if constexpr (is_small) {
      slot = {object, address, value};
    } else {
      slot = {object, address, &values_.emplace_back(std::move(value))};
    }
    return slot.value();
  }

  // Grows, or at the limit starts afresh.
  void make_room() {
    const bool full = used_ >= most_values_;
    std::vector<Slot> old(full ? slots_.size() : slots_.size() * 2);
    old.swap(slots_);
    mask_ = slots_.size() - 1;
    if (full) {
      used_ = 0;
      return values_.clear();
    }
    for (const Slot& slot : old) {
      if (slot.object != nullptr) slot_for(slot.object, slot.address) = slot;
    }
  }

  std::size_t most_values_ = 250'000;
  std::vector<Slot> slots_{1024};
  std::size_t mask_ = 1023, used_ = 0;
  std::deque<Value> values_;
};

}  // namespace ptsb

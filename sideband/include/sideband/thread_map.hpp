// Keeps a value for each thread of a flow. Threads that had the same tid get one each.
#pragma once

#include <map>

#include "sideband/items.hpp"

namespace ptsb {

// Ordered by tid. Values do not move.
template <class Value>
class ThreadMap {
 public:
  // A value is made of `arguments` when its thread first appears.
  template <class... Arguments>
  Value& of(const Thread& thread, Arguments&&... arguments) {
    if (last_ == nullptr || last_key_ != key(thread)) {
      last_key_ = key(thread);
      last_ = &values_.try_emplace(last_key_, std::forward<Arguments>(arguments)...).first->second;
    }
    return *last_;
  }

  [[nodiscard]] const Value* find(const Thread& thread) const {
    const auto found = values_.find(key(thread));
    return found == values_.end() ? nullptr : &found->second;
  }

  template <class Visit>
  void for_each(Visit&& visit) {
    for (auto& entry : values_) visit(entry.second);
  }
  template <class Visit>
  void for_each(Visit&& visit) const {
    for (const auto& entry : values_) visit(entry.second);
  }

  ThreadMap() = default;
  ThreadMap(ThreadMap&& other) noexcept : values_(std::move(other.values_)) {}

 private:
  static std::uint64_t key(const Thread& thread) {
    return std::uint64_t{raw(thread.tid)} << 32 | thread.serial;
  }

  std::map<std::uint64_t, Value> values_;
  std::uint64_t last_key_ = 0;
  Value* last_ = nullptr;
};

}  // namespace ptsb

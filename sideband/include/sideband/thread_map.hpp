// Keeps a value for each thread of a flow. Threads that had the same tid get one each.
#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "sideband/items.hpp"

namespace ptsb {

// Ordered by tid. Values do not move.
template <class Value>
class ThreadMap {
 public:
  // A value is made of `arguments` when its thread first appears.
  template <class... Arguments>
  Value& of(const Thread& thread, Arguments&&... arguments) {
    if (recent_.size() <= values_.size())
      recent_.assign(recent_.empty() ? 16 : 2 * recent_.size(), {});
    Recent& recent = recent_[thread.serial & (recent_.size() - 1)];
    if (recent.value == nullptr || recent.key != key(thread)) {
      const auto entry =
          values_.try_emplace(key(thread), std::forward<Arguments>(arguments)...).first;
      recent = {entry->first, &entry->second};
    }
    return *recent.value;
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
  ThreadMap(ThreadMap&& other) noexcept
      : values_(std::move(other.values_)), recent_(std::move(other.recent_)) {}

 private:
  struct Recent {
    std::uint64_t key = 0;
    Value* value = nullptr;
  };

  static std::uint64_t key(const Thread& thread) {
    return std::uint64_t{raw(thread.tid)} << 32 | thread.serial;
  }

  std::map<std::uint64_t, Value> values_;
  std::vector<Recent> recent_;  // by the low bits of the serial, so that few calls search the map
};

}  // namespace ptsb

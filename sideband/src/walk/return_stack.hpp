// The processor's stack for return compression: every near call pushes and every near return
// pops, compressed or not, and whichever thread runs.
#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "packets/trace_config.hpp"
#include "walk/block_node.hpp"

namespace ptsb::flow {

// Entries from before a gap are kept below the known ones. They are hidden until it is guessed
// where the missing code returned, and are guesses from then on.
class ReturnStack {
 public:
  static constexpr std::size_t depth = 64;

  void push(Address address) { entries_[++top_ % depth] = address; }
  // For calls that have made the stack this much higher, and have returned.
  void overwrite(std::size_t count) {
    if (top_ + count - floor_ > depth) drop_overwritten(top_ + count);
  }
  // What pop() would give, after overwrite().
  [[nodiscard]] std::optional<Address> top() const {
    return top_ != bottom_ ? std::optional(entries_[top_ % depth]) : std::nullopt;
  }
  // Gives only a known entry. If it pops a guess, popped_guess() has that.
  std::optional<Address> pop() {
    overwrite(0);
    if (top_ != bottom_) return entries_[top_-- % depth];
    popped_guess_ = !is_hidden_ && bottom_ != floor_;
    if (popped_guess_) bottom_ = --top_;
    return {};
  }
  // Gives `visit` all that pop() would.
  void for_each_known(const auto& visit) const {
    for (std::size_t at = top_; at != bottom_ && top_ - at != depth; --at)
      visit(entries_[at % depth]);
  }
  void clear() { floor_ = bottom_ = top_; }
  void drop_kernel_frames() {
    while (top_ != bottom_ && is_kernel(entries_[top_ % depth])) pop();
  }

  // Flow has gone into missing code, which may push and pop any number of entries.
  void hide() {
    if (is_hidden_ && top_ != bottom_) floor_ = bottom_;
    bottom_ = top_;
    is_hidden_ = true;
  }
  // Right after hide(): where the missing code would return to.
  [[nodiscard]] std::optional<Address> hidden_top() const {
    return top_ != floor_ ? std::optional(entries_[top_ % depth]) : std::nullopt;
  }
  [[nodiscard]] std::optional<Address> popped_guess() const {
    return popped_guess_ ? std::optional(entries_[(top_ + 1) % depth]) : std::nullopt;
  }
  // For a walk that is a guess anyway: all entries count as known until end_guess().
  void begin_guess() { bottom_ = floor_; }
  void end_guess() {
    bottom_ = top_;
    is_hidden_ = false;
  }

 private:
  void drop_overwritten(std::size_t top) {
    floor_ = top - depth;
    bottom_ = std::max(bottom_, floor_);
  }

  std::size_t top_ = 0;
  std::array<Address, depth> entries_{};
  std::size_t bottom_ = 0, floor_ = 0;  // below the known entries, and below all
  bool is_hidden_ = false, popped_guess_ = false;
};

}  // namespace ptsb::flow

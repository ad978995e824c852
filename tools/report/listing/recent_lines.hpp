// Keeps the text of the runs that were listed last. Without times, a block's lines are the same
// each time that a thread runs it.
#pragma once

#include <array>
#include <memory>

#include "report/line_buffer.hpp"
#include "sideband/items.hpp"

namespace ptsb::report {

class RecentLines {
 public:
  // Call this when the same run would give other text.
  void forget() { ++generation_; }

  // Appends the run's text to `lines`. If that is not kept, write() must.
  void append(const Run& run, LineBuffer& lines, const auto& write) {
    const std::size_t slot = raw(run.address) * 0x9e3779b97f4a7c15 >> (64 - log2_slots);
    Key& key = keys_[slot];
    char* const kept = texts_[slot].data();
    if (key.block == run.block && key.address == run.address && key.generation == generation_) {
      char* const out = lines.reserve(sizeof(Text));
      // Most are short, and a copy of a fixed size has no branch to mispredict.
      constexpr std::size_t usual = 6 * copy_size;
      std::memcpy(out, kept, usual);
      if (key.size > usual) put(out + usual, kept + usual, key.size - usual);
      return lines.advance(out + key.size);
    }
    const std::size_t before = lines.text().size();
    write();
    const std::string_view added = lines.text().substr(before);
    if (added.size() > sizeof(Text)) return;
    put(kept, added.data(), added.size());
    key = {run.block, run.address, generation_, added.size()};
  }

 private:
  static constexpr unsigned log2_slots = 13;

  struct Key {
    const Block* block = nullptr;
    Address address{};
    std::uint64_t generation = 0;
    std::size_t size = 0;
  };
  // An odd number of cache lines, so that the starts of the texts use all of the cache.
  using Text = std::array<char, 18 * copy_size>;

  std::uint64_t generation_ = 0;
  std::vector<Key> keys_ = std::vector<Key>(1 << log2_slots);
  std::unique_ptr<Text[]> texts_ = std::make_unique_for_overwrite<Text[]>(1 << log2_slots);
};

}  // namespace ptsb::report

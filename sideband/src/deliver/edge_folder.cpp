#include "deliver/edge_folder.hpp"

namespace ptsb::flow {

void EdgeFolder::add(const DecodedPiece& piece) {
  const std::span<const Stride> strides(piece.strides.all.data(), piece.strides.all.size());
  std::span<const Strides::Insertion> insertions = piece.strides.insertions;
  for (const DecodedItem& decoded : piece.items) {
    const auto* batch = std::get_if<Batch>(&decoded.item);
    if (decoded.position == 0 || batch == nullptr) continue;
    if (insertions.empty()) {
      add(decoded.item, decoded.position);
      continue;
    }
    const bool is_uncertain = batch->doubt != Doubt::none;
    BlockPairs<const Block*>& pairs = tables_.within_batches[is_uncertain];
    const Run* run = batch->runs.data();
    const Run* const end = run + batch->runs.size();
    for (; !insertions.empty(); insertions = insertions.subspan(1)) {
      const auto [index, first, count] = insertions.front();
      const Run* const after = piece.runs.data() + index;
      if (after >= end) break;
      if (after <= run) continue;  // in a batch that is not selected
      pairs.add_neighbours({run, after});
      pairs.add({after[-1].block, strides[first].first, 1});
      add(strides.subspan(first, count), after->block, is_uncertain);
      run = after;
    }
    pairs.add_neighbours({run, end});
    tables_.add_end(*batch);
  }
}

void EdgeFolder::add(std::span<const Stride> strides, const Block* next, bool is_uncertain) {
  if (slots_.empty()) slots_.resize(1 << slot_bits);
  Counted* const slots = slots_.data();
  for (auto stride = strides.rbegin(); stride != strides.rend(); next = stride++->first) {
    if (is_uncertain) {
      add_edges({*stride, next, 1}, true);
      continue;
    }
    const auto turns = std::bit_cast<std::uint64_t>(stride->turns);
    const std::uint64_t key = (std::bit_cast<std::uintptr_t>(stride->first) << 20) +
                              std::bit_cast<std::uintptr_t>(next) + turns;
    Counted& slot = slots[key * 0x9e3779b97f4a7c15 >> (64 - slot_bits)];
    if (slot.stride.first == stride->first && slot.next == next &&
        std::bit_cast<std::uint64_t>(slot.stride.turns) == turns) [[likely]] {
      ++slot.count;
    } else {
      add_edges(std::exchange(slot, {*stride, next, 1}), false);
    }
  }
}

[[gnu::noinline]] void EdgeFolder::add_edges(const Counted& counted, bool is_uncertain) {
  if (counted.count == 0) return;
  const auto add_edge = [&](const Block& from, const Block& to) {
    tables_.within_batches[is_uncertain].add({&from, &to, counted.count});
  };
  add_edge(*follow(counted.stride, add_edge), *counted.next);
}

void EdgeFolder::finish() {
  for (const Counted& counted : std::exchange(slots_, {})) add_edges(counted, false);
}

}  // namespace ptsb::flow

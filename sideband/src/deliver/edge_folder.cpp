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
  if (slots_.empty()) {
    slots_.resize(1 << slot_bits);
    links_.resize(1 << link_bits);
  }
  Counted* const slots = slots_.data();
  for (auto stride = strides.rbegin(); stride != strides.rend(); next = stride++->first) {
    if (is_uncertain) {
      const auto add_edge = [&](const Block& from, const Block& to) {
        tables_.within_batches[true].add({&from, &to, 1});
      };
      add_edge(*follow(*stride, add_edge), *next);
      continue;
    }
    const std::uint64_t turns = stride->turns.packed();
    const std::uint64_t key = (std::bit_cast<std::uintptr_t>(stride->first) << 20) +
                              std::bit_cast<std::uintptr_t>(next) + (turns << 32 | turns);
    Counted& slot = slots[key * 0x9e3779b97f4a7c15 >> (64 - slot_bits)];
    if (slot.stride.first == stride->first && slot.next == next &&
        slot.stride.turns.packed() == turns) [[likely]] {
      ++slot.count;
    } else {
      add_edges(std::exchange(slot, {*stride, next, 1}));
    }
  }
}

[[gnu::noinline]] void EdgeFolder::add_edges(const Counted& counted) {
  if (counted.count == 0) return;
  BlockPairs<const Block*>& pairs = tables_.within_batches[false];
  const BlockNode* last = follow(counted.stride, [&](const BlockNode& from, const BlockNode& to) {
    if (from.ending == Ending::ret) return pairs.add({&from, &to, counted.count});
    LinkCounts& links =
        links_[std::bit_cast<std::uintptr_t>(&from) / sizeof from % (1 << link_bits)];
    if (links.node != &from) add_edges(std::exchange(links, {&from}));
    links.counts[from.links[true].load(std::memory_order_acquire) == &to] += counted.count;
  });
  pairs.add({last, counted.next, counted.count});
}

void EdgeFolder::add_edges(const LinkCounts& links) {
  for (const bool taken : {false, true}) {
    if (links.counts[taken] == 0) continue;
    tables_.within_batches[false].add({links.node,
                                       links.node->links[taken].load(std::memory_order_acquire),
                                       links.counts[taken]});
  }
}

void EdgeFolder::finish() {
  for (const Counted& counted : std::exchange(slots_, {})) add_edges(counted);
  for (const LinkCounts& links : std::exchange(links_, {})) add_edges(links);
}

}  // namespace ptsb::flow

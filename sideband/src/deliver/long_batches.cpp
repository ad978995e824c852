#include "deliver/long_batches.hpp"

#include <algorithm>

namespace ptsb::flow {

const Item& LongBatches::next_part() {
  constexpr std::size_t runs_of_part = 1 << 15;
  if (part_.use_count() != 1) part_ = std::make_shared<DecodedPiece>();
  part_->runs.size = 0;
  part_->items.clear();
  UnwalkedSegment& rest = *whole_->unwalked;
  const bool goes_on = walker_.walk_on(rest, runs_of_part, part_->runs);

  auto& whole = std::get<Batch>(whole_->item);
  Item& item = part_->items.emplace_back(whole, whole_->tick).item;
  auto& part = std::get<Batch>(item);
  part.runs = part_->runs.from(0);
  part.instructions = instructions_in(part.runs);
  part.place.time = std::max(part.place.time, part.runs.front().time);
  whole.start = nullptr;
  if (!goes_on) {
    whole_ = nullptr;
  } else {
    part.next = rest.at.address;
    std::tie(part.next_file, part.next_offset) = walker_.code().file_at(*part.next);
  }
  return item;
}

}  // namespace ptsb::flow

#include "file/file_order.hpp"

#include "file/stray_text.hpp"
#include "file/unwrapper.hpp"
#include "record/frame.hpp"

namespace pevent {

RecordLoader::RecordLoader(const Reader::State& state) : state_(state) {
  const u64 budget = std::max<u64>((4 << 20) / state.parts.size(), 128 << 10);
  for (const Part& part : state.parts) trimmers_.emplace_back(part.mapping, budget);
  trimmers_.emplace_back(state.unwrapped);
}

const Record* RecordLoader::load(const Place& place) {
  const Part& part = state_.parts[place.part];
  const bool wrapped = place.inner != Place::not_wrapped;
  const Bytes bytes = wrapped ? state_.unwrapped.bytes() : part.bytes.first(part.end);
  const u64 offset = wrapped ? place.inner : place.offset;
  if (offset >= bytes.size()) return nullptr;
  const Framing framing = frame_at(bytes, offset, state_.order, record_);
  if (framing != Framing::whole && framing != Framing::cut_payload) return nullptr;
  (wrapped ? trimmers_.back() : trimmers_[place.part]).passed(offset, record_.size());
  record_.wrapped = wrapped;
  record_.offset = place.offset;
  record_.file = part.name;
  state_.table.resolve(record_);
  return &record_;
}

const Record* FileOrder::next() {
  while (place_.part < state_.parts.size()) {
    if (in_wrapper_) {
      place_.inner = next_inner_;
      const Record* record = loader_.load(place_);
      next_inner_ += record != nullptr ? record->size() : header_size;
      if (record != nullptr) return record;
      in_wrapper_ = false;
    }
    if (state_.form == Form::pipe) {
      const Bytes rest = state_.parts[place_.part].bytes.subspan(next_offset_);
      next_offset_ += text_before_record(rest, state_.order);
    }
    place_ = {place_.part, next_offset_};
    if (const Record* record = loader_.load(place_)) {
      next_offset_ += record->size();
      in_wrapper_ = is_wrapper(record->type);
      if (!in_wrapper_) return record;
    } else if (++place_.part < state_.parts.size()) {
      next_offset_ = state_.parts[place_.part].begin;
    }
  }
  return nullptr;
}

}  // namespace pevent

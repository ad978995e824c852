#include "file/file_order.hpp"

#include "file/unwrapper.hpp"
#include "record/frame.hpp"

namespace pevent {

RecordLoader::RecordLoader(const Reader::State& state, Views views) : state_(state), views_(views) {
  const u64 budget = std::max<u64>((4 << 20) / state.parts.size(), 128 << 10);
  for (const Part& part : state.parts) trimmers_.emplace_back(part.mapping, budget);
  trimmers_.emplace_back(state.unwrapped);
  for (const Part& part : state.parts) windows_.emplace_back(part);
}

const Record* RecordLoader::load(const RecordPosition& position) {
  const Part& part = state_.parts[position.part];
  const bool wrapped = position.inner != RecordPosition::not_wrapped;
  const Bytes bytes = wrapped ? state_.unwrapped.bytes() : part.bytes.first(part.end);
  const u64 offset = wrapped ? position.inner : position.offset;
  if (offset >= bytes.size()) return nullptr;
  const Framing framing = wrapped ? frame_at(bytes, offset, state_.order, record_)
                                  : windows_[position.part].frame(offset, state_.order, record_);
  if (framing != Framing::whole && framing != Framing::cut_payload) return nullptr;
  part_ = wrapped ? nullptr : &part;
  if (views_ == Views::lasting && !is_wrapper(record_.type)) {
    keep();
  } else if (!wrapped) {
    windows_[position.part].fill(record_, views_ == Views::fleeting);
  }
  (wrapped ? trimmers_.back() : trimmers_[position.part]).passed(offset, record_.size());
  record_.wrapped = wrapped;
  record_.offset = position.offset;
  record_.file = part.name;
  state_.table.resolve(record_);
  return &record_;
}

void RecordLoader::keep() {
  if (part_ == nullptr) return;
  const Bytes bytes = part_->mapping.load(part_->bytes.subspan(record_.offset, record_.size()));
  record_.bytes = bytes.first(record_.bytes.size());
  record_.payload = bytes.subspan(record_.bytes.size());
}

Bytes RecordLoader::stored(Bytes part) const {
  if (part_ == nullptr || part.empty()) return part;
  const auto into_record = static_cast<u64>(part.data() - record_.bytes.data());
  return part_->bytes.subspan(record_.offset + into_record, part.size());
}

u64 RecordLoader::text_at(const RecordPosition& position) {
  return windows_[position.part].text_at(position.offset, state_.order);
}

const Record* FileOrder::next() {
  while (position_.part < state_.parts.size()) {
    if (in_wrapper_) {
      position_.inner = next_inner_;
      const Record* record = loader_.load(position_);
      next_inner_ += record != nullptr ? record->size() : header_size;
      if (record != nullptr) return record;
      in_wrapper_ = false;
    }
    if (state_.form == Form::pipe) next_offset_ += loader_.text_at({position_.part, next_offset_});
    position_ = {position_.part, next_offset_};
    if (const Record* record = loader_.load(position_)) {
      next_offset_ += record->size();
      in_wrapper_ = is_wrapper(record->type);
      if (!in_wrapper_) return record;
    } else if (++position_.part < state_.parts.size()) {
      next_offset_ = state_.parts[position_.part].begin;
    }
  }
  return nullptr;
}

}  // namespace pevent

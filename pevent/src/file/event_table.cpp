#include "file/event_table.hpp"

#include <algorithm>

#include "record/frame.hpp"

namespace pevent {
namespace {

std::size_t bytes_of_fields(u64 bits) { return 8 * static_cast<std::size_t>(std::popcount(bits)); }

// From the start of a sample; 0 if it has no id.
std::size_t id_offset_in_sample(u64 type) {
  using namespace sample_bit;
  if (type & identifier) return header_size;
  return type & id ? header_size + bytes_of_fields(type & (ip | tid | sample_bit::time | addr)) : 0;
}

// From the end of a trailer; 0 if it has no id.
std::size_t id_distance_in_trailer(u64 type) {
  using namespace sample_bit;
  if (type & identifier) return 8;
  return type & id ? bytes_of_fields(type & (id | stream_id | cpu)) : 0;
}

u64 trailer_bits(const Layout& layout) {
  return layout.sample_id_all ? layout.sample_type & sample_bit::trailer : 0;
}

}  // namespace

EventTable::EventTable(std::vector<Event> events, ByteOrder order)
    : events_(std::move(events)), common_{.sample_id_all = false, .order = order} {
  same_samples_ = !events_.empty();
  if (!events_.empty()) common_ = events_[0].attr.layout(order);
  for (std::size_t index = 0; index < events_.size(); ++index) {
    for (const u64 id : events_[index].ids) by_id_.emplace_back(id, index);
    const Layout layout = events_[index].attr.layout(order);
    same_samples_ = same_samples_ && layout == common_;
    same_trailers_ = same_trailers_ && trailer_bits(layout) == trailer_bits(common_);
  }
  std::sort(by_id_.begin(), by_id_.end());
  const auto has_gap = [](const auto& one, const auto& next) {
    return one.first + 1 != next.first;
  };
  ids_are_dense_ = !by_id_.empty() && std::ranges::adjacent_find(by_id_, has_gap) == by_id_.end();
}

const Event* EventTable::find(u64 id) const {
  // The kernel counts ids up, so mostly an id's distance from the lowest is its position.
  if (const u64 at = ids_are_dense_ ? id - by_id_.front().first : by_id_.size();
      at < by_id_.size()) {
    return &events_[by_id_[at].second];
  }
  const auto found = std::partition_point(by_id_.begin(), by_id_.end(),
                                          [id](const auto& entry) { return entry.first < id; });
  if (found != by_id_.end() && found->first == id) return &events_[found->second];
  return id == 0 && !events_.empty() ? events_.data() : nullptr;
}

// The id is read where the first event has it, and counts only if the event that it names has it
// there too.
const Event* EventTable::event_of_sample(const Record& record) const {
  const std::size_t offset = id_offset_in_sample(common_.sample_type);
  if (offset == 0 || record.bytes.size() < offset + 8) return nullptr;
  const Event* event = find(load<u64>(&record.bytes[offset], common_.order));
  return event != nullptr && id_offset_in_sample(event->attr.sample_type) == offset ? event
                                                                                    : nullptr;
}

const Event* EventTable::event_of_trailer(const Record& record, std::size_t end) const {
  const std::size_t distance = id_distance_in_trailer(trailer_bits(common_));
  if (distance == 0 || end < header_size + distance) return nullptr;
  const Event* event = find(load<u64>(&record.bytes[end - distance], common_.order));
  return event != nullptr && id_distance_in_trailer(event->attr.sample_type) == distance ? event
                                                                                         : nullptr;
}

const Event* EventTable::event_of(const Record& record) const {
  if (events_.size() < 2) return events_.empty() ? nullptr : events_.data();
  if (record.type == RecordType::sample) return event_of_sample(record);
  if (const std::size_t body = end_of_oversized_body(record); body != 0) {
    // The trailer follows the body, but its length depends on the event, so try each length. Id 0
    // also means the first event and any zero would match, so that event is the last choice.
    const Event* first = nullptr;
    for (std::size_t size = 8; size <= 48 && body + size <= record.bytes.size(); size += 8) {
      const Event* event = event_of_trailer(record, body + size);
      if (event == nullptr || trailer_size(record.type, event->attr.layout()) != size) continue;
      if (event != events_.data()) return event;
      first = event;
    }
    if (first != nullptr) return first;
  }
  return event_of_trailer(record, record.bytes.size());
}

[[gnu::flatten]] void EventTable::resolve(Record& record) const {
  const bool has_event = from_kernel(record.type);
  record.event = has_event ? event_of(record) : nullptr;
  record.layout = record.event != nullptr ? record.event->attr.layout(common_.order) : common_;
  const bool is_sample = record.type == RecordType::sample || record.type == RecordType::read;
  record.layout_known =
      !has_event || record.event != nullptr || (is_sample ? same_samples_ : same_trailers_);
}

}  // namespace pevent

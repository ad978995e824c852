// A packed record is a series of LEB128 numbers: its time and its offset as steps from the record
// before, its kind and flags, its task, and what that kind of change holds.
#include "timeline/packed_records.hpp"

#include <algorithm>
#include <memory>
#include <optional>
#include <variant>

namespace ptsb::flow {
namespace {

constexpr std::size_t most_packed_size = 64;

namespace packed_bit {
constexpr std::uint64_t switched = 1, written = 2;  // with neither, it is an ITRACE_START
constexpr std::uint64_t out = 4, previous = 8, next = 16;
constexpr std::uint64_t truncated = 4, partial = 8, overwrite = 16;
// The change names no task but the record's own, so it holds none.
constexpr std::uint64_t own_task = 32;
}  // namespace packed_bit

constexpr std::uint64_t bit_if(bool is_set, std::uint64_t bit) { return is_set ? bit : 0; }

struct NumberWriter {
  std::uint8_t* at;

  void put(std::uint64_t number) {
    for (; number >= 0x80; number >>= 7) *at++ = static_cast<std::uint8_t>(number | 0x80);
    *at++ = static_cast<std::uint8_t>(number);
  }
  void put(model::Task task) {
    put(raw(task.pid));
    put(raw(task.tid));
  }
};

struct NumberReader {
  const std::uint8_t* at;

  std::uint64_t number() {
    std::uint64_t value = *at & 0x7fU;
    for (unsigned shift = 7; *at++ >= 0x80; shift += 7)
      value |= std::uint64_t{*at & 0x7fU} << shift;
    return value;
  }
  model::Task task() { return {static_cast<Pid>(number()), static_cast<Tid>(number())}; }
};

void pack_change(const model::Change& change, model::Task task, NumberWriter& out) {
  namespace bit = packed_bit;
  if (const auto* switched = std::get_if<model::Switched>(&change)) {
    const auto& [is_out, previous, next] = *switched;
    const bool is_own = previous.value_or(task) == task && next.value_or(task) == task;
    out.put(bit::switched | bit_if(is_out, bit::out) | bit_if(previous.has_value(), bit::previous) |
            bit_if(next.has_value(), bit::next) | bit_if(is_own, bit::own_task));
    if (previous && !is_own) out.put(*previous);
    if (next && !is_own) out.put(*next);
  } else if (const auto* written = std::get_if<model::TraceWritten>(&change)) {
    out.put(bit::written | bit_if(written->truncated, bit::truncated) |
            bit_if(written->partial, bit::partial) | bit_if(written->overwrite, bit::overwrite));
    out.put(written->offset);
    out.put(written->size);
  } else {
    const model::Task started = std::get<model::TraceStarted>(change).task;
    out.put(bit_if(started == task, bit::own_task));
    if (started != task) out.put(started);
  }
}

void unpack_change(NumberReader& in, model::Task task, model::Change& change) {
  namespace bit = packed_bit;
  const std::uint64_t bits = in.number();
  const auto has = [bits](std::uint64_t one) { return (bits & one) != 0; };
  const auto named_task = [&] { return has(bit::own_task) ? task : in.task(); };
  if (has(bit::switched)) {
    auto& switched = change.emplace<model::Switched>();
    switched.out = has(bit::out);
    if (has(bit::previous)) switched.previous = named_task();
    if (has(bit::next)) switched.next = named_task();
  } else if (has(bit::written)) {
    change.emplace<model::TraceWritten>() = {in.number(), in.number(), has(bit::truncated),
                                             has(bit::partial), has(bit::overwrite)};
  } else {
    change.emplace<model::TraceStarted>().task = named_task();
  }
}

Time last_time_of(const SidebandRecord& first) {
  return first.packed.count != 0 ? first.packed.last_time : first.time.value_or(Time{});
}

// Records of one time keep the order in which they were given. A branch here would be mispredicted.
constexpr auto comes_after = [](const auto& one, const auto& other) {
  return static_cast<unsigned>(one.tick > other.tick) +
             static_cast<unsigned>(one.tick >= other.tick) +
             static_cast<unsigned>(one.logged > other.logged) >
         1;
};

}  // namespace

[[gnu::flatten]] void RecordPacker::add(const SidebandRecord& record) {
  if (can_pack(record)) return pack(record, sideband_.records.back());
  sideband_.records.push_back(record);
  if (room_.size() < most_packed_size) {
    room_ = *sideband_.blocks.emplace_back(std::make_unique<Sideband::Block>());
  }
}

bool RecordPacker::can_pack(const SidebandRecord& record) const {
  // In a thread's buffer ITRACE_START is rare, and may begin the buffer of another thread.
  const bool is_frequent =
      std::holds_alternative<model::Switched>(record.change) ||
      std::holds_alternative<model::TraceWritten>(record.change) ||
      (std::holds_alternative<model::TraceStarted>(record.change) && sideband_.coverage.per_cpu);
  if (!is_frequent || room_.size() < most_packed_size) return false;
  const SidebandRecord& first = sideband_.records.back();
  const Time before = last_time_of(first), time = record.time.value_or(Time{});
  return before != Time{} && before <= time && time != end_of_time &&
         record.buffer == first.buffer && record.round == first.round &&
         record.logged == first.logged + first.packed.count + 1;
}

void RecordPacker::pack(const SidebandRecord& record, SidebandRecord& first) {
  PackedRecords& packed = first.packed;
  const Time time = record.time.value_or(Time{});
  NumberWriter out{room_.data()};
  out.put(raw(time) - raw(last_time_of(first)));
  out.put(record.offset - (packed.count != 0 ? packed.last_offset : first.offset));
  out.put(record.task);
  pack_change(record.change, record.task, out);

  packed.bytes = {packed.count != 0 ? packed.bytes.data() : room_.data(), out.at};
  packed.last_time = time;
  packed.last_offset = record.offset;
  ++packed.count;
  if (std::holds_alternative<model::Switched>(record.change)) ++packed.switches;
  room_ = room_.subspan(static_cast<std::size_t>(out.at - room_.data()));
}

[[gnu::flatten]] const SidebandRecord* RecordsInOrder::next() {
  const SidebandRecord* whole = next_whole_ < records_.size() ? &records_[next_whole_] : nullptr;
  if (whole != nullptr &&
      (heap_.empty() || comes_after(heap_.front(), Cursor{whole->timing.tick, whole->logged}))) {
    index_ = next_whole_++;
    if (whole->packed.count != 0) {
      NumberReader in{whole->packed.bytes.data()};
      const Tick tick{raw(whole->timing.tick) + in.number()};
      heap_.push_back(
          {tick, whole->logged + 1, static_cast<std::uint32_t>(index_), in.at, whole->offset});
      std::push_heap(heap_.begin(), heap_.end(), comes_after);
    }
    return whole;
  }
  if (heap_.empty()) return nullptr;

  Cursor cursor = heap_.front();
  index_ = cursor.index;
  unpack(cursor);
  if (cursor.at != nullptr) {
    replace_earliest(cursor);
  } else {
    std::pop_heap(heap_.begin(), heap_.end(), comes_after);
    heap_.pop_back();
  }
  return &unpacked_;
}

// Moves the cursor on. After the last record, its `at` is null.
void RecordsInOrder::unpack(Cursor& cursor) {
  const SidebandRecord& first = records_[cursor.index];
  NumberReader in{cursor.at};
  unpacked_.buffer = first.buffer;
  unpacked_.round = first.round;
  unpacked_.time = Time{raw(cursor.tick)};
  unpacked_.timing = {cursor.tick, cursor.tick, cursor.tick};
  unpacked_.logged = cursor.logged++;
  unpacked_.offset = cursor.offset += in.number();
  unpacked_.task = in.task();
  unpack_change(in, unpacked_.task, unpacked_.change);
  const bool is_last = unpacked_.logged == first.logged + first.packed.count;
  if (!is_last) cursor.tick = Tick{raw(cursor.tick) + in.number()};
  cursor.at = is_last ? nullptr : in.at;
}

// Takes half the time of popping and pushing, and none if one buffer has several records in a row.
void RecordsInOrder::replace_earliest(const Cursor& cursor) {
  std::size_t hole = 0;
  for (std::size_t child = 1; child < heap_.size(); hole = child, child = 2 * child + 1) {
    const std::size_t sibling = std::min(child + 1, heap_.size() - 1);
    child += static_cast<std::size_t>(comes_after(heap_[child], heap_[sibling]));
    if (!comes_after(cursor, heap_[child])) break;
    heap_[hole] = heap_[child];
  }
  heap_[hole] = cursor;
}

}  // namespace ptsb::flow

#include "file/inventory.hpp"

#include "pevent/sideband_records.hpp"
#include "record/wire.hpp"

namespace pevent {
namespace {

class InventoryBuilder {
 public:
  explicit InventoryBuilder(const Reader& reader) : events_(reader.events()) {
    result.samples.resize(events_.size());
    for (const BuildId& entry : reader.features().build_ids)
      build_ids_.emplace(entry.filename, as_text(entry.id));
  }

  void take(const Record& record) {
    ++result.counts[record.type];
    const auto id = sample_id(record);
    if (!id) return result.unreadable.add(id.error());
    if (is_set(id->time)) {
      const auto span = result.time.value_or(Features::TimeSpan{id->time, id->time});
      result.time = {std::min(span.first, id->time), std::max(span.last, id->time)};
    }
    if (record.type == RecordType::sample && record.event != nullptr) {
      ++result.samples[static_cast<std::size_t>(record.event - events_.data())];
    }
    on<Lost>(record, [&](const Lost& lost) { result.losses.records += lost.lost; });
    on<LostSamples>(record, [&](const LostSamples& lost) { result.losses.samples += lost.lost; });
    on<Aux>(record, [&](const Aux& aux) {
      if (aux.truncated()) ++result.losses.truncated_trace;
      if ((aux.flags & aux_flag::partial) != 0) ++result.losses.partial_trace;
    });
    on<Auxtrace>(record, [&](const Auxtrace& chunk) {
      auto& buffer = result.buffers.try_emplace(chunk.idx, Inventory::Buffer{chunk.cpu, chunk.tid})
                         .first->second;
      ++buffer.chunks;
      buffer.bytes += chunk.payload.size();
    });
    on<Mmap>(record, [&](const Mmap& map) { add_code(map.filename, map.misc, {}); });
    on<Mmap2>(record,
              [&](const Mmap2& map) { add_code(map.filename, map.misc, as_text(map.build_id)); });
  }

  Inventory result;

 private:
  template <class Body>
  void on(const Record& record, auto use) {
    if (record.type != Body::type) return;
    const auto body = parse<Body>(record);
    body ? use(*body) : result.unreadable.add(body.error());
  }

  void add_code(std::string_view name, std::uint16_t misc, std::string_view build_id) {
    constexpr std::string_view kernel = "[kernel.kallsyms]";
    if ((misc & misc_bit::mmap_data) != 0) return;
    if (name.starts_with(kernel)) name = kernel;
    if (const auto listed = build_ids_.find(name); build_id.empty() && listed != build_ids_.end())
      build_id = listed->second;
    result.code.insert({std::string(name), (misc & misc_bit::cpumode_mask) == misc_bit::kernel,
                        std::string(build_id)});
  }

  const std::vector<Event>& events_;
  std::map<std::string_view, std::string_view> build_ids_;
};

}  // namespace

Inventory take_inventory(const Reader& reader) {
  InventoryBuilder builder(reader);
  for (const Record& record : reader.records(Order::file, Views::fleeting_without_trace).value())
    builder.take(record);
  return std::move(builder.result);
}

}  // namespace pevent

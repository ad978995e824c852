// pevent.h gives pointers into a record rather than values. So the visitors here use each record's
// describe() only to find the offsets of its fields.
#include "pevent.h"

#include <array>
#include <optional>

#include "pevent/time.hpp"
#include "record/describe_kernel.hpp"
#include "record/frame.hpp"

namespace pevent {
namespace {

using Sampled = decltype(pev_event::sample);

// Each body is fields of fixed size, and then perhaps a name.
struct BodyShape {
  u32 fixed = 0;
  bool named = false, known = false;

  constexpr void operator()(const char* /*name*/, const auto& field) { fixed += u32{sizeof field}; }
  constexpr void hex(const char* name, const auto& field) { (*this)(name, field); }
  constexpr void text(const char* /*name*/, std::string_view /*text*/) { named = true; }
  // MMAP2's describe() needs these for its build id, which overlays fields of the same size.
  static u64 count(const char* /*name*/, u8 /*stored*/, u64 actual) { return actual; }
  static void require(bool /*holds*/, const char* /*name*/, const char* /*otherwise*/) {}
  static void reserved(u64 /*size*/) {}
  static void bytes(const char* /*name*/, Bytes /*value*/, u64 /*size*/) {}
};

constexpr auto shapes_of(auto... bodies) {
  std::array<BodyShape, raw(RecordType::switch_cpu_wide) + 1> shapes{};
  ((describe(shapes[raw(bodies.type)], bodies), shapes[raw(bodies.type)].known = true), ...);
  return shapes;
}

// Null for a type that pevent.h has no struct for.
const BodyShape* shape_of(RecordType type) {
  static constexpr auto shapes =
      shapes_of(Mmap{}, Lost{}, Comm{}, Exit{}, Throttle{}, Unthrottle{}, Fork{}, Mmap2{}, Aux{},
                ItraceStart{}, LostSamples{}, Switch{}, SwitchCpuWide{});
  return raw(type) < shapes.size() && shapes[raw(type)].known ? &shapes[raw(type)] : nullptr;
}

// Calls use(pointer, offset) for each field of a trailer, with its member of pev_event::sample.
template <class Use>
struct TrailerWalk {
  const Layout layout;
  Sampled& sampled;
  Use use;
  SampleId id{};
  std::size_t offset = 0;

  template <class T>
  void operator()(const char* /*name*/, const T& field) {
    use(member(field), offset);
    offset += sizeof field;
  }
  void reserved(std::size_t size) { offset += size; }

  auto& member(const Pid& /*field*/) { return sampled.pid; }
  auto& member(const Tid& /*field*/) { return sampled.tid; }
  auto& member(const Time& /*field*/) { return sampled.time; }
  auto& member(const Cpu& /*field*/) { return sampled.cpu; }
  auto& member(const u64& field) {
    return &field == &id.id          ? sampled.id
           : &field == &id.stream_id ? sampled.stream_id
                                     : sampled.identifier;
  }
};

template <class Use>
void walk_trailer(u64 sample_type, Sampled& sampled, Use use) {
  TrailerWalk<Use> walk{{sample_type}, sampled, use};
  describe(walk, walk.id);
}

TimeConv conversion_of(const pev_config* config) {
  return {config->time_shift, config->time_mult, config->time_zero};
}

bool can_convert(const pev_config* config) {
  return pev_config_has(config, time_zero) && conversion_of(config).usable();
}

u64 tsc_of(u64 time, const pev_config* config) {
  return time == 0 ? 0 : raw(conversion_of(config).to_tsc(Time{time}));
}

// `identifier` may be null, and need not be aligned.
std::optional<u64> sample_type_of(const pev_config* config, const void* identifier) {
  if (!pev_config_has(config, sample_type)) return {};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): the size of the pointer is what is meant
  const bool has_table = pev_config_has(config, sample_config);
  const pev_sample_config* table = has_table ? config->sample_config : nullptr;
  if (table == nullptr || identifier == nullptr) return config->sample_type;
  const auto wanted = load<u64>(static_cast<const u8*>(identifier), host_order);
  for (const pev_sample_type& listed : std::span(&table->stypes[0], table->nstypes)) {
    if (listed.identifier != wanted) continue;
    if ((listed.sample_type & sample_bit::identifier) == 0) return {};
    return listed.sample_type;
  }
  return config->sample_type;
}

int read_event(pev_event& event, Bytes buffer, const pev_config* config) {
  if (buffer.size() < header_size) return -pte_eos;
  const auto header = std::bit_cast<perf_event_header>(load<u64>(buffer.data(), host_order));
  if (header.size < header_size) return -pte_nosync;
  if (header.type == 0 || header.size > buffer.size()) return -pte_eos;
  const Bytes record = buffer.first(header.size);
  // A record's address depends on the size of the one before, so the processor cannot prefetch by
  // itself.
  __builtin_prefetch(&buffer[std::min<std::size_t>(1024, buffer.size() - 1)]);
  const RecordType type{header.type};
  event = {header.type, header.misc};
  const BodyShape* shape = shape_of(type);
  if (shape == nullptr) return header.size;

  std::size_t body_end = header_size + shape->fixed;
  if (shape->named) {
    const std::size_t terminator = as_text(record).find('\0', body_end);
    if (terminator == std::string_view::npos) return -pte_bad_packet;
    body_end = padded(terminator + 1);
  }
  // An identifier is the last word of a trailer, so a record that ends with its body has none.
  const bool has_trailer = body_end + sizeof(u64) <= record.size();
  const auto sample_type = sample_type_of(config, has_trailer ? record.last(8).data() : nullptr);
  if (!sample_type) return -pte_bad_config;
  const bool timed = (*sample_type & sample_bit::time) != 0;
  if (timed && !can_convert(config)) return -pte_bad_config;
  if (body_end + trailer_size(*sample_type) != record.size()) return -pte_nosync;

  // The union's members are all pointers to the body.
  if (shape->fixed != 0)
    event.record.mmap = reinterpret_cast<const pev_record_mmap*>(&record[header_size]);
  walk_trailer(*sample_type, event.sample, [&]<class T>(const T*& member, std::size_t offset) {
    member = reinterpret_cast<const T*>(&record[body_end + offset]);
  });
  if (timed) {
    event.sample.tsc =
        tsc_of(load<u64>(reinterpret_cast<const u8*>(event.sample.time), host_order), config);
  }
  return header.size;
}

// False unless the event has exactly the fields of the sample type.
bool fill_trailer(u8* trailer, Sampled sampled, u64 sample_type) {
  bool matches = true;
  walk_trailer(sample_type, sampled, [&](auto*& member, std::size_t offset) {
    if (member != nullptr)
      std::memcpy(trailer + offset, static_cast<const void*>(member), sizeof *member);
    matches = matches && member != nullptr;
    member = nullptr;
  });
  walk_trailer(sample_bit::trailer, sampled, [&](auto* member, std::size_t /*offset*/) {
    matches = matches && member == nullptr;
  });
  return matches;
}

int write_event(const pev_event& event, std::span<u8> buffer, const pev_config* config) {
  const RecordType type{event.type};
  const BodyShape* shape = shape_of(type);
  if (shape == nullptr) return -pte_bad_opc;
  const auto sample_type = sample_type_of(config, event.sample.identifier);
  if (!sample_type) return -pte_bad_config;
  const auto* body = reinterpret_cast<const char*>(event.record.mmap);
  if (shape->fixed != 0 && body == nullptr) return -pte_internal;

  const std::size_t used =
      shape->fixed + (shape->named ? strnlen(body + shape->fixed, max_record_size) + 1 : 0);
  const std::size_t body_end = header_size + padded(used);
  const std::size_t size = body_end + trailer_size(*sample_type);
  u8 trailer[6 * sizeof(u64)] = {};
  if (size > max_record_size || !fill_trailer(trailer, event.sample, *sample_type))
    return -pte_bad_packet;
  if (size > buffer.size()) return -pte_eos;

  // The event may point into this very buffer.
  u8* out = buffer.data();
  if (used != 0) std::memmove(out + header_size, body, used);
  std::memset(out + header_size + used, 0, padded(used) - used);
  std::memcpy(out + body_end, trailer, size - body_end);
  store_header(out, type, event.misc, size, host_order);
  return static_cast<int>(size);
}

}  // namespace
}  // namespace pevent

int pev_time_to_tsc(uint64_t* tsc, uint64_t time, const pev_config* config) {
  if (tsc == nullptr || config == nullptr) return -pte_internal;
  if (!pevent::can_convert(config)) return -pte_bad_config;
  *tsc = pevent::tsc_of(time, config);
  return 0;
}

int pev_time_from_tsc(uint64_t* time, uint64_t tsc, const pev_config* config) {
  if (time == nullptr || config == nullptr) return -pte_internal;
  if (!pevent::can_convert(config)) return -pte_bad_config;
  *time = raw(pevent::conversion_of(config).to_time(pevent::Tsc{tsc}));
  return 0;
}

// Flattening reduces the trailer's describe() to a few bit tests.
int pev_read(pev_event* event, const uint8_t* begin, const uint8_t* end, const pev_config* config) {
  if (event == nullptr || begin == nullptr || end < begin || config == nullptr)
    return -pte_internal;
  return pevent::read_event(*event, {begin, end}, config);
}

int pev_write(const pev_event* event, uint8_t* begin, uint8_t* end, const pev_config* config) {
  if (event == nullptr || begin == nullptr || end < begin || config == nullptr)
    return -pte_internal;
  return pevent::write_event(*event, {begin, end}, config);
}

#include "file/feature_codec.hpp"

#include <algorithm>

#include "file/bpf_programs.hpp"
#include "record/decoder.hpp"
#include "record/describe_user.hpp"
#include "record/encoder.hpp"
#include "record/frame.hpp"

namespace pevent {

// In a feature, a string has its padded length in front.
void describe(auto& v, std::string_view& r) {
  v.chars("string", r, v.count("string", u32{}, padded(r.size() + 1, name_unit)));
}

template <class T>
void describe(auto& v, std::vector<T>& r) {
  v.list("list", r, v.count("list", u32{}, r.size()));
}

template <class V, class T>
void describe(V& v, std::optional<T>& r) {
  if constexpr (V::reading) r = std::optional(T{});
  v("value", *r);
}

void describe(auto& v, Bytes& r) { v.bytes("data", r, v.rest(1, r.size())); }

void describe(auto& v, Features::CpuCount& r) {
  v("available", r.available);
  v("online", r.online);
}

void describe(auto& v, Features::Pmu& r) {
  v("type", r.type);
  v("name", r.name);
}

void describe(auto& v, Features::Group& r) {
  v("name", r.name);
  v("leader", r.leader);
  v("members", r.members);
}

void describe(auto& v, Features::NumaNode& r) {
  v("node", r.node);
  v("total", r.total_kb);
  v("free", r.free_kb);
  v("cpus", r.cpus);
}

void describe(auto& v, Features::Setting& r) {
  v("name", r.name);
  v("value", r.value);
}

void describe(auto& v, Features::PmuCaps& r) {
  v("caps", r.caps);
  v("pmu", r.pmu);
}

void describe(auto& v, Features::TimeSpan& r) {
  v("first", r.first);
  v("last", r.last);
}

void describe(auto& v, Features::Compression& r) {
  v("version", r.version);
  v("type", r.type);
  v("level", r.level);
  v("ratio", r.ratio);
  v("mmap_len", r.mmap_len);
}

void describe(auto& v, Features::ClockData& r) {
  v("version", r.version);
  v("clockid", r.clockid);
  v("wall_clock_ns", r.wall_clock_ns);
  v("clockid_time_ns", r.clockid_time_ns);
}

template <class V>
void describe(V& v, std::vector<Features::BpfProgram>& r) {
  if constexpr (V::reading) {
    read_bpf_programs(v, r);
  } else {
    write_bpf_programs(v, r);
  }
}

namespace {

// simpleperf's pairs of terminated strings, with no count.
struct MetaInfo {
  std::vector<Features::Setting>& settings;
};

template <class V>
void describe(V& v, MetaInfo& r) {
  for (std::size_t i = 0; v.more(1, i < r.settings.size()); ++i) {
    if constexpr (V::reading) r.settings.emplace_back();
    v.text("name", r.settings[i].name, 1);
    v.text("value", r.settings[i].value, 1);
  }
}

bool absent(const MetaInfo& member) { return member.settings.empty(); }
template <class T>
bool absent(const std::optional<T>& member) {
  return !member;
}
bool absent(const auto& member) { return member.empty(); }

void for_each_feature(Features& r, auto use) {
  MetaInfo meta_info{r.simpleperf_meta_info};
  use(Feature::tracing_data, r.tracing_data);
  use(Feature::hostname, r.hostname);
  use(Feature::os_release, r.os_release);
  use(Feature::version, r.version);
  use(Feature::arch, r.arch);
  use(Feature::nr_cpus, r.nr_cpus);
  use(Feature::cpu_description, r.cpu_description);
  use(Feature::cpuid, r.cpuid);
  use(Feature::total_memory, r.total_memory_kb);
  use(Feature::command_line, r.command_line);
  use(Feature::numa_topology, r.numa_nodes);
  use(Feature::pmu_mappings, r.pmu_mappings);
  use(Feature::group_desc, r.groups);
  use(Feature::sample_time, r.sample_time);
  use(Feature::clockid, r.clock_resolution_ns);
  use(Feature::dir_format, r.dir_format);
  use(Feature::bpf_prog_info, r.bpf_programs);
  use(Feature::compressed, r.compression);
  use(Feature::cpu_pmu_caps, r.cpu_pmu_caps);
  use(Feature::clock_data, r.clock_data);
  use(Feature::hybrid_topology, r.hybrid_cpus);
  use(Feature::pmu_caps, r.pmu_caps);
  use(Feature::simpleperf_meta_info, meta_info);
}

Error section_error(const Section& section, ErrorCode code, const std::string& cause) {
  return {code, "", section.offset,
          "the " + std::string(name(section.feature)) + " section is damaged: " + cause};
}

// An entry is laid out as a record, usually of type 0. Gives its size, or 0 if none starts here.
std::size_t read_build_id(Bytes bytes, u64 offset, ByteOrder order, BuildId& id) {
  constexpr std::size_t before_name = 36;
  Record entry{.layout = {.order = order}};
  if (frame_at(bytes, offset, order, entry) != Framing::whole) return 0;
  if (raw(entry.type) != 0 && entry.type != BuildId::type) return 0;
  entry.type = BuildId::type;
  if (!parse(entry, id)) return 0;
  // Zero padding can pass for the start of an entry. Such a false entry has no cpumode, and a size
  // that does not fit its name.
  const bool fits_name = !id.filename.empty() && entry.size() % 4 == 0 &&
                         entry.size() <= before_name + padded(id.filename.size() + 1, name_unit);
  return fits_name || (entry.misc & misc_bit::cpumode_mask) != 0 ? entry.size() : 0;
}

// Some writers leave zeros between the entries or after them.
Result<void> decode_build_ids(const Section& section, ByteOrder order, std::vector<BuildId>& ids) {
  for (u64 offset = 0; offset < section.bytes.size();) {
    BuildId id;
    if (const std::size_t size = read_build_id(section.bytes, offset, order, id); size != 0) {
      ids.push_back(id);
      offset += size;
    } else if (section.bytes[offset] == 0) {
      ++offset;
    } else {
      return section_error({section.feature, {}, section.offset + offset}, ErrorCode::malformed,
                           "an entry cannot be read");
    }
  }
  return {};
}

void describe_named_event(auto& v, Event& event, u64 attr_size, std::string_view& name) {
  const std::size_t start = v.position();
  v("attr", event.attr);
  v.reserved(attr_size - std::min<u64>(attr_size, v.position() - start));
  const u64 ids = v.count("ids", u32{}, event.ids.size());
  v("name", name);
  v.list("ids", event.ids, ids);
}

template <class V>
void describe_event_desc(V& v, std::vector<Event>& events) {
  u32 largest = 0;
  for (const Event& event : events) largest = std::max(largest, stored_size(event.attr));
  const u64 count = v.count("events", u32{}, events.size());
  const u64 attr_size = v.count("attribute size", u32{}, largest);
  v.list("events", events, count, [&](Event& event) {
    std::string_view name = event.name.c_str();
    describe_named_event(v, event, attr_size, name);
    if constexpr (V::reading) event.name = name;
  });
}

}  // namespace

Result<void> decode_feature(const Section& section, ByteOrder order, Features& features) {
  if (section.feature == Feature::build_id)
    return decode_build_ids(section, order, features.build_ids);
  // perf leaves a section empty when it has nothing to say.
  if (section.bytes.empty()) return {};
  const Layout layout{.order = order};
  Decoder in(section.bytes, layout);
  for_each_feature(features, [&](Feature feature, auto& member) {
    if (feature == section.feature) in("value", member);
  });
  // Even an empty name has a length, for its terminator.
  const bool is_name = section.feature >= Feature::hostname && section.feature <= Feature::arch;
  if (is_name && section.bytes.size() > sizeof(u64) &&
      std::ranges::all_of(section.bytes, [](u8 byte) { return byte == 0; })) {
    return section_error(section, ErrorCode::malformed, "it holds only zeros");
  }
  if (!in.ok()) return section_error(section, in.code(), in.cause());
  return {};
}

Result<void> encode_features(const Features& features, ByteOrder order, EncodedSections& sections) {
  const Layout layout{.order = order};
  std::string cause;
  const auto emptied = [&](Feature feature) -> std::vector<u8>& {
    sections[feature].clear();
    return sections[feature];
  };
  for_each_feature(const_cast<Features&>(features), [&](Feature feature, auto& member) {
    if (absent(member)) return;
    Encoder out(emptied(feature), layout);
    out("value", member);
    if (!out.ok()) cause = out.cause();
  });
  if (!cause.empty()) return Error{ErrorCode::invalid, "", {}, "cannot write a feature: " + cause};
  if (features.build_ids.empty()) return {};
  std::vector<u8>& entries = emptied(Feature::build_id);
  for (const BuildId& id : features.build_ids) {
    if (auto appended = append(entries, id, {}, layout); !appended) return appended;
  }
  return {};
}

Result<std::vector<Event>> decode_event_desc(const Section& section, ByteOrder order) {
  const Layout layout{.order = order};
  Decoder in(section.bytes, layout);
  std::vector<Event> events;
  if (!section.bytes.empty()) describe_event_desc(in, events);
  if (!in.ok()) return section_error(section, in.code(), in.cause());
  return events;
}

std::vector<u8> encode_event_desc(const std::vector<Event>& events, ByteOrder order) {
  std::vector<u8> bytes;
  Encoder out(bytes, {.order = order});
  describe_event_desc(out, const_cast<std::vector<Event>&>(events));
  return bytes;
}

std::string_view name(Feature feature) {
  constexpr std::string_view perf[] = {
      "UNKNOWN",         "TRACING_DATA", "BUILD_ID",     "HOSTNAME",     "OSRELEASE",
      "VERSION",         "ARCH",         "NRCPUS",       "CPUDESC",      "CPUID",
      "TOTAL_MEM",       "CMDLINE",      "EVENT_DESC",   "CPU_TOPOLOGY", "NUMA_TOPOLOGY",
      "BRANCH_STACK",    "PMU_MAPPINGS", "GROUP_DESC",   "AUXTRACE",     "STAT",
      "CACHE",           "SAMPLE_TIME",  "MEM_TOPOLOGY", "CLOCKID",      "DIR_FORMAT",
      "BPF_PROG_INFO",   "BPF_BTF",      "COMPRESSED",   "CPU_PMU_CAPS", "CLOCK_DATA",
      "HYBRID_TOPOLOGY", "PMU_CAPS"};
  constexpr std::string_view android[] = {"FILE", "META_INFO", "DEBUG_UNWIND", "DEBUG_UNWIND_FILE",
                                          "FILE2"};
  const u32 index = raw(feature) - raw(Feature::simpleperf_file);
  if (index < std::size(android)) return android[index];
  return perf[raw(feature) < std::size(perf) ? raw(feature) : 0];
}

}  // namespace pevent

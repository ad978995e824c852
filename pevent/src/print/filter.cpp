#include "print/filter.hpp"

#include <algorithm>
#include <charconv>

#include "record/catalog.hpp"
#include "support/escape.hpp"

namespace pevent {
namespace {

constexpr std::string_view sample_bit_names[] = {"IP",
                                                 "TID",
                                                 "TIME",
                                                 "ADDR",
                                                 "READ",
                                                 "CALLCHAIN",
                                                 "ID",
                                                 "CPU",
                                                 "PERIOD",
                                                 "STREAM_ID",
                                                 "RAW",
                                                 "BRANCH_STACK",
                                                 "REGS_USER",
                                                 "STACK_USER",
                                                 "WEIGHT",
                                                 "DATA_SRC",
                                                 "IDENTIFIER",
                                                 "TRANSACTION",
                                                 "REGS_INTR",
                                                 "PHYS_ADDR",
                                                 "AUX",
                                                 "CGROUP",
                                                 "DATA_PAGE_SIZE",
                                                 "CODE_PAGE_SIZE",
                                                 "WEIGHT_STRUCT"};

// What the body says comes first: the trailer of a record that perf made up is all zeros.
SampleId subject_of(const Record& record) {
  const auto sampled = sample_id(record);
  SampleId id = sampled ? *sampled : SampleId{};
  if (record.type == RecordType::sample) return id;
  const auto take_body = [&](auto body) {
    if (!parse(record, body)) return;
    if constexpr (requires { id.pid = body.pid; }) id.pid = body.pid;
    if constexpr (requires { id.tid = body.tid; }) id.tid = body.tid;
    if constexpr (requires { id.cpu = body.cpu; }) id.cpu = body.cpu;
    if constexpr (requires { id.time = body.time; }) {
      if (!id.has(sample_bit::time)) id.time = body.time;
    }
  };
  with_body(record, take_body, [] {});
  return id;
}

template <class T>
bool allows(const std::vector<T>& list, T value) {
  return list.empty() || std::find(list.begin(), list.end(), value) != list.end();
}

std::string bare_upper_case(std::string_view text, std::string_view prefix) {
  std::string upper(text);
  for (char& letter : upper) {
    if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
  }
  return upper.substr(upper.starts_with(prefix) ? prefix.size() : 0);
}

template <class T>
std::optional<T> number_in(std::string_view text) {
  const bool hex = text.starts_with("0X");
  T number{};
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data() + (hex ? 2 : 0), end, number, hex ? 16 : 10);
  if (result.ec != std::errc{} || result.ptr != end) return {};
  return number;
}

}  // namespace

bool RecordFilter::selects(const Record& record) const {
  if (!allows(types, record.type)) return false;
  if (pids.empty() && tids.empty() && cpus.empty() && !from && !to) return true;
  const SampleId id = subject_of(record);
  const bool in_time =
      (!from && !to) || (id.time != Time{} && id.time >= from && (!to || id.time <= to));
  return in_time && allows(pids, id.pid) && allows(tids, id.tid) && allows(cpus, id.cpu);
}

std::optional<RecordType> record_type_named(std::string_view text) {
  const std::string wanted = bare_upper_case(text, "PERF_RECORD_");
  if (const auto number = number_in<u32>(wanted)) return RecordType{*number};
#define PEVENT_TYPE(Body, name) Body::type,
  for (const RecordType type : {PEVENT_RECORDS(PEVENT_TYPE)}) {
    if (name(type) == bare_upper_case(wanted, "HEADER_")) return type;
  }
#undef PEVENT_TYPE
  return {};
}

std::optional<u64> sample_type_named(std::string_view text) {
  const std::size_t separator = text.find_first_of(",|");
  const std::string first = bare_upper_case(text.substr(0, separator), "PERF_SAMPLE_");
  std::optional<u64> bits = number_in<u64>(first);
  for (std::size_t bit = 0; bit < std::size(sample_bit_names); ++bit) {
    if (sample_bit_names[bit] == first) bits = u64{1} << bit;
  }
  if (!bits || separator == std::string_view::npos) return bits;
  const auto rest = sample_type_named(text.substr(separator + 1));
  if (!rest) return {};
  return *bits | *rest;
}

std::string sample_type_names(u64 sample_type) {
  std::string names;
  for (std::size_t bit = 0; bit < 64; ++bit) {
    if ((sample_type >> bit & 1) == 0) continue;
    if (!names.empty()) names += '|';
    names += bit < std::size(sample_bit_names) ? std::string(sample_bit_names[bit])
                                               : support::hex(u64{1} << bit);
  }
  return names;
}

}  // namespace pevent

#include "record/names.hpp"

#include <algorithm>
#include <charconv>

#include "record/catalog.hpp"
#include "support/escape.hpp"

namespace pevent {
namespace {

// clang-format off
constexpr std::string_view sample_bit_names[] = {
    "IP", "TID", "TIME", "ADDR", "READ", "CALLCHAIN", "ID", "CPU", "PERIOD", "STREAM_ID", "RAW",
    "BRANCH_STACK", "REGS_USER", "STACK_USER", "WEIGHT", "DATA_SRC", "IDENTIFIER", "TRANSACTION",
    "REGS_INTR", "PHYS_ADDR", "AUX", "CGROUP", "DATA_PAGE_SIZE", "CODE_PAGE_SIZE", "WEIGHT_STRUCT"};
// clang-format on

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

std::optional<u64> sample_bits_named(std::string_view word) {
  const std::string wanted = bare_upper_case(word, "PERF_SAMPLE_");
  for (std::size_t bit = 0; bit < std::size(sample_bit_names); ++bit) {
    if (sample_bit_names[bit] == wanted) return u64{1} << bit;
  }
  return number_in<u64>(wanted);
}

}  // namespace

bool is_known(RecordType type) {
  switch (type) {
#define PEVENT_CASE(Body, name) case Body::type:
    PEVENT_RECORDS(PEVENT_CASE)
#undef PEVENT_CASE
    return true;
  }
  return false;
}

std::string_view name(RecordType type) {
  switch (type) {
#define PEVENT_CASE(Body, name) \
  case Body::type:              \
    return name;
    PEVENT_RECORDS(PEVENT_CASE)
#undef PEVENT_CASE
  }
  return "UNKNOWN";
}

std::string_view name(TraceKind kind) {
  constexpr std::string_view names[] = {"unknown",       "Intel PT",       "Intel BTS",
                                        "Arm CoreSight", "Arm SPE",        "s390 CPUM-SF",
                                        "HiSilicon PTT", "PowerPC VPA DTL"};
  return names[raw(kind) < std::size(names) ? raw(kind) : 0];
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
  u64 sample_type = 0;
  for (std::size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    end = std::min(text.find_first_of(",|", start), text.size());
    const auto bits = sample_bits_named(text.substr(start, end - start));
    if (!bits) return {};
    sample_type |= *bits;
  }
  return sample_type;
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

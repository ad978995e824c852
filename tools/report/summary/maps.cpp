#include "report/summary/maps.hpp"

#include <fmt/core.h>

#include <array>

#include "report/json_parts.hpp"
#include "report/summary/summary.hpp"
#include "report/text.hpp"

namespace ptsb::report {
namespace {

struct ChangeWords {
  const char* name;
  const char* record;
};

ChangeWords words_for(AddressChange::Kind kind) {
  static constexpr std::array<ChangeWords, 4> words{{{"mapped", "MMAP"},
                                                     {"inherited", "FORK"},
                                                     {"dropped_by_exec", "COMM"},
                                                     {"unmapped", "unmap"}}};
  return words.at(raw(kind));
}

std::string range_text(const MappedRange& range) {
  return fmt::format("{:x}-{:x} {:08x} {}", raw(range.begin), raw(range.end), range.offset,
                     escape(range.name));
}

Json& add_range(Json& json, const MappedRange& range) {
  json.member("begin", range.begin).member("end", range.end).key("offset").hex(range.offset);
  return json.member("file", range.name);
}

std::string mapping_text(const MappedRange& range) {
  return fmt::format("  {}  (at {}, record {:#x})\n", range_text(range), seconds(range.time),
                     range.record_offset);
}

std::string mapping_json(const MappedRange& range) {
  std::string text;
  Json json(text);
  add_range(json.begin_object().member("pid", range.pid), range).member("time", range.time);
  json.member("record_offset", range.record_offset).end_object().end_line();
  return text;
}

std::string change_text(const AddressChange& change) {
  const ChangeWords words = words_for(change.kind);
  return fmt::format("  {} {:<15} {}  ({} record {:#x})\n", seconds(change.time), words.name,
                     range_text(change.range), words.record, change.record_offset);
}

std::string change_json(Pid pid, const AddressChange& change) {
  const ChangeWords words = words_for(change.kind);
  std::string text;
  Json json(text);
  json.begin_object().member("pid", pid).member("time", change.time).member("change", words.name);
  add_range(json, change.range).member("record", words.record);
  json.member("record_offset", change.record_offset).end_object().end_line();
  return text;
}

}  // namespace

std::string mappings_summary(const Recording& recording) {
  std::string damage = damage_summary(recording);
  if (!sideband_quality(recording).lost_records) return damage;
  constexpr GapCause cause = GapCause::sideband_lost;
  return fmt::format("{}ptsb: {}: {}\n  {}\n", damage, name(cause), meaning(cause), remedy(cause));
}

std::map<Pid, std::string> process_headings(const Recording& recording) {
  std::map<Pid, std::string> headings{{no_pid, "Kernel\n"}};
  for (const Thread& thread : recording.threads()) {
    if (thread.pid == no_pid) continue;
    std::string& heading = headings[thread.pid];
    if (!heading.empty() && raw(thread.tid) != raw(thread.pid)) continue;
    heading = fmt::format("Process {} ({})\n", raw(thread.pid), comm_of(thread));
  }
  return headings;
}

std::string mapping_lines(const Recording& recording, Pid pid, std::optional<Time> time,
                          bool json) {
  std::string lines;
  for (MappedRange range : recording.mappings(pid, time)) {
    range.pid = pid;
    lines += json ? mapping_json(range) : mapping_text(range);
  }
  return lines;
}

std::string history_lines(const Recording& recording, Pid pid, Address address,
                          std::optional<Time> time, bool json) {
  std::string lines;
  for (const AddressChange& change : recording.history(pid, address)) {
    if (time && change.time > *time) break;
    lines += json ? change_json(pid, change) : change_text(change);
  }
  return lines;
}

}  // namespace ptsb::report

#include "report/profile/rows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "report/profile/table.hpp"
#include "report/text.hpp"
#include "support/location.hpp"

namespace ptsb::report {
namespace {

// Times rank rows well only if the clock has made many steps.
bool ranks_by_time(const Profile& profile) {
  constexpr std::uint64_t enough_steps = 1000;
  return profile.clock.resolution != 0 &&
         profile.all.time / profile.clock.resolution >= enough_steps;
}

std::optional<double> instructions_per_cycle(const Cost& cost, const TraceClock& clock) {
  constexpr std::uint64_t enough_steps = 20;
  if (cost.cycles == 0 || cost.time / enough_steps < clock.resolution) return {};
  return static_cast<double>(cost.instructions) / static_cast<double>(cost.cycles);
}

std::uint64_t unended_calls(const ProfileRow& row) { return row.calls - row.durations.count(); }

std::string unless_zero(std::uint64_t count) { return count != 0 ? grouped(count) : ""; }

}  // namespace

std::string row_label(const ProfileRow& row, ProfileOptions::By by) {
  using enum ProfileOptions::By;
  using pevent::support::base_name;
  if (by == thread) return fmt::format("{} {}", number(row.thread.tid), comm_of(row.thread));
  if (by == file) return escape(row.file);
  if (by == binary) return row.binary.empty() ? "[unknown]" : escape(row.binary);
  if (by == line && row.file != row.binary)
    return fmt::format("{}:{} in {}", escape(row.file), row.line, escape(row.function));
  return escape(row.function) +
         (row.binary.empty() ? "" : " (" + escape(base_name(row.binary)) + ')') +
         (row.inlined_calls != 0 ? " [inlined]" : "");
}

std::uint64_t row_weight(const ProfileRow& row, ProfileLayout::Order order) {
  using enum ProfileLayout::Order;
  switch (order) {
    case time:
      return row.self.time;
    case total:
      return row.total.duration();
    case off_cpu:
      return row.self.off_cpu_time;
    case calls:
      return row.calls + row.unsure_calls;
    case max:
      return row.durations.percentile(100).value_or(0);
    default:
      return row.self.instructions;
  }
}

std::vector<const ProfileRow*> rows_in_order(const Profile& profile,
                                             std::span<const ProfileRow> rows,
                                             const ProfileLayout& layout) {
  using enum ProfileLayout::Order;
  ProfileLayout::Order order = layout.order;
  if (order == automatic) order = ranks_by_time(profile) ? time : instructions;
  std::vector<const ProfileRow*> sorted;
  for (const ProfileRow& row : rows) sorted.push_back(&row);
  std::ranges::stable_sort(sorted, std::greater(), [&](const ProfileRow* row) {
    return std::pair(row_weight(*row, order), order == total ? row->total.instructions : 0);
  });
  sorted.resize(std::min(sorted.size(), layout.most_rows));
  return sorted;
}

std::string profile_heading(const Profile& profile) {
  const ClockText clock(profile.clock);
  const Cost& all = profile.all;
  std::string text = counted(all.instructions, "instruction");
  if (clock.step() != 0) {
    text += " in " + clock.of(all.time);
    const auto add = [&](std::uint64_t time, const char* where) {
      if (time != 0) text += fmt::format("; {} {}", clock.of(time), where);
    };
    add(all.kernel_time,
        profile.clock.tells_off_cpu ? "in the kernel, untraced" : "in the kernel or off the CPU");
    add(all.off_cpu_time, "off the CPU");
    add(profile.time_in_gaps, "in gaps, which no row holds");
  }
  text += ".\n" + clock.description();
  if (std::ranges::any_of(profile.rows, &ProfileRow::inlined_calls))
    text +=
        "In a row marked [inlined], each stretch of inlined code is a call, so one may count as "
        "several.\n";
  return text;
}

std::string rows_text(const Profile& profile, std::span<const ProfileRow* const> rows,
                      ProfileOptions::By by, bool has_self) {
  static constexpr std::array subjects{"FUNCTION", "LINE", "FILE", "BINARY", "THREAD"};
  const ClockText clock(profile.clock);
  Table table({"SELF", "TOTAL", profile.clock.tells_off_cpu ? "+KERNEL" : "+UNTRACED", "+OFF CPU",
               "CALLS", "UNSURE", "NO END", "P50", "P99", "MAX", "SELF INSNS", "TOTAL INSNS",
               "UNCERTAIN", "IPC", subjects.at(raw(by))});
  for (const ProfileRow* row : rows) {
    const auto ipc = instructions_per_cycle(row->self, profile.clock);
    table.add(
        {has_self ? clock.of(row->self.time) : "", clock.of(row->total.time),
         clock.unless_zero(row->total.kernel_time), clock.unless_zero(row->total.off_cpu_time),
         grouped(row->calls), unless_zero(row->unsure_calls),
         clock.step() != 0 ? unless_zero(unended_calls(*row)) : "",
         clock.of(row->durations.percentile(50)), clock.of(row->durations.percentile(99)),
         clock.of(row->durations.percentile(100)), has_self ? grouped(row->self.instructions) : "",
         grouped(row->total.instructions), unless_zero(row->total.uncertain),
         ipc ? fmt::format("{:#.3g}", *ipc) : "", row_label(*row, by)});
  }
  return table.empty() ? "" : table.text();
}

std::string count_change(std::uint64_t from, std::uint64_t to) {
  if (from == to) return "";
  return to > from ? '+' + grouped(to - from) : '-' + grouped(from - to);
}

Json& add_names(Json& json, const ProfileRow& row, ProfileOptions::By by) {
  using enum ProfileOptions::By;
  json.member("function", row.function);
  if (by == thread) return add_thread(json, row.thread);
  if (by == line || by == file) json.member("file", row.file);
  if (by == line) json.member("line", row.line);
  return json.member("binary", row.binary);
}

Json& add_cost(Json& json, const std::string& prefix, const Cost& cost, const TraceClock& clock) {
  json.member(prefix + "instructions", cost.instructions);
  json.member(prefix + "uncertain", cost.uncertain);
  if (clock.resolution == 0) return json;
  json.member(prefix + (prefix.empty() ? "running_time" : "time"), cost.time);
  if (clock.source == TraceClock::Source::cyc) json.member(prefix + "cycles", cost.cycles);
  if (!clock.tells_off_cpu) return json.member(prefix + "untraced_time", cost.kernel_time);
  json.member(prefix + "kernel_time", cost.kernel_time);
  return json.member(prefix + "off_cpu_time", cost.off_cpu_time);
}

Json& add_counts(Json& json, const ProfileRow& row, const TraceClock& clock, bool has_self) {
  json.member("calls", row.calls).member("unsure_calls", row.unsure_calls);
  json.member("unended_calls", unended_calls(row));
  if (row.inlined_calls != 0) json.member("inlined_calls", row.inlined_calls);
  if (has_self) add_cost(json, "self_", row.self, clock);
  add_cost(json, "total_", row.total, clock);
  if (const auto ipc = instructions_per_cycle(row.self, clock)) json.member("ipc", *ipc);
  if (clock.resolution == 0) return json;
  for (const auto& [key, percent] : {std::pair{"p50", 50}, {"p99", 99}, {"max", 100}}) {
    if (const auto duration = row.durations.percentile(percent)) json.member(key, *duration);
  }
  return json.member("resolution", clock.resolution);
}

std::string profile_table(const Profile& profile, const ProfileLayout& layout) {
  const auto rows = rows_in_order(profile, profile.rows, layout);
  if (!layout.json) return profile_heading(profile) + '\n' + rows_text(profile, rows, layout.by);
  std::string text;
  Json json(text);
  for (const ProfileRow* row : rows) {
    add_names(json.begin_object(), *row, layout.by);
    add_counts(json, *row, profile.clock).end_object().end_line();
  }
  return text;
}

}  // namespace ptsb::report

// Compares two profiles by name, so that they can be of different builds.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <span>

#include "report/profile/rows.hpp"
#include "report/profile/table.hpp"
#include "report/text.hpp"
#include "support/location.hpp"

namespace ptsb::report {
namespace {

struct Compared {
  ProfileRow now, other;
  const ProfileRow* names = nullptr;
};

// It leaves out folders and ids, and a function's binary, which another build may name otherwise.
std::string name_to_compare(const ProfileRow& row, ProfileOptions::By by) {
  using enum ProfileOptions::By;
  using pevent::support::base_name;
  if (by == thread) return comm_of(row.thread);
  if (by == binary) return escape(base_name(row.binary));
  if (by == file) return escape(base_name(row.file));
  if (by == line && row.file != row.binary)
    return fmt::format("{}:{}", escape(base_name(row.file)), row.line);
  return escape(row.function);
}

void add_to(ProfileRow& sum, const ProfileRow& row) {
  sum.calls += row.calls;
  sum.unsure_calls += row.unsure_calls;
  sum.inlined_calls += row.inlined_calls;
  sum.self += row.self;
  sum.total += row.total;
  for (const auto& [longest, count] : row.durations.buckets()) sum.durations.add(longest, count);
}

std::uint64_t distance(std::uint64_t one, std::uint64_t other) {
  return std::max(one, other) - std::min(one, other);
}

bool both_have_times(const Profile& profile, const Profile& other) {
  return profile.clock.resolution != 0 && other.clock.resolution != 0;
}

std::vector<std::pair<std::string, Compared>> changes_of(const Profile& profile,
                                                         const Profile& other,
                                                         const ProfileLayout& layout) {
  std::map<std::string, Compared> by_name;
  for (const auto& [rows, side] :
       {std::pair{&profile.rows, &Compared::now}, {&other.rows, &Compared::other}}) {
    for (const ProfileRow& row : *rows) {
      Compared& compared = by_name[name_to_compare(row, layout.by)];
      add_to(compared.*side, row);
      if (compared.names == nullptr) compared.names = &row;
    }
  }
  std::vector<std::pair<std::string, Compared>> changes(by_name.begin(), by_name.end());
  using enum ProfileLayout::Order;
  const ProfileLayout::Order order =
      both_have_times(profile, other) || layout.order == calls ? layout.order : instructions;
  std::ranges::stable_sort(changes, std::greater(), [&](const auto& change) {
    const auto& [now, before, names] = change.second;
    return std::pair(distance(row_weight(now, order), row_weight(before, order)),
                     distance(now.total.instructions, before.total.instructions));
  });
  return changes;
}

}  // namespace

std::string profile_diff(const Profile& profile, const Profile& other,
                         const ProfileLayout& layout) {
  const auto changes = changes_of(profile, other, layout);
  if (layout.json) {
    std::string text;
    Json json(text);
    for (const auto& [name, compared] :
         std::span(changes).first(std::min(changes.size(), layout.most_rows))) {
      const auto& [now, before, names] = compared;
      add_counts(add_names(json.begin_object(), *names, layout.by), now, profile.clock);
      json.member("change",
                  static_cast<std::int64_t>(now.self.instructions - before.self.instructions));
      add_counts(json.key("other").begin_object(), before, other.clock).end_object();
      json.end_object().end_line();
    }
    return text;
  }

  // Times are compared on the coarser clock, and not at all if one has none.
  const ClockText clock(
      both_have_times(profile, other)
          ? std::ranges::max(profile.clock, other.clock, {}, &TraceClock::resolution)
          : TraceClock{});
  Table table(
      {"SELF INSNS", "TOTAL INSNS", "CALLS", "SELF TIME", "DURATION", "SELF INSNS NOW", "NAME"});
  std::size_t unchanged = 0, shown = 0;
  for (const auto& [name, compared] : changes) {
    const auto& [now, before, names] = compared;
    std::vector<std::string> cells{
        count_change(before.self.instructions, now.self.instructions),
        count_change(before.total.instructions, now.total.instructions),
        count_change(before.calls + before.unsure_calls, now.calls + now.unsure_calls),
        clock.change(before.self.time, now.self.time),
        clock.change(before.total.duration(), now.total.duration())};
    if (std::ranges::all_of(cells, &std::string::empty)) {
      ++unchanged;
      continue;
    }
    if (shown++ >= layout.most_rows) continue;
    const char* const mark = before.total.instructions == 0 ? " [new]"
                             : now.total.instructions == 0  ? " [gone]"
                                                            : "";
    cells.insert(cells.end(), {grouped(now.self.instructions), name + mark});
    table.add(std::move(cells));
  }
  std::string text =
      "This one: " + profile_heading(profile) + "The other: " + profile_heading(other);
  if (!table.empty()) text += "\nChanges from the other to this one:\n" + table.text();
  return unchanged == 0 ? text
                        : text + fmt::format("\n{} did not change.\n", counted(unchanged, "row"));
}

}  // namespace ptsb::report

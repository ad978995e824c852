// One function's callers, callees and histogram of durations.
#include <fmt/core.h>

#include <algorithm>

#include "report/profile/rows.hpp"
#include "report/profile/table.hpp"
#include "report/text.hpp"

namespace ptsb::report {
namespace {

struct Bar {
  std::uint64_t from = 0, below = 0;  // nanoseconds
  std::uint64_t calls = 0;
};

// The bounds go 1, 2, 5, 10 and so on, from the clock's step up.
std::vector<Bar> histogram_of(const Durations& durations, const ClockText& clock) {
  std::vector<Bar> bars;
  if (clock.step() == 0) return bars;
  Bar bar{0, clock.step()};
  unsigned passed = 0;
  for (const Durations::Bucket& bucket : durations.buckets()) {
    while (bucket.longest >= bar.below && bar.below < UINT64_MAX / 5) {
      if (bar.calls != 0 || !bars.empty()) bars.push_back(bar);
      bar = {bar.below, passed++ % 3 == 1 ? bar.below / 2 * 5 : bar.below * 2};
    }
    bar.calls += bucket.count;
  }
  if (bar.calls != 0) bars.push_back(bar);
  return bars;
}

std::string histogram_text(const std::vector<Bar>& bars, const ClockText& clock) {
  constexpr std::uint64_t widest = 40;
  const std::uint64_t most = std::ranges::max(bars, {}, &Bar::calls).calls;
  Table table({"FROM", "BELOW", "CALLS", ""});
  for (const Bar& bar : bars) {
    table.add({clock.unless_zero(bar.from), clock.of(bar.below), grouped(bar.calls),
               std::string((bar.calls * widest + most - 1) / most, '#')});
  }
  return table.text();
}

std::vector<const ProfileRow*> by_total(const Profile& profile, std::span<const ProfileRow> rows,
                                        ProfileLayout layout) {
  if (layout.order == ProfileLayout::Order::automatic) layout.order = ProfileLayout::Order::total;
  return rows_in_order(profile, rows, layout);
}

std::string function_text(const Profile& profile, const FunctionProfile& function,
                          const ProfileLayout& layout) {
  const ProfileRow* const row = &function.row;
  std::string text = '\n' + rows_text(profile, {&row, 1}, layout.by);
  const auto add = [&](const char* heading, std::span<const ProfileRow> rows) {
    if (rows.empty()) return;
    text += heading + rows_text(profile, by_total(profile, rows, layout), layout.by, false);
  };
  add("\nIts calls, by caller:\n", function.callers);
  add("\nThe calls that it made:\n", function.callees);
  const ClockText clock(profile.clock);
  if (const std::vector<Bar> bars = histogram_of(row->durations, clock); !bars.empty())
    text += "\nIts durations:\n" + histogram_text(bars, clock);
  return text;
}

void add_function(Json& json, const Profile& profile, const FunctionProfile& function,
                  const ProfileLayout& layout) {
  add_counts(add_names(json.begin_object(), function.row, layout.by), function.row, profile.clock);
  const auto add = [&](const char* key, std::span<const ProfileRow> rows) {
    json.key(key).begin_array();
    for (const ProfileRow* row : by_total(profile, rows, layout)) {
      add_names(json.begin_object(), *row, layout.by);
      add_counts(json, *row, profile.clock, false).end_object();
    }
    json.end_array();
  };
  add("callers", function.callers);
  add("callees", function.callees);
  json.key("histogram").begin_array();
  for (const Bar& bar : histogram_of(function.row.durations, ClockText(profile.clock))) {
    json.begin_object().member("from", bar.from).member("below", bar.below);
    json.member("calls", bar.calls).end_object();
  }
  json.end_array().end_object().end_line();
}

}  // namespace

std::string function_reports(const Profile& profile, const ProfileLayout& layout) {
  std::string text = layout.json ? "" : profile_heading(profile);
  Json json(text);
  for (const FunctionProfile& function : profile.functions) {
    if (layout.json) {
      add_function(json, profile, function, layout);
    } else {
      text += function_text(profile, function, layout);
    }
  }
  return text;
}

}  // namespace ptsb::report

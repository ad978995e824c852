// A function's slowest calls, each with what it did that the median call did not.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "report/profile/rows.hpp"
#include "report/profile/table.hpp"
#include "report/text.hpp"

namespace ptsb::report {
namespace {

// A function's share of a slow call, and of the median one.
struct Extra {
  const ProfileRow* row = nullptr;
  bool is_own = false;  // the function itself, without what it called
  Cost cost, usual;
  std::uint64_t calls = 0, usual_calls = 0;
};

std::uint64_t excess(std::uint64_t value, std::uint64_t usual) {
  return value - std::min(value, usual);
}

// The most extra time comes first, so callers come before what they called.
std::vector<Extra> extras_of(const ProfiledCall& call, const FunctionProfile& function,
                             const ClockText& clock, std::size_t most) {
  std::map<std::pair<std::string_view, std::string_view>, const ProfileRow*> usual_rows;
  if (!function.median) return {};
  for (const ProfileRow& row : function.median->functions)
    usual_rows[{row.function, row.binary}] = &row;

  const auto extra_time = [&](const Extra& extra) {
    const std::uint64_t time = extra.cost.duration(), usual = extra.usual.duration();
    return clock.change(usual, time).empty() ? 0 : excess(time, usual);
  };
  const auto extra_instructions = [](const Extra& extra) {
    return excess(extra.cost.instructions, extra.usual.instructions);
  };
  std::vector<Extra> extras;
  const ProfileRow none;
  for (const ProfileRow& row : call.functions) {
    const auto found = usual_rows.find({row.function, row.binary});
    const ProfileRow& usual = found != usual_rows.end() ? *found->second : none;
    const bool is_own = row.function == function.row.function && row.binary == function.row.binary;
    const Extra extra{
        &row,      is_own,     is_own ? row.self : row.total, is_own ? usual.self : usual.total,
        row.calls, usual.calls};
    if (extra_time(extra) != 0 || extra_instructions(extra) != 0) extras.push_back(extra);
  }
  std::ranges::stable_sort(extras, std::greater(), [&](const Extra& extra) {
    return std::pair(extra_time(extra), extra_instructions(extra));
  });
  extras.resize(std::min(extras.size(), most));
  return extras;
}

std::string cost_text(const ProfiledCall& call, const Profile& profile) {
  const ClockText clock(profile.clock);
  std::string text = call.has_ended ? "" : "at least ";
  if (clock.step() != 0) text += clock.of(call.cost.duration()) + ", ";
  text += counted(call.cost.instructions, "instruction");
  return call.has_ended ? text : text + " [end not seen]";
}

std::string call_text(const ProfiledCall& call, const FunctionProfile& function,
                      const Profile& profile, const ProfileLayout& layout) {
  constexpr std::size_t usual_rows = 8;
  const ClockText clock(profile.clock);
  std::string text = fmt::format("{}, in {}: --tid {}", cost_text(call, profile),
                                 comm_of(call.thread), number(call.thread.tid));
  if (call.end != Time{})
    text += fmt::format(" --time {},{}", seconds(call.begin), seconds(call.end));
  if (!function.median) return text + '\n';
  Table table({"TIME", profile.clock.tells_off_cpu ? "IN KERNEL" : "UNTRACED", "OFF CPU", "INSNS",
               "CALLS", "MEDIAN'S", "MORE THAN THE MEDIAN CALL IN"});
  for (const auto& [row, is_own, cost, usual, calls, usual_calls] : extras_of(
           call, function, clock, layout.most_rows != SIZE_MAX ? layout.most_rows : usual_rows)) {
    table.add({clock.change(usual.duration(), cost.duration()),
               clock.change(usual.kernel_time, cost.kernel_time),
               clock.change(usual.off_cpu_time, cost.off_cpu_time),
               count_change(usual.instructions, cost.instructions), grouped(calls),
               grouped(usual_calls), row_label(*row, layout.by) + (is_own ? " itself" : "")});
  }
  return text + '\n' +
         (table.empty() ? "   It did no more than the median call.\n" : table.text("   "));
}

void add_call(Json& json, const ProfiledCall& call, const FunctionProfile& function,
              const Profile& profile, const ProfileLayout& layout) {
  const ProfileRow& row = function.row;
  add_names(json.begin_object(), row, layout.by).member("calls", row.calls);
  json.member("self_instructions", row.self.instructions);
  json.member("total_instructions", row.total.instructions);
  add_thread(json, call.thread).member("time", call.begin).member("end_time", call.end);
  const auto add_duration = [&](const char* key, const Cost& cost) {
    profile.clock.resolution != 0 ? json.member(key, cost.duration()) : json.key(key).null();
  };
  add_duration("duration", call.cost);
  json.member("resolution", profile.clock.resolution);
  add_cost(json, "", call.cost, profile.clock).member("ended", call.has_ended);
  if (function.median) {
    add_duration("median_duration", function.median->cost);
    json.member("median_instructions", function.median->cost.instructions);
  }
  json.key("extra").begin_array();
  for (const Extra& extra : extras_of(call, function, ClockText(profile.clock), layout.most_rows)) {
    add_names(json.begin_object(), *extra.row, layout.by);
    json.member("calls", extra.calls).member("median_calls", extra.usual_calls);
    add_cost(add_cost(json, "total_", extra.cost, profile.clock), "median_", extra.usual,
             profile.clock);
    json.end_object();
  }
  json.end_array().end_object().end_line();
}

}  // namespace

std::string slowest_calls(const Profile& profile, const ProfileLayout& layout) {
  std::string text = layout.json ? "" : profile_heading(profile);
  Json json(text);
  for (const FunctionProfile& function : profile.functions) {
    if (layout.json) {
      for (const ProfiledCall& call : function.slowest)
        add_call(json, call, function, profile, layout);
      continue;
    }
    const ProfileRow& row = function.row;
    text += fmt::format("\n{}: {}.", row_label(row, layout.by), counted(row.calls, "call"));
    if (function.median) text += " The median: " + cost_text(*function.median, profile) + '.';
    if (row.unsure_calls != 0) {
      text += fmt::format(" Left out: {} with a gap or uncertain flow.",
                          counted(row.unsure_calls, "more call"));
    }
    text += '\n';
    for (std::size_t rank = 0; rank < function.slowest.size(); ++rank) {
      text += fmt::format("\n{}. {}", rank + 1,
                          call_text(function.slowest[rank], function, profile, layout));
    }
  }
  return text;
}

}  // namespace ptsb::report

#include "report/end/end_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "report/end/outcome.hpp"

namespace ptsb::report {
namespace {

// `leader` has said which process it is of.
std::string sentence(const Outcome& outcome, const Outcome& leader) {
  const ThreadEnd& end = *outcome.end;
  const Thread& thread = end.place.thread;
  std::string subject = "Trace of no known thread";
  if (thread.tid != no_tid) {
    subject = fmt::format("Thread {} ({})", raw(thread.tid), comm_of(thread));
    if (thread.pid != leader.end->place.thread.pid && raw(thread.pid) != raw(thread.tid))
      subject += fmt::format(" of process {}", number(thread.pid));
  }
  return fmt::format("{} {}.{}", subject, outcome.words,
                     end.doubt != Doubt::none ? " [uncertain]" : "");
}

// A lock whose holder sleeps or reads looks the same, so this is only likely.
std::string deadlock_sentences(std::span<const Outcome> all) {
  struct Process {
    std::vector<std::int32_t> waiters;
    std::size_t alive = 0;
    bool may_go_on = false;
    bool has_main_thread = false;  // without it, a selection has left threads out
  };
  std::map<Pid, Process> processes;
  for (const Outcome& outcome : all) {
    const Thread& thread = outcome.end->place.thread;
    Process& process = processes[thread.pid];
    process.has_main_thread = process.has_main_thread || raw(thread.tid) == raw(thread.pid);
    // One whose process exited did not hang.
    if (outcome.waits_for_lock && !outcome.is_bystander)
      process.waiters.push_back(number(thread.tid));
    process.alive += outcome.state != Outcome::State::exited ? 1 : 0;
    process.may_go_on = process.may_go_on || (outcome.state != Outcome::State::exited &&
                                              outcome.state != Outcome::State::waiting &&
                                              outcome.state != Outcome::State::signalled);
  }
  std::string text;
  for (auto& [pid, process] : processes) {
    if (process.may_go_on || process.waiters.empty() ||
        process.waiters.size() < (process.alive == 1 && process.has_main_thread ? 1U : 2U))
      continue;
    std::ranges::sort(process.waiters);
    text += fmt::format(
        "Process {} may be in a deadlock: no thread seen was running, and {} {} for a lock.\n",
        number(pid), fmt::join(process.waiters, ", "),
        process.waiters.size() == 1 ? "was waiting" : "were waiting");
  }
  return text;
}

}  // namespace

std::string end_report(std::span<const ThreadEnd> ends, const Symbols& symbols,
                       const EndReportOptions& options) {
  if (ends.empty()) return {};
  const StackWriter writer(symbols, options.naming, options.json ? Palette{} : options.palette);
  std::vector<Outcome> all;
  if (options.at_call) {
    for (const ThreadEnd& end : ends) all.push_back(outcome_at_call(end, writer));
  } else {
    all = outcomes_of(ends, writer);
  }
  const Outcome& leader = leading(all);
  std::string text;
  if (options.json) {
    for (const Outcome& outcome : all) text += end_json(outcome, &outcome == &leader, writer);
    return text;
  }

  std::vector<const Outcome*> order;
  order.reserve(all.size());
  for (const Outcome& outcome : all) order.push_back(&outcome);
  std::ranges::stable_sort(order, {}, [&](const Outcome* one) {
    return std::tuple(one != &leader, one->end->place.thread.pid != leader.end->place.thread.pid,
                      !one->waits_for_lock, one->state == Outcome::State::exited);
  });
  const std::string deadlocks = deadlock_sentences(all);
  const bool leads_with_deadlock = leader.state < Outcome::State::stopped;
  if (leads_with_deadlock) text += deadlocks;
  text += sentence(leader, leader) + '\n';
  if (!leads_with_deadlock) text += deadlocks;
  for (const Outcome* outcome : std::span(order).subspan(1))
    text += sentence(*outcome, leader) + '\n';
  for (const Outcome* outcome : order) text += '\n' + end_text(*outcome, writer);
  return text;
}

}  // namespace ptsb::report

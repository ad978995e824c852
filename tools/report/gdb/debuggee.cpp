#include "report/gdb/debuggee.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <stdexcept>

#include "report/end/outcome.hpp"
#include "report/end/own_code.hpp"

namespace ptsb::report::gdb {
namespace {

Mode mode_of(const CodePoint& point) {
  const std::string_view header = pevent::as_text(point.file->read(0, 5));
  return header == "\177ELF\1" ? Mode::bits32 : Mode::bits64;
}

}  // namespace

const ThreadEnd* Debuggee::choose_lead() {
  std::vector<Outcome> outcomes = outcomes_of(ends_, StackWriter(symbols_, {}, {}));
  std::erase_if(outcomes, [](const Outcome& one) {
    return innermost_point(one.end->stack) == nullptr || number(one.end->place.thread.tid) <= 0;
  });
  if (outcomes.empty()) {
    throw std::runtime_error(
        "no thread that was selected has user code that could be decoded; see `ptsb stat`");
  }
  const Outcome& lead = leading(outcomes);
  const Thread& thread = lead.end->place.thread;
  headline_ = fmt::format("Thread {} ({}) {}.\n", number(thread.tid), comm_of(thread), lead.words);
  return lead.end;
}

Debuggee::Debuggee(const Recording& recording, const Symbols& symbols, std::vector<ThreadEnd> ends,
                   DebuggeeOptions options)
    : recording_(recording),
      symbols_(symbols),
      ends_(std::move(ends)),
      options_(std::move(options)),
      lead_(choose_lead()),
      mode_(mode_of(*innermost_point(lead_->stack))),
      image_(recording, pid(), mode_, options_.flow.to) {
  tasks_.push_back({lead_, {*lead_, image_, mode_}});
  // Of threads that had the same id, the last one is served. An exec leaves none of those before.
  std::set<Tid> tids{lead_->place.thread.tid};
  for (auto end = ends_.rbegin(); end != ends_.rend(); ++end) {
    const Thread& thread = end->place.thread;
    const CodePoint* const at = innermost_point(end->stack);
    if (thread.pid == pid() && number(thread.tid) > 0 && at != nullptr &&
        image_.has_code(at->address, *at->file, at->offset) && tids.insert(thread.tid).second)
      tasks_.push_back({&*end, {*end, image_, mode_}});
  }
  std::ranges::sort(std::span(tasks_).subspan(1), {},
                    [](const Task& task) { return task.end->place.thread.serial; });
}

const History& Debuggee::history(Task& task) {
  // More than the window is decoded, for the callers.
  constexpr std::uint64_t least_bytes = 4 << 20, bytes_per_instruction = 4;
  if (task.history) return *task.history;
  HistoryRequest request{recording_, symbols_, image_, mode_, options_.flow, options_.instructions};
  if (task.end->skipped_start)
    request.flow.last_bytes = std::max(least_bytes, bytes_per_instruction * options_.instructions);
  return task.history.emplace(history_of(request, *task.end, task.stop));
}

std::string Debuggee::opening() {
  constexpr std::size_t most_marks = 5;
  std::string text = headline_ + gaps(tasks_.front(), most_marks);
  const CodePoint& at = tasks_.front().stop.instruction;
  if (!image_.has_code(at.address, *at.file, at.offset))
    text += "Its code was replaced afterwards, so gdb shows other code; end --time earlier.\n";
  if (std::ranges::count(image_.objects(), LoadedObject::Role::program, &LoadedObject::role) == 0)
    text += "The program's own file was not found; see `ptsb check`.\n";
  const auto apart =
      std::ranges::count(tasks_, false, [](auto& one) { return one.stop.is_in_core; });
  if (image_.has_core() && apart != 0) {
    text += fmt::format("The core file gives no data for {} whose trace ends at another point.\n",
                        counted(static_cast<std::uint64_t>(apart), "thread"));
  }
  std::set<Pid> others;
  for (const ThreadEnd& end : ends_) {
    if (end.place.thread.pid != pid() && innermost_point(end.stack) != nullptr)
      others.insert(end.place.thread.pid);
  }
  if (!others.empty()) {
    text += fmt::format("This is process {}, one of {}; --pid chooses another.\n", number(pid()),
                        others.size() + 1);
  }
  return text;
}

std::string Debuggee::gaps(Task& task, std::size_t most) {
  const History& served = history(task);
  std::string text = fmt::format(
      "The history of thread {} has {} {}.\n", number(task.end->place.thread.tid),
      served.is_cut ? "its last" : "all of its", counted(served.instructions, "instruction"));
  for (const History::Mark& mark :
       std::span(served.marks).last(std::min(most, served.marks.size()))) {
    text += mark.first == mark.last
                ? fmt::format("  At instruction {}: {}\n", mark.first, mark.text)
                : fmt::format("  At instructions {} to {}: {}\n", mark.first, mark.last, mark.text);
  }
  if (served.marks.size() > most)
    text += fmt::format("  `monitor gaps` lists {} more.\n", served.marks.size() - most);
  const std::span<const Frame> stack = user_part(task.end->stack);
  if (std::ranges::any_of(stack, &Frame::before_gap))
    text += "  Callers from before a gap may have returned unseen.\n";
  if (std::ranges::any_of(stack, &Frame::uncertain))
    text += "  Some callers were entered in uncertain flow.\n";
  if (served.may_lack_callers)
    text += "  Only the end of its trace was decoded; --full finds the outermost callers too.\n";
  return text;
}

}  // namespace ptsb::report::gdb

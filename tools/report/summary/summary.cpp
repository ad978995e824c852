#include "report/summary/summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "report/json_parts.hpp"
#include "report/summary/remedies.hpp"
#include "report/text.hpp"

namespace ptsb::report {
namespace {

using GapCounts = std::vector<const Completeness::Gaps*>;

// By cause, with the most frequent file first.
std::map<GapCause, GapCounts> gaps_by_cause(const Completeness& result) {
  std::map<GapCause, GapCounts> causes;
  for (const auto& entry : result.gaps) causes[entry.first.first].push_back(&entry.second);
  for (auto& entry : causes) {
    std::stable_sort(entry.second.begin(), entry.second.end(),
                     [](auto* one, auto* other) { return one->count > other->count; });
  }
  return causes;
}

std::string threads_with(const Completeness::Gaps& gaps) {
  constexpr std::size_t most_named = 4;
  if (gaps.by_tid.size() > most_named) return counted(gaps.by_tid.size(), "thread");
  std::string text;
  for (const auto& entry : gaps.by_tid) {
    text += text.empty() ? "" : ", ";
    text += entry.first == no_tid ? "no known thread" : fmt::format("thread {}", raw(entry.first));
  }
  return text;
}

std::string describe_cause(const Recording& recording, GapCause cause, const GapCounts& files,
                           std::size_t most_files) {
  std::string text = fmt::format("{}: {}\n", name(cause), meaning(cause));
  for (const auto* gaps : std::span(files).first(std::min(files.size(), most_files))) {
    text += fmt::format("  {} in {}", counted(gaps->count, "gap"), threads_with(*gaps));
    if (!gaps->first.file.empty()) text += ": " + escape(gaps->first.file);
    if (!gaps->first.detail.empty()) text += " (" + escape(gaps->first.detail) + ")";
    text += '\n';
  }
  if (files.size() > most_files) {
    text += fmt::format("  and {}; `ptsb stat` lists all\n",
                        counted(files.size() - most_files, "more file"));
  }
  const std::string_view to_do = remedy_in(recording, cause);
  if (!to_do.empty()) text += fmt::format("  {}\n", to_do);
  return text;
}

std::string describe_doubt(Doubt doubt, std::uint64_t instructions) {
  return fmt::format("uncertain ({}): {}\n  {}\n", name(doubt), meaning(doubt),
                     counted(instructions, "instruction"));
}

}  // namespace

std::string damage_summary(const Recording& recording) {
  std::string text;
  for (const pevent::Error& error : recording.damage()) {
    text += "ptsb: " + printable(error.message()) + '\n';
  }
  return text;
}

std::string unverified_summary(const std::vector<CodeSource>& code) {
  std::set<std::string> unverified;
  for (const CodeSource& source : code) {
    if (source.proof == Proof::unverified) unverified.insert(source.file->name);
  }
  std::string names;
  for (const std::string& name : unverified) names += (names.empty() ? "" : ", ") + escape(name);
  return names.empty() ? names
                       : "ptsb: unverified, for want of a recorded build id: " + names + '\n';
}

std::string summary(const Recording& recording, const Completeness& result, const CodeNeeded& code,
                    bool with_remedies) {
  std::string text = damage_summary(recording) + unverified_summary(code.found);
  for (const std::string& warning : recording.warnings()) {
    text += "ptsb: warning: " + printable(warning) + '\n';
  }
  if (result.instructions == 0 && result.gaps.empty()) {
    text += "ptsb: there is no trace of the threads, CPUs and time selected\n";
  }
  if (result.losses() == 0 && result.doubts.empty()) return text;

  constexpr std::size_t most_files = 20;
  for (const auto& [cause, files] : gaps_by_cause(result)) {
    if (with_remedies && is_loss(cause))
      text += "ptsb: " + describe_cause(recording, cause, files, most_files);
  }
  for (const auto& [doubt, instructions] : result.doubts) {
    if (with_remedies) text += "ptsb: " + describe_doubt(doubt, instructions);
  }
  text += fmt::format("ptsb: incomplete: {} in {}", counted(result.losses(), "gap"),
                      counted(result.instructions, "instruction"));
  if (result.uncertain() != 0) text += ", " + grouped(result.uncertain()) + " of them uncertain";
  return text + '\n';
}

std::string statistics_text(const Recording& recording, const Flow& flow,
                            const ThreadCounts& threads) {
  const Completeness& result = flow.completeness();
  const FlowProgress progress = flow.progress();
  static constexpr const char* row = "{:>8} {:>8} {:>16} {:>12} {:>8}  {}\n";
  std::string text = fmt::format(row, "PID", "TID", "INSTRUCTIONS", "UNCERTAIN", "GAPS", "COMM");
  std::uint64_t gaps = 0;
  threads.for_each([&](const ThreadCount& count) {
    text += fmt::format(row, number(count.thread.pid), number(count.thread.tid), count.instructions,
                        count.uncertain, count.gaps, comm_of(count.thread));
    gaps += count.gaps;
  });
  text += fmt::format("{:>17} {:>16} {:>12} {:>8}\n\n", "total", result.instructions,
                      result.uncertain(), gaps);

  for (const auto& [cause, files] : gaps_by_cause(result)) {
    text += describe_cause(recording, cause, files, files.size()) + '\n';
  }
  for (const auto& [doubt, instructions] : result.doubts) {
    text += describe_doubt(doubt, instructions) + '\n';
  }
  return text + fmt::format("Decoded {} of {} of trace.\n", grouped(progress.decoded_bytes),
                            counted(progress.total_bytes, "byte"));
}

std::string statistics_json(const Recording& recording, const Flow& flow,
                            const ThreadCounts& threads) {
  const Completeness& result = flow.completeness();
  const FlowProgress progress = flow.progress();
  std::string text;
  Json json(text);
  json.begin_object().member("complete", result.is_complete());
  json.member("instructions", result.instructions).member("uncertain", result.uncertain());

  json.key("threads").begin_array();
  threads.for_each([&](const ThreadCount& count) {
    add_thread(json.begin_object(), count.thread).member("instructions", count.instructions);
    json.member("uncertain", count.uncertain).member("gaps", count.gaps).end_object();
  });

  json.end_array().key("gaps").begin_array();
  for (const auto& entry : result.gaps) {
    const Completeness::Gaps& gaps = entry.second;
    add_cause(json.begin_object(), gaps.first).member("count", gaps.count);
    json.member("meaning", meaning(gaps.first.cause))
        .member("remedy", remedy_in(recording, gaps.first.cause));
    json.key("threads").begin_array();
    for (const auto& [tid, count] : gaps.by_tid) {
      json.begin_object().member("tid", tid).member("count", count).end_object();
    }
    json.end_array().end_object();
  }

  json.end_array().key("doubts").begin_array();
  for (const auto& [doubt, instructions] : result.doubts) {
    json.begin_object().member("cause", name(doubt)).member("instructions", instructions);
    json.end_object();
  }
  json.end_array().key("damage").begin_array();
  for (const pevent::Error& error : result.damage) json.value(error.message());
  json.end_array().key("warnings").begin_array();
  for (const std::string& warning : recording.warnings()) json.value(warning);

  json.end_array().member("trace_bytes", progress.total_bytes);
  json.member("decoded_bytes", progress.decoded_bytes)
      .member("libipt_bytes", progress.libipt_bytes);
  json.end_object().end_line();
  return text;
}

}  // namespace ptsb::report

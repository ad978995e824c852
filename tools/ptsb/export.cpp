// ptsb export: a recording in the form that another tool reads.
#include "decoding.hpp"
#include "decoding_options.hpp"
#include "export_counts.hpp"
#include "messages.hpp"
#include "report/copies.hpp"
#include "report/ptxed/ptxed_export.hpp"
#include "timeline_options.hpp"

namespace ptsb::cli {
namespace {

class ExportCommand : public Command {
 public:
  Synopsis synopsis() override {
    Synopsis synopsis{"export",
                      "Write a timeline, a flame graph's stacks, coverage, or another tool's input",
                      "ptsb export perf.data --format perfetto -o timeline.json",
                      {}};
    recording_.declare(synopsis.arguments);
    selection_.declare(synopsis.arguments);
    timeline_.declare(synopsis.arguments);
    synopsis.arguments.insert(
        synopsis.arguments.end(),
        {{"--format",
          &format_,
          "What to write",
          "NAME",
          {"perfetto", "folded", "lcov", "bolt", "llvm", "ptxed"},
          true},
         {"-o,--output", &output_,
          "The file to write (default: standard output); for ptxed, a folder", "PATH"}});
    declare_naming(synopsis.arguments, naming_);
    count_formats_.declare(synopsis.arguments);
    return synopsis;
  }

  Status run() override {
    const report::TimelineFilter filter = timeline_.filter(format_);
    FlowOptions options = selection_.options();
    count_formats_.check(format_);
    if (format_ == "ptxed") return export_for_ptxed(options);
    if (CountFormats::has(format_))
      return count_formats_.run(format_, recording_, options, output_);
    options.for_call_stacks = true;
    const Recording recording = recording_.open(output_);
    if (format_ == "perfetto") recording_.remark_on_times();
    Results results(output_, recording);
    const Symbols symbols(recording);
    const auto view = format_ == "perfetto"
                          ? report::make_perfetto(symbols, naming_, start_time(recording),
                                                  results.writer(), filter)
                          : report::make_folded(symbols, naming_, results.writer());
    return Decoding(recording, options, !results.may_be_watched()).show(*view, results);
  }

 private:
  Status export_for_ptxed(const FlowOptions& options) {
    if (recording_.is_bare()) {
      throw UsageError("--format ptxed needs a perf recording; ptxed reads a bare trace as it is");
    }
    if (output_ == "-") throw UsageError("--format ptxed needs -o with a folder");
    if (!options.pids.empty() || !options.tids.empty() || !options.cpus.empty() ||
        !options.comms.empty() || options.from || options.to) {
      throw UsageError("--format ptxed writes the whole recording, and takes no filter");
    }
    const Recording recording = recording_.open();
    const report::PtxedExport exported = report::export_for_ptxed(recording, output_);
    for (const pevent::Error& error : recording.damage()) say(error.message());
    for (const std::string& warning : recording.warnings()) say("warning: " + warning);
    for (const std::string& remark : exported.remarks) say(remark);
    std::fputs(report::unverified_summary(exported.code).c_str(), stderr);
    for (const auto& message : report::copy_messages(exported.copies, exported.refusals)) {
      say(message);
    }
    if (!exported.buffers.empty()) {
      say("decode a buffer with: xargs ptxed < " + output_ + '/' + exported.buffers.front() +
          ".ptxed");
    }
    return exported.is_whole && recording.damage().empty() ? Status::complete : Status::incomplete;
  }

  RecordingOptions recording_;
  FlowSelection selection_;
  TimelineOptions timeline_;
  report::Naming naming_;
  CountFormats count_formats_;
  std::string format_;
  std::string output_ = "-";
};

const Registered<ExportCommand> export_command;

}  // namespace
}  // namespace ptsb::cli

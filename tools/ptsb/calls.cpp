// ptsb calls: an indented call trace with durations.
#include "decoding.hpp"
#include "decoding_options.hpp"

namespace ptsb::cli {
namespace {

class CallsCommand : public Command {
 public:
  Synopsis synopsis() override {
    Synopsis synopsis{"calls",
                      "Show each call, indented under its caller, with its duration",
                      "ptsb calls perf.data --function main --depth 3",
                      {}};
    recording_.declare(synopsis.arguments);
    selection_.declare(synopsis.arguments);
    synopsis.arguments.insert(
        synopsis.arguments.end(),
        {{"--depth", &depth_, "Only this many levels", "N"},
         function_argument(trace_.functions),
         {"--stack", &trace_.stacks,
          "With --function: each call with its callers, and by default not its callees"},
         {"--json", &trace_.json, "Print JSON Lines"},
         output_argument(output_)});
    declare_naming(synopsis.arguments, trace_.naming);
    return synopsis;
  }

  Status run() override {
    if (depth_ == 0U) throw UsageError("--depth: at least 1");
    if (trace_.stacks && trace_.functions.empty()) throw UsageError("--stack needs --function");
    trace_.depth = depth_.value_or(trace_.stacks ? 1 : trace_.depth);
    FlowOptions options = selection_.options();
    options.for_call_stacks = true;
    const Recording recording = recording_.open(output_);
    recording_.remark_on_times();
    Results results(output_, recording);
    trace_.palette = report::Palette::choose(results.wants_colour());
    const auto view = report::make_call_trace(Symbols(recording), trace_, results.writer());
    return Decoding(recording, options, !results.may_be_watched()).show(*view, results);
  }

 private:
  RecordingOptions recording_;
  FlowSelection selection_;
  report::CallTraceOptions trace_;
  std::optional<std::uint64_t> depth_;
  std::string output_ = "-";
};

const Registered<CallsCommand> calls_command;

}  // namespace
}  // namespace ptsb::cli

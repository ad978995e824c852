// ptsb last: how each thread got to where its trace ends.
#include "decoding.hpp"
#include "decoding_options.hpp"
#include "report/end/end_report.hpp"

namespace ptsb::cli {
namespace {

class LastCommand : public Command {
 public:
  Synopsis synopsis() override {
    Synopsis synopsis{
        "last",
        "Say what happened at the end of the trace, with each thread's stack and last steps",
        "ptsb last perf.data --tid 4242 -n 50",
        {}};
    recording_.declare(synopsis.arguments);
    selection_.declare(synopsis.arguments);
    synopsis.arguments.insert(
        synopsis.arguments.end(),
        {{"-n,--count", &count_, "How many calls and instructions to show (default: 10)", "N"},
         {"--calls", &calls_, "Show calls, not instructions"},
         {"--instructions", &instructions_, "Show instructions, not calls"},
         {"--at", &at_,
          "End at each thread's last call of this function; may be a shell pattern, and be "
          "repeated",
          "FUNCTION"},
         {"--full", &full_, "Decode all of a large recording, to find every outer frame"},
         {"--json", &report_.json, "Print JSON Lines, one for each thread"},
         output_argument(output_)});
    declare_naming(synopsis.arguments, report_.naming);
    return synopsis;
  }

  Status run() override {
    constexpr std::uint64_t most_steps = 1'000'000;
    if (count_ > most_steps) throw UsageError("-n: at most " + report::grouped(most_steps));
    EndOptions options{selection_.options(), count_.value_or(10), full_};
    report::FunctionFilter filter(at_);
    options.stacks = filter.stack_options(report_.naming);
    report_.at_call = !filter.empty();
    if (report_.at_call)
      options.at = [&](const Function& function) { return filter.matches(function); };
    const Recording recording = recording_.open(output_);
    recording_.remark_on_times();
    Results results(output_, recording);

    WatchedFlow watched(recording, options);
    const Symbols symbols(recording);
    std::vector<ThreadEnd> ends = trace_ends(recording, symbols, options);

    report_.palette = report::Palette::choose(results.wants_colour());
    for (ThreadEnd& end : ends) {
      // An instruction that never ran may be all that is shown of its file.
      if (end.stopped_before) {
        watched.code.found.push_back(source_of(recording, *end.stopped_before->at.file));
      }
      if (calls_ && !instructions_) end.instructions.clear();
      if (instructions_ && !calls_) end.calls.clear();
    }
    results.write(report::end_report(ends, symbols, report_));
    results.commit(watched.code);
    for (const std::string& remark : filter.remarks()) say(remark);
    return conclude(recording, watched.completeness, watched.code);
  }

 private:
  RecordingOptions recording_;
  FlowSelection selection_;
  std::optional<std::uint64_t> count_;
  bool calls_ = false, instructions_ = false, full_ = false;
  std::vector<std::string> at_;
  report::EndReportOptions report_;
  std::string output_ = "-";
};

const Registered<LastCommand> last_command;

}  // namespace
}  // namespace ptsb::cli

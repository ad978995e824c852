// ptsb profile: where the instructions and the time went.
#include <algorithm>

#include "decoding.hpp"
#include "decoding_options.hpp"
#include "report/profile/annotation.hpp"
#include "report/profile/profile_report.hpp"

namespace ptsb::cli {
namespace {

// In the order of their enumerators.
const std::vector<std::string> profile_subjects{"function", "line", "file", "binary", "thread"};
const std::vector<std::string> profile_orders{"auto",    "time",  "instructions", "total",
                                              "off-cpu", "calls", "max"};

template <class Choice>
Choice chosen(const std::vector<std::string>& names, const std::string& name) {
  return static_cast<Choice>(std::ranges::find(names, name) - names.begin());
}

class ProfileCommand : public Command {
 public:
  Synopsis synopsis() override {
    Synopsis synopsis{"profile",
                      "Show where the instructions and the time went, and which calls were slow",
                      "ptsb profile perf.data --function handle_request --slowest 3",
                      {}};
    recording_.declare(synopsis.arguments);
    selection_.declare(synopsis.arguments);
    synopsis.arguments.insert(
        synopsis.arguments.end(),
        {{"--by", &by_, "What a row is (default: function)", "NAME", profile_subjects},
         {"--sort", &order_, "What puts a row first", "NAME", profile_orders},
         {"-n,--top", &top_, "Only this many rows of each table", "N"},
         {"--function", &functions_,
          "This function's callers, callees and durations; may be a shell pattern, and be repeated",
          "NAME"},
         {"--slowest", &slowest_,
          "With --function: its slowest calls, and what each did that the median did not", "N"},
         {"--annotate", &annotated_, "This function's source and instructions, with counts",
          "NAME"},
         {"--diff", &other_, "Show the changes from this other recording", "PATH"},
         {"--inline", &inlined_,
          "Show inlined functions as calls, where there is debug information"},
         {"--full-names", &full_names_, "Keep C++ parameters and template arguments"},
         {"--json", &json_, "Print JSON Lines, one for each row"},
         output_argument(output_)});
    return synopsis;
  }

  Status run() override {
    check_usage();
    ProfileOptions options{selection_.options(), chosen<ProfileOptions::By>(profile_subjects, by_),
                           full_names_, inlined_};
    const Recording recording = recording_.open(output_);
    Results results(output_, recording);
    const Symbols symbols(recording);
    if (!annotated_.empty()) {
      const auto view = report::make_annotation(symbols, annotated_, {.is_short = !full_names_},
                                                json_, results.writer());
      return Decoding(recording, options.flow).show(*view, results);
    }
    recording_.remark_on_times();
    const report::ProfileLayout layout{options.by,
                                       chosen<report::ProfileLayout::Order>(profile_orders, order_),
                                       top_.value_or(SIZE_MAX), json_};
    if (other_) return compare(recording, symbols, options, layout, results);

    report::FunctionFilter filter(functions_);
    if (!filter.empty())
      options.focus = [&](const Function& function) { return filter.matches(function); };
    options.slowest = slowest_.value_or(0);
    WatchedFlow watched(recording, options);
    const Profile made = profile(recording, symbols, options);
    watched.bar.erase();
    results.write(slowest_         ? report::slowest_calls(made, layout)
                  : filter.empty() ? report::profile_table(made, layout)
                                   : report::function_reports(made, layout));
    results.commit(watched.code);
    for (const std::string& remark : filter.remarks()) say(remark);
    return conclude(recording, watched.completeness, watched.code);
  }

 private:
  void check_usage() const {
    constexpr std::uint64_t most_slowest = 10'000;
    if (slowest_ && functions_.empty()) throw UsageError("--slowest needs --function");
    if (slowest_ == 0U || slowest_ > most_slowest)
      throw UsageError("--slowest: from 1 to " + report::grouped(most_slowest));
    if (top_ == 0U) throw UsageError("--top: at least 1");
    if (!functions_.empty() + !annotated_.empty() + other_.has_value() > 1)
      throw UsageError("give one of --function, --annotate and --diff");
    if (by_ != "function" && (!functions_.empty() || !annotated_.empty() || inlined_))
      throw UsageError("--by " + by_ + " goes with none of --function, --annotate and --inline");
  }

  Status compare(const Recording& recording, const Symbols& symbols, ProfileOptions options,
                 const report::ProfileLayout& layout, Results& results) {
    const Recording other = recording_.open_other(*other_);
    WatchedFlow watched(recording, options);
    const Profile made = profile(recording, symbols, options);
    // Ids and times mean nothing in another run.
    options.flow = {
        .comms = options.flow.comms, .walker = options.flow.walker, .jobs = options.flow.jobs};
    WatchedFlow other_watched(other, options);
    results.write(report::profile_diff(made, profile(other, Symbols(other), options), layout));
    results.check_is_no_input(other, other_watched.code);
    results.commit(watched.code);

    const Status status = conclude(recording, watched.completeness, watched.code);
    if (!report::summary(other, other_watched.completeness, other_watched.code, true).empty())
      say("in " + *other_ + ':');
    return std::max(status, conclude(other, other_watched.completeness, other_watched.code));
  }

  RecordingOptions recording_;
  FlowSelection selection_;
  std::string by_ = "function", order_ = "auto", output_ = "-";
  std::optional<std::uint64_t> top_, slowest_;
  std::vector<std::string> functions_, annotated_;
  std::optional<std::string> other_;
  bool inlined_ = false, full_names_ = false, json_ = false;
};

const Registered<ProfileCommand> profile_command;

}  // namespace
}  // namespace ptsb::cli

// ptsb stat: instructions by thread, and gaps by cause.
#include "decoding.hpp"
#include "decoding_options.hpp"

namespace ptsb::cli {
namespace {

class StatCommand : public Command {
 public:
  Synopsis synopsis() override {
    Synopsis synopsis{
        "stat", "Count instructions by thread and gaps by cause", "ptsb stat perf.data --json", {}};
    recording_.declare(synopsis.arguments);
    selection_.declare(synopsis.arguments);
    synopsis.arguments.push_back({"--json", &json_, "Print one JSON object"});
    synopsis.arguments.push_back(output_argument(output_));
    return synopsis;
  }

  Status run() override {
    FlowOptions options = selection_.options();
    options.counts_only = true;
    const Recording recording = recording_.open(output_);
    Results results(output_, recording);
    Decoding decoding(recording, options);
    const auto threads = decoding.fold<report::ThreadCounts>();

    const Flow& flow = decoding.flow();
    results.write(json_ ? report::statistics_json(recording, flow, threads)
                        : report::statistics_text(recording, flow, threads));
    results.commit(flow.code_needed());
    return decoding.conclude(!json_ && output_ == "-");
  }

 private:
  RecordingOptions recording_;
  FlowSelection selection_;
  bool json_ = false;
  std::string output_ = "-";
};

const Registered<StatCommand> stat_command;

}  // namespace
}  // namespace ptsb::cli

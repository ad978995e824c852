// ptsb export: a recording in the form that another tool reads.
#include "decoding.hpp"
#include "decoding_options.hpp"

namespace ptsb::cli {
namespace {

class ExportCommand : public Command {
 public:
  Synopsis synopsis() override {
    Synopsis synopsis{"export",
                      "Write a timeline for Perfetto, stacks for flame graphs, or ptxed's input",
                      "ptsb export perf.data --format perfetto -o timeline.json",
                      {}};
    recording_.declare(synopsis.arguments);
    selection_.declare(synopsis.arguments);
    synopsis.arguments.insert(
        synopsis.arguments.end(),
        {{"--format", &format_, "What to write", "NAME", {"perfetto", "folded"}, true},
         {"-o,--output", &output_,
          "The file to write (default: standard output); for ptxed, a folder", "PATH"}});
    return synopsis;
  }

  Status run() override {
    const FlowOptions options = selection_.options();
    const Recording recording = recording_.open();
    Results results(output_);
    const auto make_view = format_ == "perfetto" ? report::make_perfetto : report::make_folded;
    const auto view = make_view(Symbols(recording), results.writer());
    return Decoding(recording, options, !results.may_be_watched()).show(*view, results);
  }

 private:
  RecordingOptions recording_;
  FlowSelection selection_;
  std::string format_;
  std::string output_ = "-";
};

const Registered<ExportCommand> export_command;

}  // namespace
}  // namespace ptsb::cli

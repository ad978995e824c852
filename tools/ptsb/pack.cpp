// ptsb pack: a folder with a recording and the code that it needs.
#include "pack/pack.hpp"

#include "copies.hpp"
#include "decoding.hpp"
#include "decoding_options.hpp"
#include "messages.hpp"
#include "report/text.hpp"
#include "support/output_folder.hpp"

namespace ptsb::cli {
namespace {

class PackCommand : public Command {
 public:
  Synopsis synopsis() override {
    Synopsis synopsis{
        "pack",
        "Put a recording and the code it needs in a folder, to decode elsewhere",
        "ptsb pack perf.data -o crash && ptsb decode crash",
        {{"-o,--output", &options_.folder, "A new or empty folder", "DIR", {}, true},
         {"--debug-files", &options_.debug_files, "Add separate symbol and source-line files"}}};
    recording_.declare(synopsis.arguments);
    return synopsis;
  }

  Status run() override {
    if (options_.folder == "-") throw UsageError("-o needs a folder");
    pevent::support::OutputFolder::check_free(options_.folder);
    const Recording recording = recording_.open();
    report::PagesRun pages;
    const report::Tally tally = decode(recording, pages);
    const report::Packed packed = report::pack(recording, tally, pages, options_);
    list_copies(packed.copies);
    say(options_.folder + " holds the recording and " + report::counted(packed.files, "file") +
        " of code, " + report::counted(packed.bytes, "byte") + " in all");
    const Status status = conclude(recording, tally);
    return packed.copies.refusals.empty() ? status : Status::incomplete;
  }

 private:
  // Its jobs have ended when it returns, so none can take a Ctrl-C while the folder is filled.
  static report::Tally decode(const Recording& recording, report::PagesRun& pages) {
    Decoding decoding(recording, {});
    decoding.for_each([&](const Item& item) { pages.add(item); });
    return std::move(decoding).take_tally();
  }

  RecordingOptions recording_;
  report::PackOptions options_;
};

const Registered<PackCommand> pack_command;

}  // namespace
}  // namespace ptsb::cli

// ptsb pack: a folder with a recording and the code that it needs.
#include "sideband/pack.hpp"

#include "decoding.hpp"
#include "decoding_options.hpp"
#include "messages.hpp"
#include "report/copies.hpp"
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
    if (recording_.is_bare()) {
      throw UsageError(
          "only a perf recording can be packed, since a pack cannot keep the options of a bare "
          "trace; send its files and the command line");
    }
    if (options_.folder == "-") throw UsageError("-o needs a folder");
    // pack() checks this too, but by then standard input would have been used up.
    pevent::support::OutputFolder::check_free(options_.folder);
    const Recording recording = recording_.open();
    PackOptions options = options_;
    WatchedFlow watched(recording, options);
    const Packed packed = pack(recording, options);
    for (const auto& message : report::copy_messages(packed.copies, packed.refusals)) say(message);
    say(options_.folder + " holds the recording and " + report::counted(packed.files, "file") +
        " of code, " + report::counted(packed.bytes, "byte") + " in all");
    const Status status = conclude(recording, watched.completeness, watched.code);
    return packed.refusals.empty() ? status : Status::incomplete;
  }

 private:
  RecordingOptions recording_;
  PackOptions options_;
};

const Registered<PackCommand> pack_command;

}  // namespace
}  // namespace ptsb::cli

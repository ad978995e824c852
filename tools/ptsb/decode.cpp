// ptsb decode: the instructions that each thread executed.
#include "decoding.hpp"
#include "decoding_options.hpp"
#include "report/listing/listing.hpp"
#include "words.hpp"

namespace ptsb::cli {
namespace {

// As in perf, "a,b" chooses fields, while "+a,-b" changes the standard ones.
report::Fields parse_fields(const std::vector<std::string>& lists) {
  report::Fields fields = report::Fields::standard();
  bool first = true;
  for (const std::string& list : lists) {
    for (const std::string& word : split(list)) {
      const bool has_sign = word.starts_with('+') || word.starts_with('-');
      if (std::exchange(first, false) && !has_sign) fields = {};
      bool* const field = fields.find(word.substr(has_sign ? 1 : 0));
      if (field == nullptr) {
        throw UsageError("-F: " + in_quotes(word) + " is not one of " + report::Fields::names());
      }
      *field = !word.starts_with('-');
      if (word == "-sym") fields.symoff = false;
    }
  }
  return fields;
}

class DecodeCommand : public Command {
 public:
  Synopsis synopsis() override {
    Synopsis synopsis{"decode",
                      "List the instructions that each thread executed",
                      "ptsb decode perf.data --tid 4242 -F +disasm,+srcline",
                      {}};
    recording_.declare(synopsis.arguments);
    selection_.declare(synopsis.arguments);
    synopsis.arguments.insert(
        synopsis.arguments.end(),
        {{"-F,--fields", &fields_,
          "Fields to print, or with + and - to add and remove: " + report::Fields::names(), "LIST"},
         function_argument(functions_),
         {"--branches", &branches_, "A line for each taken branch"},
         {"--blocks", &blocks_, "A line for each run of straight-line code"},
         {"--events", &listing_.events,
          "Also PTWRITE, interrupts, transactions, power events and event trace"},
         {"--sideband", &sideband_, "Also sideband records, where they take effect"},
         {"--explain", &explain_, "Also the evidence for each change of thread and each doubt"},
         {"--json", &listing_.json, "Print JSON Lines"},
         output_argument(output_)});
    return synopsis;
  }

  Status run() override {
    if (branches_ && blocks_) throw UsageError("give either --branches or --blocks");
    if (branches_) listing_.unit = report::ListingOptions::Unit::branch;
    if (blocks_) listing_.unit = report::ListingOptions::Unit::block;
    listing_.fields = parse_fields(fields_);
    FlowOptions options = selection_.options();
    options.sideband_events = sideband_;
    options.explanations = explain_;
    options.comms_from_start = !functions_.empty();

    const Recording recording = recording_.open(output_);
    if (listing_.fields.time) recording_.remark_on_times();
    Results results(output_, recording);
    listing_.palette = report::Palette::choose(results.wants_colour());
    const Symbols symbols(recording);
    Decoding decoding(recording, options, !results.may_be_watched());
    const auto make_format = report::listing_formats(symbols, listing_);
    if (functions_.empty()) return decoding.show(make_format, results);
    return decoding.show(
        *report::make_function_listing(symbols, functions_, make_format(), results.writer()),
        results);
  }

 private:
  RecordingOptions recording_;
  FlowSelection selection_;
  report::ListingOptions listing_;
  std::vector<std::string> fields_, functions_;
  bool branches_ = false, blocks_ = false, sideband_ = false, explain_ = false;
  std::string output_ = "-";
};

const Registered<DecodeCommand> decode_command;

}  // namespace
}  // namespace ptsb::cli

// ptsb decode: the instructions that each thread executed.
#include "decoding.hpp"
#include "decoding_options.hpp"
#include "hints.hpp"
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
        const std::string hint(hint_for_field(word.substr(has_sign ? 1 : 0)));
        throw UsageError("-F: " + in_quotes(word) + " is not one of " + report::Fields::names() +
                         (hint.empty() ? "" : "; " + hint));
      }
      *field = !word.starts_with('-');
      if (word == "-sym") fields.symoff = false;
    }
  }
  return fields;
}

// The time of the recording's first flow. Its first timestamp is a little earlier.
Time time_of_first_flow(const Recording& recording) {
  Flow flow(recording, {.jobs = 1});
  while (const Item* item = flow.next()) {
    if (const auto* batch = std::get_if<Batch>(item)) return batch->runs.front().time;
    const auto* gap = std::get_if<Gap>(item);
    if (gap != nullptr && gap->address) return gap->place.time;
  }
  return start_time(recording);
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
         {"-S,--symbols", &symbols_,
          "Only instructions in these functions, or at these hex addresses", "NAME,..."},
         {"--addr-range", &address_range_, "With -S: this many bytes from each address", "N"},
         {"--dsos", &files_, "Only instructions in these files, by path or by name", "NAME,..."},
         {"--reltime", &relative_times_, "Count times from the recording's first instruction"},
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
    listing_.filter = code_filter();
    FlowOptions options = selection_.options();
    options.sideband_events = sideband_;
    options.explanations = explain_;
    options.for_call_stacks = !functions_.empty();

    const Recording recording = recording_.open(output_);
    if (listing_.fields.time) recording_.remark_on_times();
    Results results(output_, recording);
    listing_.palette = report::Palette::choose(results.wants_colour());
    if (relative_times_) listing_.start = time_of_first_flow(recording);
    const Symbols symbols(recording);
    Decoding decoding(recording, options, !results.may_be_watched());
    const auto make_format = report::listing_formats(symbols, listing_);
    const Status status =
        functions_.empty()
            ? decoding.show(make_format, results)
            : decoding.show(*report::make_function_listing(symbols, functions_, make_format(),
                                                           results.writer()),
                            results);
    if (listing_.filter) {
      for (const std::string& remark : listing_.filter->remarks()) say(remark);
    }
    return status;
  }

 private:
  // Null if all code is wanted.
  [[nodiscard]] std::shared_ptr<report::CodeFilter> code_filter() const {
    std::vector<report::CodeFilter::Word> words;
    for (const std::string& list : symbols_) {
      for (const std::string& text : list_names("--symbols", list)) {
        const std::optional<Address> address = parse_address(text);
        words.push_back({text, !address || text.front() > '9', address});
      }
    }
    if (address_range_ &&
        std::ranges::none_of(words, [](auto& word) { return word.address.has_value(); }))
      throw UsageError("--addr-range needs -S with an address");
    if (address_range_ == 0U) throw UsageError("--addr-range: at least 1");
    std::vector<std::string> files;
    for (const std::string& list : files_) {
      for (const std::string& name : list_names("--dsos", list)) files.push_back(name);
    }
    if (words.empty() && files.empty()) return nullptr;
    return std::make_shared<report::CodeFilter>(std::move(words), address_range_.value_or(1),
                                                files);
  }

  RecordingOptions recording_;
  FlowSelection selection_;
  report::ListingOptions listing_;
  std::vector<std::string> fields_, functions_, symbols_, files_;
  std::optional<std::uint64_t> address_range_;
  bool branches_ = false, blocks_ = false, sideband_ = false, explain_ = false,
       relative_times_ = false;
  std::string output_ = "-";
};

const Registered<DecodeCommand> decode_command;

}  // namespace
}  // namespace ptsb::cli

// ptsb dump: every record of a recording, or every packet of its trace.
#include "decoding_options.hpp"
#include "messages.hpp"
#include "pevent/print.hpp"
#include "print/filter.hpp"
#include "record/names.hpp"
#include "record/unreadable.hpp"
#include "report/packets.hpp"
#include "terminal.hpp"
#include "tracefs/recorded_formats.hpp"
#include "words.hpp"

namespace ptsb::cli {
namespace {

class DumpCommand final : public Command {
 public:
  Synopsis synopsis() override {
    Synopsis synopsis{"dump",
                      "Print every record of a recording, or every packet of its trace",
                      "ptsb dump --type mmap2,comm --sorted perf.data",
                      {}};
    auto& arguments = synopsis.arguments;
    input_.declare_input(arguments);
    arguments.push_back({"--type", &types_, "Only these types, by name or number", "TYPE,..."});
    selection_.declare_filters(arguments);
    arguments.insert(arguments.end(),
                     {{"--packets", &packets_, "The Intel PT packets, in place of the records"},
                      {"--sorted", &sorted_, "In time order, after the records that have no time"},
                      {"--json", &json_, "One JSON object a line"},
                      {"--sample-type", &sample_type_,
                       "FILE is bare records of this sample type: 0x86, or tid,time,cpu", "BITS"},
                      output_argument(output_)});
    input_.declare_bare_trace(arguments);
    return synopsis;
  }

  Status run() override {
    // A bare trace has no records.
    if (packets_ || input_.is_bare()) return dump_packets();
    const std::vector<pevent::RecordFilter> filters = make_filters();
    const pevent::Reader reader = input_.open_records(bare_layout());
    const pevent::tracefs::TracingData tracing = pevent::tracefs::recorded_formats(reader);
    Results results(output_);
    std::string text;
    pevent::Printer printer(
        text, json_ ? pevent::Printer::Style::json : pevent::Printer::Style::text, &tracing);
    pevent::UnreadableRecords unreadable;
    for (const pevent::Record& record :
         reader
             .records(sorted_ ? pevent::Order::time : pevent::Order::file,
                      pevent::Views::fleeting_without_trace)
             .value()) {
      if (std::ranges::none_of(filters, [&](auto& filter) { return filter.selects(record); }))
        continue;
      if (const auto printed = printer.print(record); !printed) unreadable.add(printed.error());
      results.write(text);
      text.clear();
    }
    results.commit();
    std::vector<pevent::Error> problems = tracing.damage;
    unreadable.append_to(problems);
    return report_problems(reader, problems);
  }

 private:
  Status dump_packets() {
    const FlowOptions chosen = selection_.options();
    if (!types_.empty() || sorted_ || sample_type_ || !chosen.pids.empty()) {
      throw UsageError(
          "--type, --pid, --sorted and --sample-type are for records, not for packets");
    }
    const Recording recording = input_.open(output_);
    if (!chosen.tids.empty() && !recording.buffers().empty() &&
        recording.buffers()[0].tid == no_tid) {
      throw UsageError(
          "--tid: the packets of this recording are by CPU, so select them with --cpu");
    }
    Results results(output_);
    std::vector<std::string> problems =
        report::list_packets(recording, chosen, json_, results.writer());
    results.commit();
    for (const pevent::Error& error : recording.damage()) say(error.message());
    for (const std::string& problem : problems) say(input_.path() + ": " + problem);
    return problems.empty() && recording.damage().empty() ? Status::complete : Status::incomplete;
  }

  // One for each range of time.
  [[nodiscard]] std::vector<pevent::RecordFilter> make_filters() const {
    const FlowOptions chosen = selection_.options();
    pevent::RecordFilter filter{{}, chosen.pids, chosen.tids, chosen.cpus, chosen.from, chosen.to};
    for (const std::string& list : types_) {
      for (const std::string& name : split(list)) {
        const auto type = pevent::record_type_named(name);
        if (!type)
          throw UsageError("--type: " + in_quotes(name) +
                           " is no record type, such as MMAP2 or 10");
        filter.types.push_back(*type);
      }
    }
    if (chosen.times.empty()) return {filter};
    std::vector<pevent::RecordFilter> filters;
    for (const TimeRange& range : chosen.times) {
      filter.from = range.from;
      filter.to = range.to;
      filters.push_back(filter);
    }
    return filters;
  }

  [[nodiscard]] std::optional<pevent::Layout> bare_layout() const {
    if (!sample_type_) return {};
    const auto bits = pevent::sample_type_named(*sample_type_);
    if (!bits)
      throw UsageError("--sample-type: " + in_quotes(*sample_type_) +
                       " is neither a number nor names such as tid,time,cpu");
    return pevent::Layout{.sample_type = *bits};
  }

  RecordingOptions input_;
  FlowSelection selection_;
  std::vector<std::string> types_;
  std::optional<std::string> sample_type_;
  std::string output_ = "-";
  bool packets_ = false, sorted_ = false, json_ = false;
};

const Registered<DumpCommand> dump_command;

}  // namespace
}  // namespace ptsb::cli

// ptsb dump: every record of a recording.
#include "decoding_options.hpp"
#include "messages.hpp"
#include "pevent/print.hpp"
#include "print/filter.hpp"
#include "record/names.hpp"
#include "record/unreadable.hpp"
#include "terminal.hpp"
#include "tracefs/recorded_formats.hpp"
#include "words.hpp"

namespace ptsb::cli {
namespace {

class DumpCommand final : public Command {
 public:
  Synopsis synopsis() override {
    Synopsis synopsis{"dump",
                      "Print every record of a recording",
                      "ptsb dump --type mmap2,comm --sorted perf.data",
                      {}};
    auto& arguments = synopsis.arguments;
    input_.declare_input(arguments);
    arguments.push_back({"--type", &types_, "Only these types, by name or number", "TYPE,..."});
    selection_.declare_filters(arguments);
    arguments.insert(arguments.end(),
                     {{"--sorted", &sorted_, "In time order, after the records that have no time"},
                      {"--json", &json_, "One JSON object a line"},
                      {"--sample-type", &sample_type_,
                       "FILE is bare records of this sample type: 0x86, or tid,time,cpu", "BITS"},
                      output_argument(output_)});
    return synopsis;
  }

  Status run() override {
    const pevent::RecordFilter filter = make_filter();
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
      if (!filter.selects(record)) continue;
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
  [[nodiscard]] pevent::RecordFilter make_filter() const {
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
    return filter;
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
  bool sorted_ = false, json_ = false;
};

const Registered<DumpCommand> dump_command;

}  // namespace
}  // namespace ptsb::cli

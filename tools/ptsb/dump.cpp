#include "decoding_options.hpp"
#include "input_problems.hpp"
#include "pevent/print.hpp"
#include "pevent/tracefs.hpp"
#include "print/filter.hpp"
#include "terminal.hpp"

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
    const pevent::Reader reader = open();
    const pevent::tracefs::TracingData tracing = tracing_data(reader);
    Results results(output_);
    std::string text;
    pevent::Printer printer(
        text, json_ ? pevent::Printer::Style::json : pevent::Printer::Style::text, &tracing);
    std::optional<pevent::Error> first_unreadable;
    std::uint64_t unreadable = 0;
    for (const pevent::Record& record :
         reader.records(sorted_ ? pevent::Order::time : pevent::Order::file).value()) {
      if (!filter.selects(record)) continue;
      if (const auto printed = printer.print(record); !printed && unreadable++ == 0)
        first_unreadable = printed.error();
      results.write(text);
      text.clear();
    }
    results.commit();
    if (first_unreadable) problems_.push_back(and_others(*first_unreadable, unreadable));
    return report_problems(reader, problems_);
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

  [[nodiscard]] pevent::Reader open() const {
    if (!sample_type_) return pevent::Reader::open(input_.path()).value();
    const auto bits = pevent::sample_type_named(*sample_type_);
    if (!bits)
      throw UsageError("--sample-type: " + in_quotes(*sample_type_) +
                       " is neither a number nor names such as tid,time,cpu");
    return pevent::Reader::open_bare(input_.path(), {.sample_type = *bits}).value();
  }

  // Damaged formats cost only their tracepoints' fields.
  pevent::tracefs::TracingData tracing_data(const pevent::Reader& reader) {
    const pevent::Bytes bytes = reader.features().tracing_data;
    const auto parsed = pevent::tracefs::parse_tracing_data(bytes);
    // Its place in the file is known unless it came out of a wrapper.
    const std::uint64_t start = reinterpret_cast<std::uintptr_t>(bytes.data()) -
                                reinterpret_cast<std::uintptr_t>(reader.bytes().data());
    for (const pevent::Error& error : parsed ? parsed->damage : std::vector{parsed.error()}) {
      problems_.push_back({error.code, reader.name(), {}, error.cause});
      if (start < reader.bytes().size()) problems_.back().offset = start + error.offset.value_or(0);
    }
    return parsed ? *parsed : pevent::tracefs::TracingData{};
  }

  RecordingOptions input_;
  FlowSelection selection_;
  std::vector<std::string> types_;
  std::optional<std::string> sample_type_;
  std::string output_ = "-";
  bool sorted_ = false, json_ = false;
  std::vector<pevent::Error> problems_;
};

const Registered<DumpCommand> dump_command;

}  // namespace
}  // namespace ptsb::cli

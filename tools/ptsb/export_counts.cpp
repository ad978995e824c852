#include "export_counts.hpp"

#include "decoding.hpp"
#include "messages.hpp"
#include "report/counts/count_exports.hpp"

namespace ptsb::cli {

void CountFormats::declare(std::vector<Argument>& arguments) {
  arguments.insert(
      arguments.end(),
      {{"--binary", &binaries_,
        "For bolt and llvm, the program or library to profile; for lcov, each one to cover "
        "(default: all but the system's libraries)",
        "PATH"},
       {"--source-prefix", &source_prefixes_,
        "For lcov: sources that were compiled in the folder OLD are in NEW; may be repeated",
        "OLD=NEW"},
       {"--keep-missing-sources", &keeps_missing_sources_,
        "For lcov: also write sources that are not found here, which genhtml refuses"}});
}

void CountFormats::check(const std::string& format) const {
  if (format != "lcov" && (keeps_missing_sources_ || !source_prefixes_.empty())) {
    throw UsageError("--source-prefix and --keep-missing-sources are only for --format lcov");
  }
  if (!has(format) && !binaries_.empty()) {
    throw UsageError("--binary is only for --format lcov, bolt and llvm");
  }
  if (has(format) && format != "lcov" && binaries_.size() != 1) {
    throw UsageError("--format " + format +
                     " needs one --binary PATH: the program or library to optimize");
  }
}

Status CountFormats::run(const std::string& format, RecordingOptions& input,
                         const FlowOptions& options, const std::string& output) const {
  report::CoverageOptions wanted;
  wanted.keeps_missing_sources = keeps_missing_sources_;
  for (const std::string& prefix : source_prefixes_) {
    const std::size_t equals = prefix.find('=');
    if (equals == 0 || equals == std::string::npos) {
      throw UsageError("--source-prefix: '" + prefix + "' is not OLD=NEW");
    }
    wanted.source_prefixes.emplace_back(prefix.substr(0, equals), prefix.substr(equals + 1));
  }
  for (const std::string& path : binaries_) wanted.binaries.push_back(Binary::open(path).value());

  const Recording recording = input.open(output);
  Results results(output, recording);
  Decoding decoding(recording, options);
  const auto counts = decoding.fold<EdgeCounts>();
  const report::CountedFlow counted{recording, options, decoding.flow(), counts};
  const auto optimizer = format == "bolt" ? report::Optimizer::bolt : report::Optimizer::llvm;
  const report::CountExport exported =
      format == "lcov" ? report::export_lcov(counted, wanted)
                       : report::export_branches(counted, wanted.binaries.front(), optimizer);
  if (exported.failure.empty()) {
    results.write(exported.text);
    results.commit(decoding.flow().code_needed());
  }
  const Status status = decoding.conclude();
  for (const std::string& remark : exported.remarks) say(remark);
  if (!exported.failure.empty()) throw std::runtime_error(exported.failure);
  return exported.text.empty() ? Status::incomplete : status;
}

}  // namespace ptsb::cli

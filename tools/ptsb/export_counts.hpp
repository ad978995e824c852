// The formats of `ptsb export` that are made of counts: lcov, bolt and llvm.
#pragma once

#include "command.hpp"
#include "decoding_options.hpp"

namespace ptsb::cli {

class CountFormats {
 public:
  // Appends --binary and the options for sources.
  void declare(std::vector<Argument>& arguments);
  static bool has(const std::string& format) {
    return format == "lcov" || format == "bolt" || format == "llvm";
  }
  // Throws UsageError unless the options given are those of the format, which may be any.
  void check(const std::string& format) const;
  Status run(const std::string& format, RecordingOptions& input, const FlowOptions& options,
             const std::string& output) const;

 private:
  std::vector<std::string> binaries_, source_prefixes_;
  bool keeps_missing_sources_ = false;
};

}  // namespace ptsb::cli

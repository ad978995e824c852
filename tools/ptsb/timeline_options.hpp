// The arguments that thin out a Perfetto timeline.
#pragma once

#include "decoding_options.hpp"
#include "report/calls/stack_views.hpp"
#include "words.hpp"

namespace ptsb::cli {

class TimelineOptions {
 public:
  void declare(std::vector<Argument>& arguments) {
    arguments.insert(arguments.end(),
                     {{"--min-duration", &min_duration_,
                       "For perfetto: only calls that take this long, such as 10us", "TIME"},
                      {"--depth", &depth_, "For perfetto: only this many levels", "N"},
                      function_argument(functions_)});
    arguments.back().help.replace(0, 1, "For perfetto: o");
  }

  // Throws UsageError, also if any is given for another format.
  [[nodiscard]] report::TimelineFilter filter(const std::string& format) const {
    if (format != "perfetto" && (min_duration_ || depth_ || !functions_.empty()))
      throw UsageError("--min-duration, --depth and --function are for --format perfetto");
    if (depth_ == 0U) throw UsageError("--depth: at least 1");
    return {min_duration_ ? parse_duration("--min-duration", *min_duration_) : 0,
            depth_.value_or(SIZE_MAX), functions_};
  }

 private:
  std::optional<std::string> min_duration_;
  std::optional<std::uint64_t> depth_;
  std::vector<std::string> functions_;
};

}  // namespace ptsb::cli

// The options that describe the processor which wrote a bare trace.
#pragma once

#include <intel-pt.h>

#include <array>

#include "command.hpp"
#include "pevent/time.hpp"

namespace ptsb::cli {

class ProcessorOptions {
 public:
  // Its model, its clocks and its address filters.
  std::vector<Argument> arguments();

  // Both throw UsageError.
  [[nodiscard]] pt_config config() const;
  // Missing without --tsc-freq.
  [[nodiscard]] std::optional<pevent::TimeConv> clock() const;

 private:
  using Value = std::optional<std::string>;
  struct Filter {
    Value use, first, last;
  };

  [[nodiscard]] pt_conf_addr_filter filters() const;

  Value model_, tsc_frequency_, mtc_frequency_, nominal_ratio_, crystal_ticks_, tsc_ticks_;
  std::array<Filter, 4> filters_;
};

}  // namespace ptsb::cli

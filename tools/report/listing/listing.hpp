// A line for each instruction, branch or block.
#pragma once

#include "report/listing/code_filter.hpp"
#include "report/listing/fields.hpp"
#include "sideband/flow.hpp"

namespace ptsb::report {

struct ListingOptions {
  enum class Unit : std::uint8_t { instruction, branch, block };

  Unit unit = Unit::instruction;
  Fields fields = Fields::standard();
  bool json = false;
  bool events = false;  // sideband events are always shown, since they come only when asked for
  Palette palette;
  std::shared_ptr<CodeFilter> filter{};  // null for all code
  Time start{};                          // times count from here
};

// Makes a Format for each job of one Flow.
std::function<Flow::Format()> listing_formats(const Symbols& symbols,
                                              const ListingOptions& options);

}  // namespace ptsb::report

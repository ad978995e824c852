// The outputs that are made from call stacks.
#pragma once

#include <functional>
#include <memory>

#include "report/calls/function_filter.hpp"
#include "report/text.hpp"
#include "sideband/flow.hpp"

namespace ptsb::report {

using Write = std::function<void(std::string_view)>;

inline constexpr const char* unknown_frame_remark = " [the calls around it may have ended]";

class StackView {
 public:
  virtual ~StackView() = default;
  // Takes every item of a Flow, in order.
  virtual void add(const Item& item) = 0;
  virtual void finish() = 0;
  // Messages for the user, once it is finished.
  [[nodiscard]] virtual std::vector<std::string> remarks() const { return {}; }
};

struct CallTraceOptions {
  std::size_t depth = SIZE_MAX;        // levels to show, counted from `functions` if there are any
  std::vector<std::string> functions;  // each a FunctionPattern; empty for all
  bool stacks = false;                 // show the stack at each call of those
  Naming naming{};
  bool json = false;
  Palette palette;
  // How many lines are held back, so that durations and revealed callers can be filled in.
  std::size_t window = std::size_t{1} << 18;
};

// The calls that a timeline keeps.
struct TimelineFilter {
  std::uint64_t min_duration = 0;  // in nanoseconds
  std::size_t depth = SIZE_MAX;    // these two are as in CallTraceOptions
  std::vector<std::string> functions{};
};

std::unique_ptr<StackView> make_call_trace(const Symbols& symbols, CallTraceOptions options,
                                           Write write);
// The JSON form of the Trace Event Format. Its times count from `start`.
std::unique_ptr<StackView> make_perfetto(const Symbols& symbols, const Naming& naming, Time start,
                                         Write write, const TimelineFilter& filter = {});
// "comm;outer;inner INSTRUCTIONS".
std::unique_ptr<StackView> make_folded(const Symbols& symbols, const Naming& naming, Write write);
// The text of `format` for what runs during calls of `functions`, and for every gap.
std::unique_ptr<StackView> make_function_listing(const Symbols& symbols,
                                                 const std::vector<std::string>& functions,
                                                 Flow::Format format, Write write);

}  // namespace ptsb::report

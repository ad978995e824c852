// The outputs that are made from call stacks.
#pragma once

#include <functional>
#include <memory>

#include "report/text.hpp"
#include "sideband/call_stacks.hpp"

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
  std::vector<std::string> functions;  // names or shell patterns; empty for all
  bool json = false;
  Palette palette;
  // How many lines are held back, so that durations and revealed callers can be filled in.
  std::size_t window = std::size_t{1} << 18;
};

std::unique_ptr<StackView> make_call_trace(const Symbols& symbols, CallTraceOptions options,
                                           Write write);
// The JSON form of the Trace Event Format.
std::unique_ptr<StackView> make_perfetto(const Symbols& symbols, Write write);
// "comm;outer;inner INSTRUCTIONS".
std::unique_ptr<StackView> make_folded(const Symbols& symbols, Write write);

}  // namespace ptsb::report

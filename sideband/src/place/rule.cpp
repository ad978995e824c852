#include "place/rule.hpp"

namespace ptsb::flow {
namespace {

struct RuleWords {
  std::string_view name, reason;
};

RuleWords words_for(Rule rule) {
  switch (rule) {
    case Rule::own_buffer:
      return {"own_buffer", "A per-thread buffer holds the trace of one thread."};
    case Rule::only_thread:
      return {"only_thread", "No other traced thread was alive."};
    case Rule::aux_record:
      return {"aux_record",
              "An AUX record comes after its bytes, and names the thread that ran at their end."};
    case Rule::time:
      return {"time", "The timestamps around this trace lie between two context switches."};
    case Rule::switch_order:
      return {"switch_order", "Threads run on a CPU in the order of its switch records."};
    case Rule::switch_to:
      return {"switch_to",
              "While tracing is on, the thread changes at __switch_to and only there."};
    case Rule::resumption:
      return {"resumption", "A thread resumes where it stopped, unless it takes a signal."};
    case Rule::callers:
      return {"callers", "A thread returns to its own callers, and not to another thread's."};
    case Rule::child_start:
      return {"child_start", "A new thread starts after the system call that made it."};
    case Rule::system_call:
      return {"system_call", "A thread replaces its own code or program only in a system call."};
    case Rule::version_order:
      return {"version_order", "Code that has been replaced does not come back."};
    case Rule::running_code:
      return {"running_code", "Code is not replaced under a thread that is running it."};
    case Rule::code:
      return {"code", "The right code decodes up to the next address that the trace names."};
    case Rule::tie:
      return {"tie", "Neither records, time, where threads stopped nor the code tell them apart."};
    case Rule::contradiction:
      return {"contradiction", "Close by, no thread and code fit both the trace and the records."};
    case Rule::lost_records:
      return {"lost_records", "Records were lost, or are in no known order."};
    case Rule::too_many:
      return {"too_many", "More threads or versions of the code are possible than are tried."};
  }
  return {};
}

}  // namespace

std::string_view name(Rule rule) { return words_for(rule).name; }
std::string_view reason(Rule rule) { return words_for(rule).reason; }

}  // namespace ptsb::flow

// Names the rules of placement, which `ptsb decode --explain` prints, and sets what it costs a path
// to go against them.
#pragma once

#include <cstdint>
#include <string_view>

namespace ptsb::flow {

// words_for() in rule.cpp says what each rests on. The last four are no rules, but reasons for a
// doubt.
enum class Rule : std::uint8_t {
  own_buffer,
  only_thread,
  aux_record,
  time,
  switch_order,
  switch_to,
  resumption,
  callers,
  child_start,
  system_call,
  version_order,
  running_code,
  code,

  tie,
  contradiction,
  lost_records,
  too_many,
};

std::string_view name(Rule rule);
// The behaviour of the kernel or the processor that the rule rests on, as a sentence.
std::string_view reason(Rule rule);

using Cost = std::int32_t;

namespace cost {

// A change of thread with no switch record. It only breaks ties.
inline constexpr Cost unrecorded_switch = 1;
// Code that cannot be found rules nothing out. It only loses to code that fits 30 segments in a
// row.
inline constexpr Cost missing_code = 3;
// A thread starts at some address, and the path does not know where it had stopped.
inline constexpr Cost unknown_start = 50;
// A path is ruled out if it costs this much more than the best. So resuming at a known stop rules
// out a signal, while an unknown start neither rules out a signal nor is ruled out by a known stop.
inline constexpr Cost margin = 90;
// Possible, but it takes a signal or a program that is about to crash.
inline constexpr Cost unlikely = 100;
// The kernel does not work that way. Finite, so that odd sideband still gets the best answer.
inline constexpr Cost impossible = 1000;
// The trace contradicts the code.
inline constexpr Cost mismatch = 3000;

}  // namespace cost

// The sum of the costs of giving one segment to one candidate.
struct Penalty {
  Cost cost = 0;
  Rule rule = Rule::tie;  // the rule that cost the most

  void add(Rule by, Cost more) {
    if (more > cost) rule = by;
    cost += more;
  }
};

}  // namespace ptsb::flow

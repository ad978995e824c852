// The kinds of evidence for whose code a segment ran, and what going against each one costs.
#pragma once

#include <cstdint>
#include <string_view>

namespace ptsb::flow {

// docs/architecture.md lists them. The last four only say why something stays open.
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

// Only breaks ties.
inline constexpr Cost unrecorded_switch = 1;
// Missing code refutes nothing. It loses to code that has fitted 30 segments in a row.
inline constexpr Cost missing_code = 3;
// A thread starts somewhere, and where it had stopped is not known.
inline constexpr Cost unknown_start = 50;
// A rival is ruled out if it costs this much more. So a known stop beats a signal, while an unknown
// stop neither beats a signal nor loses to a known stop.
inline constexpr Cost margin = 90;
// Possible, but it takes a signal or a program that is about to crash.
inline constexpr Cost unusual = 100;
// The kernel does not work that way. Finite, so that odd sideband still gets the best answer.
inline constexpr Cost impossible = 1000;
inline constexpr Cost misfit = 3000;

}  // namespace cost

// The sum of what speaks against one step of a path.
struct Objection {
  Cost cost = 0;
  Rule rule = Rule::tie;  // that costs the most

  void add(Rule by, Cost more) {
    if (more > cost) rule = by;
    cost += more;
  }
};

}  // namespace ptsb::flow

// Walks a segment through one candidate's code, and keeps what the rules ask about.
#pragma once

#include "place/callers.hpp"
#include "place/candidates.hpp"
#include "walk/segment_walker.hpp"

namespace ptsb::flow {

// Where a thread's user code left off.
struct Departure {
  std::optional<Address> address;  // of its next instruction
  std::optional<Address> block;    // that it ran last
  bool may_be_system_call = true;
  bool may_be_sigreturn = true;

  // A system call can be restarted, and `int` and `sysenter` come back an instruction later.
  [[nodiscard]] bool resumes_at(Address begin) const {
    constexpr std::uint64_t system_call_size = 2;
    return address &&
           (begin == *address || (may_be_system_call && (begin + system_call_size == *address ||
                                                         begin == *address + system_call_size)));
  }
  bool operator==(const Departure&) const = default;
};

struct Trial {
  CodeView code;
  Reliance reliance;
  std::uint64_t flow = 0;  // a hash of the addresses that ran; 0 if it has no rivals
  Position after;
  std::uint64_t start = 0, end = 0;  // fingerprints of the positions before and after it

  bool misfits = false;                 // the trace contradicts the code
  bool unmapped = false;                // it runs where nothing is mapped
  bool lacks_code = false;              // it runs code that cannot be found
  std::optional<Address> lacking_load;  // the first place in anonymous memory with no JIT code

  // Of user code.
  Departure departure;
  CallEffect calls;
  bool begins_after_system_call = false;

  // Of kernel code.
  bool switches = false;        // its first instruction is the first of __switch_to
  bool hides_switches = false;  // some of it was not followed, or __switch_to is not known
  std::optional<std::size_t> later_switch;  // the middle one of the other runs that begin there
};

// One for each job.
class TrialWalker {
 public:
  TrialWalker(SegmentWalker& walker, const TraceConfig& config)
      : walker_(walker), config_(config) {}

  // `trial` has its code, and in `after` the position to start from. Unless it `has_rivals`, there
  // is no hash of the flow, and no switch is looked for.
  void walk(const Scan& scan, const Segment& segment, std::optional<Address> switch_address,
            bool has_rivals, Trial& trial);
  Progress progress_before(std::size_t run, const Segment& segment, const Position& start,
                           const CodeView& code);
  // The runs up to the first fault. Valid until the next call.
  std::span<const Run> runs_of(const Scan& scan, const Segment& segment, Position start,
                               const CodeView& code);

 private:
  [[nodiscard]] Departure departure_of(const Segment& segment, const Walked& walked,
                                       const Position& at);
  [[nodiscard]] bool follows_system_call(Address address);

  SegmentWalker& walker_;
  const TraceConfig& config_;
  RunBuffer runs_;
};

}  // namespace ptsb::flow

// What byte offsets and time say about whose code a segment ran.
#pragma once

#include "flow/recording/parts.hpp"
#include "flow/walk/code_view.hpp"

namespace ptsb::flow {

// A thread, and the state of its code when a segment begins.
struct Context {
  const Stint* stint = nullptr;
  const Version* mapped = nullptr;  // these two are null with no thread
  const Version* jit = nullptr;
  const Version* kernel = nullptr;

  [[nodiscard]] const ThreadLife* thread() const {
    return stint != nullptr ? stint->thread : nullptr;
  }
  [[nodiscard]] CodeView user_code() const;
  [[nodiscard]] CodeView code_for(const Segment& segment) const {
    return segment.kernel ? CodeView{.kernel = &kernel->space} : user_code();
  }
};

struct Candidates {
  Interval when;
  std::vector<Context> contexts;  // never empty; oldest first
  Doubt doubt = Doubt::none;      // that none of them is right
  bool jit_complete = true;       // else some versions of JIT code were left out
  bool may_change_inside = false;
};

class CandidateFinder {
 public:
  explicit CandidateFinder(const Recording::Parts& parts) : parts_(parts) {}

  // For the trace in [begin, end) whose own times are `earliest` and so on.
  [[nodiscard]] Interval interval(const TraceStream& stream, const Stretch& stretch,
                                  std::uint64_t begin, std::uint64_t end, Time earliest,
                                  Time latest_begin, Time latest_end) const;
  // `sees_switches`: walking kernel code will show where it switches threads.
  void find(const Lane& lane, const Segment& segment, const Interval& when, bool sees_switches,
            Candidates& found);

 private:
  void find_stints(const Lane& lane, bool kernel, Tick earliest, Tick latest, Candidates& found);

  const Recording::Parts& parts_;
  std::vector<const Stint*> stints_;
  History::Choices mapped_, jit_, kernel_;
};

// Those in which a thread may have been on the lane at some point of [earliest, latest].
std::span<const Stint> stints_during(const Lane& lane, Tick earliest, Tick latest);

}  // namespace ptsb::flow

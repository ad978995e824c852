// The first step of placement. It lists the threads, programs and versions of code that the records
// and the timestamps allow for a segment, without walking it. Most segments get just one candidate.
#pragma once

#include "place/attribution.hpp"
#include "place/interval.hpp"

namespace ptsb::flow {

using VersionRanges = ByLayer<VersionRange>;

struct Candidate {
  const Slice* slice = nullptr;
  const ThreadLife* thread = nullptr;
  const Program* program = nullptr;  // null if `thread` is
  VersionRanges versions{};          // those that the segment may have run in
  Tick earliest{};                   // at which the segment can have begun
  // Records about it may be lost, so neither its code nor its last stop can rule it out.
  bool may_lack_records = false;
  bool may_be_unordered = false;  // its mappings may have been made in an unknown order
  // An earlier slice of the same thread with the same code. A path that can take that one skips
  // this.
  const Slice* equivalent_slice = nullptr;

  // Whether an address with no mapping rules this candidate out. A process with no FORK or COMM
  // record has mappings that were not recorded. Idle tasks have no user mappings at all.
  [[nodiscard]] bool has_known_mappings() const {
    return thread != nullptr && !may_lack_records &&
           (thread->process->mappings_recorded || thread->thread.tid == Tid{0});
  }
};

struct Candidates {
  Interval when;
  Tick earliest_end{};         // by the last timestamp inside the segment
  std::vector<Candidate> all;  // never empty; in the order of their slices
  // What holds whichever is chosen: the rule that narrowed the list, or a doubt if the right
  // candidate may be missing from it.
  Attribution common;
  bool spans_switch = false;  // the thread may change inside the segment
  bool spans_exec = false;    // it may do so by an exec, in which a thread takes its leader's tid
  bool needs_search = false;  // there is a choice of thread or of code
};

// Whether a thread ran on no other CPU between two of its slices.
bool stayed_on_cpu(const Slice& earlier, const Slice& later);

// Each job has its own.
class CandidateFinder {
 public:
  // With `explains`, it spends time on telling whether timestamps or AUX records narrowed the list.
  CandidateFinder(const Timeline& timeline, const TraceConfig& config, const code::CodeFinder& code,
                  bool explains)
      : timeline_(timeline), config_(config), code_(code), explains_(explains) {}

  // Sets the trace that the following segments come from.
  void select(const BufferTrace& trace, const Stretch& stretch);
  // Valid until the next call.
  const Candidates& find(const Segment& segment);
  // The attribution for one candidate of the last find(), with the newest of these versions.
  [[nodiscard]] Attribution attribute(const Candidate& candidate,
                                      const VersionRanges& versions) const;
  // How many of the segments after the last find()'s are user code that their timestamps put in its
  // slice, with no AUX record among them.
  [[nodiscard]] std::size_t count_in_same_slice(std::span<const Segment> next) const;
  // The attribution of the first of such segments, if all have the same but for its tick.
  std::optional<Attribution> attribute_all(std::span<const Segment> segments);
  // The AUX record of the stop, if the kernel stopped the trace between this kernel segment and
  // `next_offset`.
  [[nodiscard]] const Anchor* stop_after(const Segment& segment, std::uint64_t next_offset) const;
  // The address of __switch_to, where the kernel changes threads, if the symbol is known.
  std::optional<Address> switch_address();

 private:
  void find_slices(const Segment& segment);
  [[nodiscard]] bool is_narrowed_by_time(const Segment& segment) const;
  void find_live_threads(const Segment& segment);
  void add(const Slice* slice, const ThreadLife* thread, bool kernel);
  void drop_unlikely(const Segment& segment);
  void find_equivalent_slices();
  [[nodiscard]] Tick arrival_on_cpu(const ThreadLife& thread) const;

  const Timeline& timeline_;
  const TraceConfig& config_;
  const code::CodeFinder& code_;
  bool explains_;
  const BufferTrace* trace_ = nullptr;
  const Stretch* stretch_ = nullptr;
  std::optional<std::optional<Address>> switch_address_;  // empty until it is looked up
  ScheduleHint hint_;
  Candidates found_;
  // Whether `found_` is for kernel code. Missing if it cannot be reused for the next segment.
  std::optional<bool> found_for_kernel_;

  // For recordings without switch records: all threads by their start, and of the first `unborn_`
  // of them those that had not exited by `live_from_`.
  std::vector<const ThreadLife*> by_birth_, live_;
  std::size_t unborn_ = 0;
  Tick live_from_{};
};

}  // namespace ptsb::flow

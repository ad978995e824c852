// The threads and programs that the records and the time allow for a segment. Needs no code.
#pragma once

#include "place/attribution.hpp"
#include "place/interval.hpp"

namespace ptsb::flow {

using VersionRanges = ByLayer<VersionRange>;

struct Candidate {
  const Slice* slice = nullptr;
  const ThreadLife* thread = nullptr;
  const Program* program = nullptr;  // null with no thread
  VersionRanges versions{};
  Tick earliest{};
  bool may_lack_records = false;  // so nothing that its code or its stops say counts against it
  bool may_be_unordered = false;  // Program::unordered holds by then
  // An earlier slice that serves as well, if a path can still take it.
  const Slice* twin = nullptr;

  // A process that no record announces has mappings that no record lists. Idle tasks have none.
  [[nodiscard]] bool has_known_mappings() const {
    return thread != nullptr && !may_lack_records &&
           (thread->process->announced || thread->thread.tid == Tid{0});
  }
};

struct Candidates {
  Interval when;
  Tick earliest_end{};
  std::vector<Candidate> all;  // never empty; in the order of their slices
  Attribution open;            // has a doubt if none of them may be right, and else the rule
  bool spans_switch = false;   // the thread may change inside the segment
  bool spans_exec = false;     // and do so with no switch, by taking its leader's tid
  bool needs_search = false;
};

// Whether a thread ran on no other CPU between two of its slices.
bool stayed_on_cpu(const Slice& earlier, const Slice& later);

// One for each job.
class CandidateFinder {
 public:
  // `explains`: it is worth some time to name the very rule that leaves one candidate.
  CandidateFinder(const Timeline& timeline, const TraceConfig& config, const code::CodeFinder& code,
                  bool explains)
      : timeline_(timeline), config_(config), code_(code), explains_(explains) {}

  void select(const BufferTrace& trace, const Stretch& stretch);
  // Valid until the next call.
  const Candidates& find(const Segment& segment);
  // The attribution that follows from taking a candidate of the last segment, in the newest of
  // these versions.
  [[nodiscard]] Attribution attribute(const Candidate& candidate,
                                      const VersionRanges& versions) const;
  // The AUX record, if kernel trace stops between this segment and `next_offset`.
  [[nodiscard]] const Anchor* stop_after(const Segment& segment, std::uint64_t next_offset) const;
  // Where the kernel changes threads, if the symbol is known.
  std::optional<Address> switch_address();

 private:
  void find_slices(const Segment& segment);
  [[nodiscard]] bool is_narrowed_by_time(const Segment& segment) const;
  void find_live_threads(const Segment& segment);
  void add(const Slice* slice, const ThreadLife* thread, bool kernel);
  void drop_unlikely(const Segment& segment);
  void find_twins();
  [[nodiscard]] Tick arrival_on_cpu(const ThreadLife& thread) const;

  const Timeline& timeline_;
  const TraceConfig& config_;
  const code::CodeFinder& code_;
  bool explains_;
  const BufferTrace* trace_ = nullptr;
  const Stretch* stretch_ = nullptr;
  std::optional<std::optional<Address>> switch_address_;
  Candidates found_;
  std::optional<bool> found_for_kernel_;  // missing if `found_` cannot serve another segment

  // Without switch records: of the threads before `unborn_`, those that had not ended by
  // `live_from_`.
  std::vector<const ThreadLife*> by_birth_, live_;
  std::size_t unborn_ = 0;
  Tick live_from_{};
};

}  // namespace ptsb::flow

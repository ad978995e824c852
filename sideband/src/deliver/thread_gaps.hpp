// Trace that is lost on one CPU takes flow from every thread that ran there meanwhile. This gives
// each of those threads a gap of its own, so that no listing of one thread hides the loss.
#pragma once

#include "deliver/pauses.hpp"
#include "deliver/selection.hpp"
#include "timeline/prefetch.hpp"

namespace ptsb::flow {

class ThreadGaps {
 public:
  // `cut`: the recording ends early. The pauses that the items show are noted in `pauses`.
  ThreadGaps(const Timeline& timeline, const TraceConfig& config,
             std::span<const BufferTrace> traces, bool cut, const Selection& selection,
             PauseHistory& pauses);

  // Takes the items in merged order, and appends the gaps that must come before this one.
  void add_gaps_before(const DecodedItem& decoded, std::vector<Item>& gaps);
  // Loads what is known of the thread of an item that comes soon.
  [[gnu::always_inline]] void expect(const DecodedItem& decoded) const {
    if (const auto* batch = std::get_if<Batch>(&decoded.item))
      prefetch(&threads_[batch->place.thread.serial]);
  }
  // Takes each selected item, and appends a gap if its thread was last selected in an earlier range
  // of time, or has since run on a CPU that is left out.
  void add_gap_for_hole(const DecodedItem& decoded, std::vector<Item>& gaps);
  // Call this after the last item. It appends the gaps of the threads that had no flow after a
  // loss.
  void add_last_gaps(std::vector<Item>& gaps);

 private:
  // A span of time for which one buffer's trace is missing. `to` is last_tick until it has ended.
  struct Loss {
    Tick from{}, to = last_tick;
    GapCause cause{};
    const Schedule* schedule = nullptr;
    std::uint32_t buffer = 0;
    std::uint64_t offset = 0;

    [[nodiscard]] Gap gap_at(const Place& place) const;
  };
  // A thread's last item so far.
  struct LastSeen {
    const Slice* slice = nullptr;
    Tick tick{};
    bool ends_in_gap = false;
    bool ended = false;
    std::size_t losses_passed = 0;          // how many losses that slice's buffer had by then
    std::optional<Time> selected_time;      // of its last selected batch or gap
    const Slice* selected_slice = nullptr;  // the same

    // About its last user code.
    const Slice* user_slice = nullptr;
    Tick user_tick{};
    Time user_time{};
    const Program* program = nullptr;
    ResumePoint resume;
  };
  // A loss during which a thread may have run.
  struct Overlap {
    Tick since;  // the earliest tick at which it may have
    const Loss* loss;
  };

  [[nodiscard]] std::optional<Gap> gap_before(const DecodedItem& decoded, const LastSeen& last,
                                              bool goes_on);
  [[nodiscard]] bool ran_on_other_cpu(const DecodedItem& decoded, const Slice* since) const;
  void end_thread(const ThreadLife& thread, std::vector<Item>& gaps);
  void end_threads_with_same_tid(const ThreadLife& thread, std::vector<Item>& gaps);
  // Begins a loss in the item's buffer, or ends the open one. Returns how many that buffer has had.
  std::size_t track_loss(const DecodedItem& decoded, bool begins_loss);
  // The first loss that overlaps one of the thread's slices, from where it was last seen to the
  // slice before `end`.
  [[nodiscard]] std::optional<Overlap> first_overlap(const ThreadLife& thread, const LastSeen& last,
                                                     std::size_t end) const;
  // The same, but without switch records any loss between then and `until` counts.
  [[nodiscard]] std::optional<Overlap> overlap_since(const ThreadLife& thread, const LastSeen& last,
                                                     std::size_t end, Tick until) const;
  [[nodiscard]] const Loss* loss_between(Tick from, Tick until) const;
  [[nodiscard]] std::optional<Gap> gap_for_unexplained_jump(const DecodedItem& decoded,
                                                            const LastSeen& last);

  const Timeline& timeline_;
  const TraceConfig& config_;
  std::span<const BufferTrace> traces_;
  bool cut_;
  const Selection& selection_;
  PauseHistory& pauses_;
  std::map<const Schedule*, std::vector<Loss>> losses_;
  std::vector<LastSeen> threads_;           // by serial
  std::vector<const ThreadLife*> running_;  // the last thread seen in each buffer
};

}  // namespace ptsb::flow

// Trace that is lost on one CPU takes flow from every thread that ran there meanwhile. This finds
// those threads, so that none of their listings hides the loss.
#pragma once

#include "deliver/pauses.hpp"
#include "deliver/selection.hpp"

namespace ptsb::flow {

class Holes {
 public:
  Holes(const Timeline& timeline, const TraceConfig& config, std::span<const BufferTrace> traces,
        bool cut, const Selection& selection, PauseHistory& pauses);

  // Takes the entries in merged order, and appends the gaps that must come before this one.
  void add_gaps_before(const Entry& entry, std::vector<Item>& gaps);
  // After the last entry: the gaps of the threads that never came back from a hole.
  void add_last_gaps(std::vector<Item>& gaps);

 private:
  struct Hole {
    Tick from{}, to = last_tick;
    GapCause cause{};
    const Schedule* schedule = nullptr;
    std::uint32_t buffer = 0;
    std::uint64_t offset = 0;

    [[nodiscard]] Gap gap_at(const Place& place) const;
  };
  struct Seen {
    const Slice* slice = nullptr;
    Tick tick{};
    bool ends_in_gap = false;
    bool ended = false;
    std::size_t holes_behind = 0;  // of that slice's schedule

    // Of its last user code.
    const Slice* user_slice = nullptr;
    Tick user_tick{};
    const Program* program = nullptr;
    Departure departure;
  };
  struct Hit {
    Tick since;  // the thread may have run
    const Hole* hole;
  };

  [[nodiscard]] std::optional<Gap> gap_before(const Entry& entry, const Seen& last, bool goes_on);
  void end_thread(const ThreadLife& thread, std::vector<Item>& gaps);
  void end_namesakes(const ThreadLife& thread, std::vector<Item>& gaps);
  // Opens or closes a hole. Gives the number of holes in the entry's buffer.
  std::size_t follow(const Entry& entry, bool opens);
  // The first hole that a thread ran into after it was last seen, in its slices before `end`.
  [[nodiscard]] std::optional<Hit> first_hit(const ThreadLife& thread, const Seen& last,
                                             std::size_t end) const;
  // The same, or without switch records any hole from then to `until`.
  [[nodiscard]] std::optional<Hit> hit_since(const ThreadLife& thread, const Seen& last,
                                             std::size_t end, Tick until) const;
  [[nodiscard]] const Hole* hole_between(Tick from, Tick until) const;
  [[nodiscard]] std::optional<Gap> explain_jump(const Entry& entry, const Seen& last);

  const Timeline& timeline_;
  const TraceConfig& config_;
  std::span<const BufferTrace> traces_;
  bool cut_;
  const Selection& selection_;
  PauseHistory& pauses_;
  std::map<const Schedule*, std::vector<Hole>> holes_;
  std::vector<Seen> threads_;               // by serial
  std::vector<const ThreadLife*> running_;  // by buffer
};

}  // namespace ptsb::flow

// Follows a libipt decoder that the caller runs, through its events and instruction counts, and
// says which thread and code it needs next. This gives a plugin session the results of placement.
#pragma once

#include "place/expected_segments.hpp"

namespace ptsb::flow {

// What one of the decoder's events says about where it is in the trace.
struct DecoderEvent {
  enum class Kind : std::uint8_t { other, tick, paging };

  StartEvent start_event = StartEvent::none;
  Kind kind = Kind::other;  // for events that start no segment
  std::optional<Address> address;
  std::optional<std::uint64_t> offset;  // as libipt had it before the event was read
  Time time{};                          // 0 if there is none
};

// A start event says exactly which segment the decoder is in. If the caller counts instructions,
// the count tells from there on. Otherwise other events only narrow it down, and each answer has to
// serve for all segments up to the next start event.
class DecoderFollower {
 public:
  DecoderFollower(const Timeline& timeline, const TraceConfig& config, const code::CodeFinder& code,
                  std::span<const BufferTrace> traces, std::uint32_t buffer)
      : segments_(timeline, config, code, traces, buffer) {}

  // Takes an event. Without offsets, events must come in order. Nothing if no trace has been
  // reached yet.
  std::optional<ThreadAndCode> see(const DecoderEvent& event);
  // The decoder has given `count` instructions, the first at `address`. Nothing if the last answer
  // still holds.
  std::optional<ThreadAndCode> advance(Address address, std::uint64_t count);

 private:
  using Index = ExpectedSegments::Index;

  std::optional<Index> find_start_by_offset(const DecoderEvent& event);
  std::optional<Index> find_start_by_time(const DecoderEvent& event);
  std::optional<Index> surely_reached(const DecoderEvent& event);
  void enter(Index index);
  void use(std::optional<Address> address, std::uint64_t count);
  ThreadAndCode answer();
  ThreadAndCode until_next_start_event();
  [[nodiscard]] bool event_precedes(const ExpectedSegment& user) const;

  ExpectedSegments segments_;
  std::optional<Index> index_;
  ExpectedSegment current_;                         // the segment at `index_`
  std::optional<std::uint64_t> instructions_left_;  // in `current_`, if that is known
  DecoderEvent last_;
  bool out_of_step_ = false;  // the counts have not fitted since the last start event
  // What the caller and the trace have been seen to provide.
  bool counts_ = false, has_ticks_ = false, has_paging_ = false, has_kernel_ = false;
};

}  // namespace ptsb::flow

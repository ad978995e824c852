// Keeps up with a libipt decoder that somebody else runs, and says whose code it comes to next.
#pragma once

#include "place/expected_segments.hpp"

namespace ptsb::flow {

// What one of the decoder's events tells of its place.
struct DecoderEvent {
  enum class Kind : std::uint8_t { other, tick, paging };

  StartEvent start_event = StartEvent::none;
  Kind kind = Kind::other;  // if it is no herald
  std::optional<Address> address;
  std::optional<std::uint64_t> offset;  // as libipt had it before the event was read
  Time time{};                          // 0 if there is none
};

// A herald fixes the place exactly. From there on the instructions fix it, if they are counted.
// Otherwise other events narrow it down, and each answer has to last until the next herald.
class DecoderFollower {
 public:
  DecoderFollower(const Timeline& timeline, const TraceConfig& config, const code::CodeFinder& code,
                  std::span<const BufferTrace> traces, std::uint32_t buffer)
      : passages_(timeline, config, code, traces, buffer) {}

  // Without offsets, events must come in order. Nothing if no trace has been reached yet.
  std::optional<ThreadAndCode> see(const DecoderEvent& sighting);
  // The decoder has given `count` instructions, the first at `address`. Nothing if the last answer
  // still holds.
  std::optional<ThreadAndCode> advance(Address address, std::uint64_t count);

 private:
  using Index = ExpectedSegments::Index;

  std::optional<Index> heralded_at(const DecoderEvent& sighting);
  std::optional<Index> heralded_next(const DecoderEvent& sighting);
  std::optional<Index> surely_reached(const DecoderEvent& sighting);
  void enter(Index index);
  void use(std::optional<Address> address, std::uint64_t count);
  ThreadAndCode answer();
  ThreadAndCode until_next_herald();
  [[nodiscard]] bool event_precedes(const ExpectedSegment& user) const;

  ExpectedSegments passages_;
  std::optional<Index> index_;
  ExpectedSegment passage_;            // at index_
  std::optional<std::uint64_t> left_;  // of its instructions, if the place in it is known
  DecoderEvent last_;
  bool astray_ = false;  // since the last herald
  bool counts_ = false, has_ticks_ = false, has_paging_ = false, has_kernel_ = false;
};

}  // namespace ptsb::flow

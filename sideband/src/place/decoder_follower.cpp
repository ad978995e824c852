#include "place/decoder_follower.hpp"

#include <algorithm>
#include <utility>

namespace ptsb::flow {
namespace {

bool starts(const DecoderEvent& event, const ExpectedSegment& expected) {
  return expected.start_event == event.start_event && expected.begin == event.address;
}

// A thread that execs takes its leader's tid.
bool same_task(const Thread& one, const Thread& other) {
  return one.serial == other.serial && one.tid == other.tid;
}

// Picks a version of one layer that also serves the segment `later`, and returns false if there is
// none. `needed` is the last replacement whose code the segments so far run.
bool widen(CodeView& view, Layer layer, const ExpectedSegment& later, std::uint32_t& needed) {
  const CodeView& next = later.running.code.view;
  const History* history = view.history(layer);
  if (history == nullptr || history != next.history(layer)) return true;
  std::uint32_t& version = view.versions[layer];
  const auto [older, newer] = std::minmax({version, next.versions[layer]});
  needed = std::max(needed, later.replaced[layer]);
  if ((*history)[newer].last_replacement <= older) {
    version = newer;
  } else if (needed <= older) {
    version = older;  // a segment that runs none of the replaced code may have either
  } else {
    return false;
  }
  return true;
}

}  // namespace

std::optional<ThreadAndCode> DecoderFollower::see(const DecoderEvent& event) {
  last_ = event;
  has_ticks_ |= event.kind == DecoderEvent::Kind::tick;
  has_paging_ |= event.kind == DecoderEvent::Kind::paging;
  if (event.start_event != StartEvent::none) {
    if (const auto found = event.offset ? find_start_by_offset(event) : find_start_by_time(event)) {
      enter(*found);
      out_of_step_ = false;
      use({}, 0);
      return answer();
    }
    instructions_left_.reset();
  }
  if (!counts_ || !instructions_left_) {
    if (const auto reached = surely_reached(event); reached > index_) {
      enter(*reached);
      instructions_left_.reset();
    }
  }
  return index_ ? std::optional(answer()) : std::nullopt;
}

std::optional<ThreadAndCode> DecoderFollower::advance(Address address, std::uint64_t count) {
  const bool counted = std::exchange(counts_, true);
  if (!instructions_left_) return {};
  const std::optional<Index> from = index_;
  use(address, count);
  if (counted && instructions_left_ && index_ == from) return {};
  return answer();
}

// libipt 2.0 reports the offset of a packet after the event's, and later ones may report its own.
std::optional<DecoderFollower::Index> DecoderFollower::find_start_by_offset(
    const DecoderEvent& event) {
  constexpr int most_read_ahead = 8;  // segments
  std::optional<Index> index = segments_.up_to(*event.offset);
  for (int seen = 0; index && seen < most_read_ahead; ++seen, index = segments_.before(*index)) {
    if (starts(event, segments_[*index])) return index;
  }
  return {};
}

std::optional<DecoderFollower::Index> DecoderFollower::find_start_by_time(
    const DecoderEvent& event) {
  constexpr int most_skipped = 64;  // start events that the decoder has missed after an error
  std::optional<Index> index = index_;
  for (int skipped = 0; skipped < most_skipped && (index = segments_.after(index));) {
    const ExpectedSegment expected = segments_[*index];
    if (expected.latest_begin < event.time) {
      enter(*index);
    } else if (starts(event, expected)) {
      return index;
    } else if (expected.start_event == StartEvent::enabled &&
               event.start_event != StartEvent::enabled) {
      break;
    } else if (expected.start_event != StartEvent::none) {
      ++skipped;
    }
  }
  return {};
}

// The last segment that the decoder has certainly entered by this event.
std::optional<DecoderFollower::Index> DecoderFollower::surely_reached(const DecoderEvent& event) {
  // libipt may have read the packet after a branch, but a paging event has a packet of its own.
  const auto reached = [&](const ExpectedSegment& expected) {
    if (!event.offset) return expected.latest_begin < event.time;
    const bool paging = event.kind == DecoderEvent::Kind::paging;
    return (paging ? expected.offset : expected.first_branch) < *event.offset;
  };
  if (event.start_event != StartEvent::none && event.offset) return segments_.up_to(*event.offset);
  if (!index_) return {};
  Index index = *index_;
  for (const ExpectedSegment& expected : segments_.from(index).subspan(1)) {
    if (expected.start_event != StartEvent::none || !reached(expected)) break;
    ++index.segment;
  }
  return index;
}

void DecoderFollower::enter(Index index) {
  current_ = segments_[index];
  index_ = index;
  instructions_left_ = current_.instructions;
  has_kernel_ |= current_.kernel;
}

// Counts instructions off. It moves on as soon as a segment is used up, since the next instruction
// may need other code.
void DecoderFollower::use(std::optional<Address> address, std::uint64_t count) {
  while (instructions_left_) {
    if (const std::uint64_t taken = std::min(count, *instructions_left_); taken != 0) {
      if (address && instructions_left_ == current_.instructions && address != current_.begin)
        break;
      address.reset();
      count -= taken;
      *instructions_left_ -= taken;
    }
    if (*instructions_left_ != 0) return;
    const std::optional<Index> next = segments_.after(index_);
    const StartEvent start_event = next ? segments_[*next].start_event : StartEvent::overflow;
    // libipt reports no event for a PSB+ that has no MODE.Exec.
    if (start_event == StartEvent::none ||
        (start_event == StartEvent::psb && count != 0 && !current_.open_ended)) {
      enter(*next);
    } else if (count == 0 || current_.open_ended) {
      return;
    } else {
      break;
    }
  }
  out_of_step_ = instructions_left_.has_value();
  instructions_left_.reset();
}

ThreadAndCode DecoderFollower::answer() {
  ThreadAndCode running =
      counts_ && instructions_left_ ? current_.running : until_next_start_event();
  if (out_of_step_) running.doubt = Doubt::mismatch;
  return running;
}

// Whether an event can be expected close before this return to user mode.
bool DecoderFollower::event_precedes(const ExpectedSegment& user) const {
  if (has_ticks_ && last_.offset && user.timestamp_before >= *last_.offset) return true;
  return has_paging_ && last_.kind != DecoderEvent::Kind::paging &&
         user.running.code.view.program != current_.running.code.view.program;
}

// One thread and image for all segments up to the next start event, with a doubt if they differ.
ThreadAndCode DecoderFollower::until_next_start_event() {
  std::span<const ExpectedSegment> ahead = segments_.from(*index_);
  const auto has_start_event = [](const ExpectedSegment& expected) {
    return expected.start_event != StartEvent::none;
  };
  ahead = {ahead.begin(), std::find_if(ahead.begin() + 1, ahead.end(), has_start_event)};

  // libipt has no event for a system call or a return, so the code on the other side is needed now.
  ThreadAndCode running = current_.running;
  CodeView& view = running.code.view;
  const auto user = std::ranges::find(ahead, false, &ExpectedSegment::kernel);
  const auto kernel = std::ranges::find(ahead, true, &ExpectedSegment::kernel);
  if (user != ahead.end()) {
    running.code = user->running.code;
    if (!event_precedes(*user)) running.thread = user->running.thread;
  }
  if (kernel != ahead.end()) {
    view.kernel = kernel->running.code.view.kernel;
    view.versions[kernel_layer] = kernel->running.code.view.versions[kernel_layer];
  }

  const auto put_in_doubt = [&](Doubt doubt) {
    if (running.doubt == Doubt::none) running.doubt = doubt;
  };
  ByLayer<std::uint32_t> needed{};
  for (const ExpectedSegment& expected : ahead) {
    put_in_doubt(expected.running.doubt);
    if (!same_task(expected.running.thread, running.thread)) put_in_doubt(Doubt::thread);
    if (!expected.kernel && expected.running.code.view.program != view.program) {
      put_in_doubt(Doubt::code);
    }
    for (const Layer layer : all_layers) {
      if (expected.kernel == (layer == kernel_layer) &&
          !widen(view, layer, expected, needed[layer])) {
        put_in_doubt(Doubt::code);
      }
    }
  }
  // The decoder may still be before the last switch. In the kernel, time alone never tells.
  if (last_.offset ? *last_.offset < current_.read_ahead_end : has_kernel_)
    put_in_doubt(Doubt::thread);
  return running;
}

}  // namespace ptsb::flow

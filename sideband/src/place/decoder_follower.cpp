#include "place/decoder_follower.hpp"

#include <algorithm>
#include <utility>

namespace ptsb::flow {
namespace {

bool heralds(const DecoderEvent& sighting, const ExpectedSegment& passage) {
  return passage.start_event == sighting.start_event && passage.begin == sighting.address;
}

// A thread that execs takes its leader's tid.
bool same_task(const Thread& one, const Thread& other) {
  return one.serial == other.serial && one.tid == other.tid;
}

// Makes a layer serve `later` too, or says that no version serves all. `needed` is the last
// replacement whose code has been run.
bool widen(CodeView& view, Layer layer, const ExpectedSegment& later, std::uint32_t& needed) {
  const CodeView& next = later.placement.code.view;
  const History* history = view.history(layer);
  if (history == nullptr || history != next.history(layer)) return true;
  std::uint32_t& version = view.versions[layer];
  const auto [older, newer] = std::minmax({version, next.versions[layer]});
  needed = std::max(needed, later.replaced[layer]);
  if ((*history)[newer].last_replacement <= older) {
    version = newer;
  } else if (needed <= older) {
    version = older;  // a passage that runs none of the replaced code may have either
  } else {
    return false;
  }
  return true;
}

}  // namespace

std::optional<ThreadAndCode> DecoderFollower::see(const DecoderEvent& sighting) {
  last_ = sighting;
  has_ticks_ |= sighting.kind == DecoderEvent::Kind::tick;
  has_paging_ |= sighting.kind == DecoderEvent::Kind::paging;
  if (sighting.start_event != StartEvent::none) {
    if (const auto found = sighting.offset ? heralded_at(sighting) : heralded_next(sighting)) {
      enter(*found);
      astray_ = false;
      use({}, 0);
      return answer();
    }
    left_.reset();
  }
  if (!counts_ || !left_) {
    if (const auto reached = surely_reached(sighting); reached > index_) {
      enter(*reached);
      left_.reset();
    }
  }
  return index_ ? std::optional(answer()) : std::nullopt;
}

std::optional<ThreadAndCode> DecoderFollower::advance(Address address, std::uint64_t count) {
  const bool counted = std::exchange(counts_, true);
  if (!left_) return {};
  const std::optional<Index> from = index_;
  use(address, count);
  if (counted && left_ && index_ == from) return {};
  return answer();
}

// libipt 2.0 reports the offset of a packet after the event's, and later ones may report its own.
std::optional<DecoderFollower::Index> DecoderFollower::heralded_at(const DecoderEvent& sighting) {
  constexpr int most_read_ahead = 8;  // passages
  std::optional<Index> index = passages_.up_to(*sighting.offset);
  for (int seen = 0; index && seen < most_read_ahead; ++seen, index = passages_.before(*index)) {
    if (heralds(sighting, passages_[*index])) return index;
  }
  return {};
}

std::optional<DecoderFollower::Index> DecoderFollower::heralded_next(const DecoderEvent& sighting) {
  constexpr int most_skipped = 64;  // heralds that the decoder has missed after an error
  std::optional<Index> index = index_;
  for (int skipped = 0; skipped < most_skipped && (index = passages_.after(index));) {
    const ExpectedSegment passage = passages_[*index];
    if (passage.latest_begin < sighting.time) {
      enter(*index);
    } else if (heralds(sighting, passage)) {
      return index;
    } else if (passage.start_event == StartEvent::enabled &&
               sighting.start_event != StartEvent::enabled) {
      break;
    } else if (passage.start_event != StartEvent::none) {
      ++skipped;
    }
  }
  return {};
}

std::optional<DecoderFollower::Index> DecoderFollower::surely_reached(
    const DecoderEvent& sighting) {
  // libipt may have read the packet after a branch, but a paging event has a packet of its own.
  const auto reached = [&](const ExpectedSegment& passage) {
    if (!sighting.offset) return passage.latest_begin < sighting.time;
    const bool paging = sighting.kind == DecoderEvent::Kind::paging;
    return (paging ? passage.offset : passage.first_branch) < *sighting.offset;
  };
  if (sighting.start_event != StartEvent::none && sighting.offset)
    return passages_.up_to(*sighting.offset);
  if (!index_) return {};
  Index index = *index_;
  for (const ExpectedSegment& passage : passages_.from(index).subspan(1)) {
    if (passage.start_event != StartEvent::none || !reached(passage)) break;
    ++index.passage;
  }
  return index;
}

void DecoderFollower::enter(Index index) {
  passage_ = passages_[index];
  index_ = index;
  left_ = passage_.instructions;
  has_kernel_ |= passage_.kernel;
}

// Moves on as soon as a passage is used up, since the next instruction may need other code.
void DecoderFollower::use(std::optional<Address> address, std::uint64_t count) {
  while (left_) {
    if (const std::uint64_t taken = std::min(count, *left_); taken != 0) {
      if (address && left_ == passage_.instructions && address != passage_.begin) break;
      address.reset();
      count -= taken;
      *left_ -= taken;
    }
    if (*left_ != 0) return;
    const std::optional<Index> next = passages_.after(index_);
    const StartEvent start_event = next ? passages_[*next].start_event : StartEvent::overflow;
    // A PSB+ that states no mode has no herald.
    if (start_event == StartEvent::none ||
        (start_event == StartEvent::psb && count != 0 && !passage_.open_ended)) {
      enter(*next);
    } else if (count == 0 || passage_.open_ended) {
      return;
    } else {
      break;
    }
  }
  astray_ = left_.has_value();
  left_.reset();
}

ThreadAndCode DecoderFollower::answer() {
  ThreadAndCode placement = counts_ && left_ ? passage_.placement : until_next_herald();
  if (astray_) placement.doubt = Doubt::mismatch;
  return placement;
}

// Whether an event can be expected close before this return to user mode.
bool DecoderFollower::event_precedes(const ExpectedSegment& user) const {
  if (has_ticks_ && last_.offset && user.stamp_before >= *last_.offset) return true;
  return has_paging_ && last_.kind != DecoderEvent::Kind::paging &&
         user.placement.code.view.program != passage_.placement.code.view.program;
}

ThreadAndCode DecoderFollower::until_next_herald() {
  std::span<const ExpectedSegment> ahead = passages_.from(*index_);
  const auto has_herald = [](const ExpectedSegment& passage) {
    return passage.start_event != StartEvent::none;
  };
  ahead = {ahead.begin(), std::find_if(ahead.begin() + 1, ahead.end(), has_herald)};

  // libipt has no event for a system call or a return, so the code on the other side is needed now.
  ThreadAndCode placement = passage_.placement;
  CodeView& view = placement.code.view;
  const auto user = std::ranges::find(ahead, false, &ExpectedSegment::kernel);
  const auto kernel = std::ranges::find(ahead, true, &ExpectedSegment::kernel);
  if (user != ahead.end()) {
    placement.code = user->placement.code;
    if (!event_precedes(*user)) placement.thread = user->placement.thread;
  }
  if (kernel != ahead.end()) {
    view.kernel = kernel->placement.code.view.kernel;
    view.versions[kernel_layer] = kernel->placement.code.view.versions[kernel_layer];
  }

  const auto put_in_doubt = [&](Doubt doubt) {
    if (placement.doubt == Doubt::none) placement.doubt = doubt;
  };
  ByLayer<std::uint32_t> needed{};
  for (const ExpectedSegment& passage : ahead) {
    put_in_doubt(passage.placement.doubt);
    if (!same_task(passage.placement.thread, placement.thread)) put_in_doubt(Doubt::thread);
    if (!passage.kernel && passage.placement.code.view.program != view.program) {
      put_in_doubt(Doubt::code);
    }
    for (const Layer layer : all_layers) {
      if (passage.kernel == (layer == kernel_layer) &&
          !widen(view, layer, passage, needed[layer])) {
        put_in_doubt(Doubt::code);
      }
    }
  }
  // The decoder may still be before the last switch. In the kernel, time alone never tells.
  if (last_.offset ? *last_.offset < passage_.unsure_until : has_kernel_)
    put_in_doubt(Doubt::thread);
  return placement;
}

}  // namespace ptsb::flow

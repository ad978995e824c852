#include "stacks/inlined_frames.hpp"

#include <algorithm>

namespace ptsb::stacks {

InlinedCalls::Chain InlinedCalls::at(const CodePoint& point) {
  Chain chain;
  for (const auto* call = index_.inlined_at(point); call != nullptr; call = call->caller) {
    if (is_shown_.get(call->function, {}, [&] { return shows_(*call->function); }))
      chain.push_back(call);
  }
  std::ranges::reverse(chain);
  return chain;
}

const std::vector<InlinedCalls::Part>& InlinedCalls::in(const Run& run) {
  return parts_.get(run.block, {}, [&] {
    std::vector<Part> parts;
    Part next;
    for_each_instruction(run, [&](Address address, Bytes) {
      next.offset = static_cast<std::uint16_t>(address - run.address);
      next.chain = at(first_instruction(run) + next.offset);
      if (parts.empty() || parts.back().chain != next.chain) parts.push_back(next);
      ++next.instruction;
    });
    return parts;
  });
}

void InlinedFrames::move_to(const Place& place, const InlinedCalls::Chain& chain, Frame entering,
                            Exit exit) {
  InlinedCalls::Chain& open = chains_.back();
  const auto shared =
      static_cast<std::size_t>(std::ranges::mismatch(open, chain).in1 - open.begin());
  for (; open.size() > shared; open.pop_back(), frames_.pop_back())
    observer_.leave(place, frames_, entering.entered, exit);
  entering.kind = entering.origin = Frame::Kind::inlined;
  while (open.size() < chain.size()) {
    frames_.back().at = entering.at;
    open.push_back(chain[open.size()]);
    entering.function = open.back()->function;
    frames_.push_back(entering);
    observer_.enter(place, frames_);
  }
}

void InlinedFrames::enter(const Place& place, std::span<const Frame> stack) {
  const Frame& frame = stack.back();
  if (stack.size() > 1) {
    const Frame& caller = stack[stack.size() - 2];
    // A stack that is resumed has run no instruction yet.
    if (caller.kind != Frame::Kind::unknown) {
      if (caller.entered.instructions == frame.entered.instructions) {
        move_to(place, calls_.at(caller.at),
                {.uncertain = caller.uncertain, .entered = frame.entered, .at = caller.at},
                Exit::returned);
      }
      frames_.back().at = caller.at;
    }
  }
  frames_.push_back(frame);
  chains_.emplace_back();
  observer_.enter(place, frames_);
}

void InlinedFrames::leave(const Place& place, std::span<const Frame> stack, Moment now, Exit exit) {
  move_to(place, {}, {.entered = now}, exit == Exit::tail_call ? Exit::returned : exit);
  frames_.back() = stack.back();
  observer_.leave(place, frames_, now, exit);
  frames_.pop_back();
  chains_.pop_back();
}

void InlinedFrames::follow(const Place& place, const Run& run, Moment now, bool uncertain) {
  for (const InlinedCalls::Part& part : calls_.in(run)) {
    if (part.chain == chains_.back()) continue;
    move_to(place, part.chain,
            {.uncertain = uncertain,
             .entered = {now.time, now.instructions + part.instruction, now.off_cpu},
             .at = first_instruction(run, place.thread.pid) + part.offset},
            Exit::returned);
  }
}

}  // namespace ptsb::stacks

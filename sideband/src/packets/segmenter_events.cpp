// The segmenter's part that gives events their positions. Most packets of an event come before the
// FUP or TIP that says where it happened, so the event waits for that one.
#include <utility>

#include "packets/segmenter.hpp"

namespace ptsb::flow {

// The event is filled in where it stays, since reading a copy back would stall.
TraceEvent& Segmenter::add_waiting(TraceEvent::What what) {
  TraceEvent& event = scan_.events.emplace_back();
  event.what = what;
  event.offset = scan_.base + offset_;
  event.time = time_;
  event.earliest = timestamp_;
  if (state_ == State::on) state_ = State::waiting;
  return event;
}

void Segmenter::settle(TraceEvent::Owner owner) {
  for (; first_waiting_ < scan_.events.size(); ++first_waiting_) {
    TraceEvent& event = scan_.events[first_waiting_];
    event.segments_before = static_cast<std::uint32_t>(scan_.segments.size());
    event.owner = owner;
  }
  next_fup_ = Fup::interrupt;
  waits_for_tip_ = announces_int_ = false;
  after_fup_ = 0;
  if (state_ == State::waiting) state_ = State::on;
}

TraceEvent& Segmenter::add(TraceEvent::What what, TraceEvent::Owner owner) {
  TraceEvent& event = add_waiting(what);
  settle(owner);
  return event;
}

void Segmenter::expect_fup(Fup purpose) {
  if (state_ == State::guest) return;
  next_fup_ = purpose;
  if (state_ == State::on) state_ = State::waiting;
}

bool Segmenter::stop_waiting() {
  if (state_ == State::on) return true;
  if (state_ == State::interrupted) {
    if (!may_be_no_interrupt_) return false;
    undo_interrupt();
  }
  if (!is_open()) {
    settle(TraceEvent::Owner::unknown);
  } else if (next_fup_ >= Fup::event_or_interrupt) {
    return false;
  } else if (first_waiting_ < scan_.events.size() && has_branches()) {
    split_after_last_branch();
  } else {
    settle(TraceEvent::Owner::next);
  }
  return true;
}

bool Segmenter::before_branch() {
  if (state_ == State::guest) report_guest();
  return stop_waiting() && state_ == State::on;
}

void Segmenter::on_event(const BoundEvent& event, const RawPacket& packet) {
  if (state_ == State::guest) return;
  // Erratum APL12 can put a FUP before the TraceStop.
  if (event.kind == Event::Kind::trace_stopped) drop_false_fup();
  if (state_ == State::interrupted && may_be_no_interrupt_) undo_interrupt();
  // An event that came with no FUP must not take the address of this one.
  if (!is_open() && state_ != State::interrupted && !last_waits_for_next_)
    settle(TraceEvent::Owner::unknown);
  last_waits_for_next_ = event.binding == Binding::next_event;
  add_waiting(event.kind).value = event.value;

  const std::uint16_t instructions = event.kind == Event::Kind::trigger ? packet.extra : 0;
  switch (event.binding) {
    case Binding::next_event:
      return;
    case Binding::fup:
      after_fup_ = instructions;
      return expect_fup(Fup::event);
    case Binding::interrupt:
      announces_int_ = event.kind == Event::Kind::software_interrupt;
      return expect_fup(packet.has_fup ? Fup::event_or_interrupt : Fup::announced_interrupt);
    case Binding::next_tip:
      waits_for_tip_ = true;
      return packet.has_fup ? expect_fup(Fup::names_event) : void();
    case Binding::ptwrite:
      if (packet.has_fup) return expect_fup(Fup::ptwrite);
      if (!is_open()) return;
      close(Segment::End::at_ptwrite);
      settle(TraceEvent::Owner::previous);
      return open({}, Segment::Start::continues);
    case Binding::last_branch:
      if (state_ != State::waiting || next_fup_ != Fup::interrupt || waits_for_tip_) return;
      // The count starts at the last packet that names an address, and a PTW names none.
      if (instructions != 0 && (has_branches() || scan_.segments.empty() ||
                                scan_.segments.back().end_kind != Segment::End::at_ptwrite)) {
        return split_after_instructions(instructions);
      }
      stop_waiting();
  }
}

// The waiting events come this many instructions after the last branch.
void Segmenter::split_after_instructions(std::uint16_t count) {
  open_.last_instructions = count;
  close(Segment::End::after_instructions);
  settle(TraceEvent::Owner::previous);
  open({}, Segment::Start::continues);
}

void Segmenter::on_frequency(std::uint8_t ratio) {
  if (std::exchange(ratio_, ratio) == ratio) return;
  if (is_open() && !has_branches()) open_.core_ratio = ratio;
  const bool others_wait = state_ == State::waiting || state_ == State::interrupted;
  add_waiting(Event::Kind::frequency).value = ratio;
  if (!others_wait && next_fup_ == Fup::interrupt) stop_waiting();
}

void Segmenter::set_mode(std::uint8_t payload) {
  mode_ = (payload & 1) != 0 ? Mode::bits64 : (payload & 2) != 0 ? Mode::bits32 : Mode::bits16;
  interrupts_enabled_ = (payload & 4) != 0;
  guesses_mode_ = false;
}

// Without event trace IF always reads 0, so it never changes.
void Segmenter::on_mode_exec(std::uint8_t payload) {
  const std::optional<bool> before = interrupts_enabled_;
  set_mode(payload);
  if (state_ == State::guest) return;
  if (before && before != interrupts_enabled_) {
    add_waiting(*before ? Event::Kind::interrupts_disabled : Event::Kind::interrupts_enabled);
    waits_for_tip_ = true;
  }
  if (state_ != State::interrupted && next_fup_ == Fup::interrupt) expect_fup(Fup::after_mode);
}

bool Segmenter::on_mode_tsx(std::uint8_t payload) {
  const bool inside = (payload & 1) != 0, aborted = (payload & 2) != 0;
  const bool changes = std::exchange(in_transaction_, inside) != inside || aborted;
  if (state_ == State::guest) return true;
  if (!stop_waiting()) return false;
  const Event::Kind kind = aborted  ? Event::Kind::transaction_abort
                           : inside ? Event::Kind::transaction_begin
                                    : Event::Kind::transaction_commit;
  if (state_ == State::off) {
    // No FUP follows, and the packet may only restate the mode.
    if (changes) add(kind, TraceEvent::Owner::unknown);
  } else if (aborted) {
    expect_fup(Fup::abort);
  } else {
    if (changes || is_open()) add_waiting(kind);
    expect_fup(Fup::transaction);
  }
  return true;
}

}  // namespace ptsb::flow

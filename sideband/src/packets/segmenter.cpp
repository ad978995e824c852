// The segmenter's part that follows the flow. segmenter_events.cpp has the rest.
#include "packets/segmenter.hpp"

#include <algorithm>
#include <functional>
#include <tuple>
#include <utility>

namespace ptsb::flow {

void Segmenter::open(const std::optional<Address>& begin, Segment::Start start_kind) {
  first_packet_ = scan_.packets.size();
  const Mode mode = begin ? mode_ : open_.mode;
  const bool kernel = begin ? is_kernel(*begin) : open_.kernel;
  // Field by field, since reading back a new Segment would stall.
  static constexpr Segment empty;
  open_ = empty;
  open_.offset = scan_.base + offset_;
  open_.opened_at = offset_;
  if (begin) open_.begin = *begin;
  open_.earliest = timestamp_;
  open_.time = time_;
  open_.start_kind = start_kind;
  open_.mode = mode;
  open_.core_ratio = ratio_;
  open_.kernel = kernel;
  open_.after_loss = std::exchange(after_loss_, false);
  open_.guesses_mode = guesses_mode_;
  open_.after_psb = std::exchange(after_psb_, false);
  state_ = State::on;
  fup_may_be_false_ = false;
}

void Segmenter::close(Segment::End end_kind, const std::optional<Address>& end) {
  Segment& closed = scan_.segments.emplace_back(open_);
  closed.packets = {scan_.packets.data() + first_packet_, scan_.packets.size() - first_packet_};
  closed.end_time = time_;
  closed.end_offset = scan_.base + offset_;
  closed.last_timestamp = timestamp_;
  closed.end_kind = end_kind;
  if (end) closed.end = *end;
  if (end_kind != Segment::End::at_last_packet) last_tnt_ = {};
  state_ = State::off;
}

// The waiting events go between the two segments.
void Segmenter::split_after_last_branch() {
  // The code after the last branch may have run before the timestamps that follow that branch.
  const auto packets = std::span(scan_.packets.data(), scan_.packets.size()).subspan(first_packet_);
  const auto timestamp = std::find_if(
      std::find_if(packets.rbegin(), packets.rend(), std::mem_fn(&Packet::is_branch)),
      packets.rend(), [](const Packet& packet) { return packet.kind == Packet::Kind::timestamp; });
  const Time before_branch = timestamp != packets.rend() ? Time{timestamp->value} : open_.earliest;
  const Time time =
      first_waiting_ < scan_.events.size() ? scan_.events[first_waiting_].time : time_;
  close(Segment::End::at_last_packet);
  settle(TraceEvent::Owner::previous);
  open({}, Segment::Start::continues);
  open_.earliest = scan_.segments.back().last_timestamp = before_branch;
  open_.time = time;
}

void Segmenter::cut_at(std::uint64_t offset) {
  if (!is_open() || open_.offset >= offset) return;
  if (has_branches()) {
    // Whatever waits for a later packet goes on waiting.
    const auto waiting = std::tuple(state_, first_waiting_, next_fup_, waits_for_tip_);
    at(offset - 1 - scan_.base);
    split_after_last_branch();
    std::tie(state_, first_waiting_, next_fup_, waits_for_tip_) = waiting;
  }
  open_.offset = offset;
  at(offset - scan_.base);
}

bool Segmenter::has_branches() {
  for (no_branch_before_ = std::max(no_branch_before_, first_packet_);
       no_branch_before_ < scan_.packets.size(); ++no_branch_before_) {
    if (scan_.packets[no_branch_before_].is_branch()) return true;
  }
  return false;
}

bool Segmenter::has_pip_after_last_branch() const {
  if (scan_.base + *last_pip_ <= open_.offset) return false;
  const auto packets = std::span(scan_.packets.data(), scan_.packets.size()).subspan(first_packet_);
  const auto branch =
      std::find_if(packets.rbegin(), packets.rend(), std::mem_fn(&Packet::is_branch));
  return branch == packets.rend() || branch->offset < *last_pip_;
}

// Errata BDM70 and APL12 put a FUP in a PSB+ or after an OVF while tracing is off. The packet that
// calls this shows that it was off, and so cannot come in a sound trace of any processor.
bool Segmenter::drop_false_fup() {
  if (!is_open() || !fup_may_be_false_ || has_branches()) return false;
  after_psb_ = open_.after_psb;
  after_loss_ = open_.after_loss;
  state_ = State::off;
  return true;
}

bool Segmenter::on_tnt(std::uint64_t tnt, unsigned count, LastTnt last) {
  if (state_ != State::on && !before_branch()) {
    last_tnt_ = last;
    return state_ == State::lost || state_ == State::guest;
  }
  append([&](Appender& out) { out.add_tnt(offset_, tnt, count, last); });
  return true;
}

bool Segmenter::on_tip(const std::optional<Address>& target, bool before_tnt) {
  if (state_ == State::guest) return report_guest(), true;
  if (!target) return false;
  if (state_ == State::interrupted) {
    end_interrupt(target);
    open(target, Segment::Start::continues);
    return true;
  }
  const bool ends_waiting = is_open() && waits_for_tip_ && first_waiting_ < scan_.events.size();
  if (!ends_waiting && state_ != State::on && !stop_waiting()) return false;
  if (is_open()) {
    append([&](Appender& out) { out.add_tip(offset_, *target, before_tnt); });
    if (can_append() && is_kernel(*target) == open_.kernel) return true;
    close(Segment::End::at_last_packet);
    settle(TraceEvent::Owner::previous);
    open(target, Segment::Start::continues);
    return true;
  }
  if (state_ != State::lost) return false;
  // Erratum SKD010 drops the FUP after an overflow.
  open(target, Segment::Start::resync);
  open_.overtaken_by = last_tnt_.if_it_overtook_tip(before_tnt);
  return true;
}

bool Segmenter::on_enable(const std::optional<Address>& target) {
  if (state_ == State::guest) return report_guest(), true;
  if (!target) return false;
  drop_false_fup();
  if (state_ != State::off && state_ != State::lost) return false;
  settle(TraceEvent::Owner::unknown);
  last_tnt_ = {};
  open(target, Segment::Start::enabled);
  return true;
}

bool Segmenter::on_disable(const std::optional<Address>& target) {
  if (state_ == State::guest) return true;
  if (state_ == State::interrupted) {
    scan_.segments.back().then_disabled = true;
    end_interrupt(target);
    state_ = State::off;
    return true;
  }
  if (!(is_open() && waits_for_tip_) && !stop_waiting()) return false;
  if (is_open()) {
    if (last_pip_) open_.then_pip = has_pip_after_last_branch();
    close(Segment::End::disabled, target);
    settle(TraceEvent::Owner::previous);
  } else if (state_ != State::lost) {  // erratum APL11 puts a TIP.PGD after an overflow
    return false;
  }
  state_ = State::off;
  return true;
}

void Segmenter::end_interrupt(const std::optional<Address>& target) {
  const Segment& stopped = scan_.segments.back();
  TraceEvent& event = add(stopped.aborted ? Event::Kind::transaction_abort : Event::Kind::interrupt,
                          TraceEvent::Owner::previous);
  event.from = stopped.end;
  event.to = target;
}

bool Segmenter::on_fup(const std::optional<Address>& address) {
  last_tnt_ = {};
  if (state_ == State::guest) return true;
  if (next_fup_ == Fup::interrupt && !stop_waiting()) return false;
  const Fup purpose = std::exchange(next_fup_, Fup::interrupt);
  if (!address) return purpose != Fup::interrupt;
  for (TraceEvent& event : std::span(scan_.events).subspan(first_waiting_)) {
    if (!event.from && event.what != TraceEvent::What{Event::Kind::frequency}) event.from = address;
  }

  if (state_ == State::lost && (purpose == Fup::interrupt || purpose == Fup::after_mode)) {
    settle(TraceEvent::Owner::unknown);
    open(address, Segment::Start::resync);
    fup_may_be_false_ = true;
    return true;
  }
  if (state_ == State::lost && (purpose == Fup::transaction || purpose == Fup::abort)) {
    open(address, Segment::Start::resync);
  }
  if (state_ == State::interrupted && may_be_no_interrupt_) undo_interrupt();
  if (is_open()) {
    take_fup(purpose, *address);
    return true;
  }
  if (state_ != State::interrupted) settle(TraceEvent::Owner::unknown);
  return purpose != Fup::interrupt;
}

// While a segment is open.
void Segmenter::take_fup(Fup purpose, Address address) {
  switch (purpose) {
    case Fup::names_event:
      if (!waits_for_tip_) stop_waiting();
      return;
    case Fup::ptwrite:
      close(Segment::End::at_ptwrite, address);
      settle(TraceEvent::Owner::previous);
      return open({}, Segment::Start::continues);
    case Fup::after_mode:
    case Fup::event:
    case Fup::transaction:
      close(Segment::End::at_address, address);
      if (after_fup_ == 0) settle(TraceEvent::Owner::previous);
      open(address, Segment::Start::continues);
      if (after_fup_ != 0) split_after_instructions(after_fup_);
      return;
    default:
      open_.aborted = purpose == Fup::abort;
      open_.then_int = announces_int_;
      close(Segment::End::interrupted, address);
      settle(TraceEvent::Owner::previous);
      may_be_no_interrupt_ = purpose == Fup::event_or_interrupt;
      state_ = State::interrupted;
  }
}

// No TIP has followed the FUP, so it only said where its CFE happened.
void Segmenter::undo_interrupt() {
  scan_.segments.back().end_kind = Segment::End::at_address;
  open(scan_.segments.back().end, Segment::Start::continues);
  if (first_waiting_ < scan_.events.size() || next_fup_ != Fup::interrupt) state_ = State::waiting;
}

// VM entry gives PIP and TIP, and VM exit gives FUP, PIP and TIP.
void Segmenter::on_pip(bool in_guest) {
  last_pip_ = offset_;
  if (!config_.by_linux || in_guest == (state_ == State::guest)) return;
  if (!in_guest) {
    state_ = State::lost;
    last_tnt_ = {};
    return;
  }
  guest_is_reported_ = is_open() || state_ == State::interrupted;
  if (state_ == State::interrupted) end_interrupt({});
  if (is_open()) {
    open_.enters_guest = true;
    close(Segment::End::disabled);
  }
  settle(guest_is_reported_ ? TraceEvent::Owner::previous : TraceEvent::Owner::unknown);
  if (guest_is_reported_) add(GapCause::guest, TraceEvent::Owner::previous);
  after_loss_ = true;
  state_ = State::guest;
}

void Segmenter::report_guest() {
  if (!std::exchange(guest_is_reported_, true)) add(GapCause::guest, TraceEvent::Owner::unknown);
}

void Segmenter::note_timestamp() {
  scan_.last_timestamp = timestamp_ = time_;
  for (; first_unbounded_ != scan_.segments.size(); ++first_unbounded_) {
    Segment& segment = scan_.segments[first_unbounded_];
    segment.latest_end = timestamp_;
    segment.latest_begin = std::min(segment.latest_begin, timestamp_);
  }
  for (; first_unbounded_event_ != scan_.events.size(); ++first_unbounded_event_)
    scan_.events[first_unbounded_event_].latest = timestamp_;
  if (is_open()) open_.latest_begin = std::min(open_.latest_begin, timestamp_);
}

void Segmenter::on_tsc(std::optional<Time> time) {
  if (time) scan_.tsc_packets.push_back({scan_.base + offset_, *time, timestamp_});
  on_time(Packet::Kind::timestamp, time);
}

void Segmenter::on_overflow() {
  const bool was_on = finish();
  add(GapCause::overflow, was_on ? TraceEvent::Owner::previous : TraceEvent::Owner::unknown);
}

void Segmenter::on_damage(std::string_view detail) {
  const bool was_on = finish();
  if (scan_.segments.size() > first_of_period_) scan_.segments.back().damaged = true;
  add(GapCause::trace_damaged, was_on ? TraceEvent::Owner::previous : TraceEvent::Owner::unknown)
      .detail = detail;
}

void Segmenter::close_at_psb(const PsbPlus& psb) {
  if (psb.in_guest) on_pip(*psb.in_guest);
  if (!psb.address) drop_false_fup();
  const bool is_in_order = stop_waiting();
  if (state_ == State::on && psb.address) {
    close(Segment::End::at_address, psb.address);
  } else if (!is_in_order || is_open()) {
    on_damage("a PSB+ comes where flow is unaccounted for");
  }
  on_time(Packet::Kind::timestamp, psb.time);
}

void Segmenter::on_psb(const PsbPlus& psb) {
  const std::size_t segments_before = scan_.segments.size();
  close_at_psb(psb);
  const bool flows_on = state_ == State::off && scan_.segments.size() != segments_before;
  if (psb.time) scan_.tsc_packets.push_back({scan_.base + offset_, *psb.time});
  first_of_period_ = scan_.segments.size();
  after_psb_ = true;
  last_tnt_ = {};
  if (psb.mode_exec) set_mode(*psb.mode_exec);
  if (psb.mode_tsx) in_transaction_ = (*psb.mode_tsx & 1) != 0;
  if (state_ == State::guest) return psb.address ? report_guest() : void();
  state_ = State::off;
  if (!psb.address) return;
  open(psb.address, flows_on ? Segment::Start::continues : Segment::Start::resync);
  if (psb.time) open_.latest_begin = *psb.time;  // a PSB+ has the IP and the time of one moment
  fup_may_be_false_ = true;
}

bool Segmenter::finish() {
  const bool was_on = is_open() || state_ == State::interrupted;
  if (is_open()) close(Segment::End::at_last_packet);
  settle(was_on ? TraceEvent::Owner::previous : TraceEvent::Owner::unknown);
  if (state_ != State::guest) state_ = State::lost;
  after_loss_ = true;
  last_tnt_ = {};
  return was_on;
}

}  // namespace ptsb::flow

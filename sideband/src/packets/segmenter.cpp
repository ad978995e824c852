#include "packets/segmenter.hpp"

#include <algorithm>
#include <functional>
#include <utility>

namespace ptsb::flow {

void Segmenter::open(std::optional<Address> begin, Segment::Start start_kind) {
  first_packet_ = scan_.packets.size();
  open_ = {.offset = scan_.base + offset_,
           .begin = begin,
           .earliest = timestamp_,
           .time = time_,
           .start_kind = start_kind,
           .mode = begin ? mode_ : open_.mode,
           .kernel = begin ? is_kernel(*begin) : open_.kernel,
           .after_loss = std::exchange(after_loss_, false),
           .guesses_mode = guesses_mode_,
           .after_psb = std::exchange(after_psb_, false)};
  state_ = State::on;
  fup_may_be_false_ = false;
}

void Segmenter::close(Segment::End end_kind, std::optional<Address> end) {
  packet_ranges_.emplace_back(first_packet_, scan_.packets.size());
  open_.end_offset = scan_.base + offset_;
  open_.last_timestamp = timestamp_;
  open_.end_kind = end_kind;
  open_.end = end;
  scan_.segments.push_back(open_);
  if (end_kind != Segment::End::at_last_packet) last_tnt_count_ = 0;
  state_ = State::off;
}

void Segmenter::add(TraceEvent event, TraceEvent::Owner owner) {
  event.segments_before = static_cast<std::uint32_t>(scan_.segments.size());
  event.owner = owner;
  event.offset = scan_.base + offset_;
  event.time = time_;
  scan_.events.push_back(event);
}

void Segmenter::split_at(const TraceEvent& event) {
  if (state_ != State::on) return add(event, TraceEvent::Owner::unknown);
  if (!has_branches()) return add(event, TraceEvent::Owner::next);
  close_after_last_branch();
  add(event, TraceEvent::Owner::previous);
  open_after_last_branch();
}

void Segmenter::cut_at(std::uint64_t offset) {
  if (state_ != State::on || open_.offset >= offset) return;
  if (has_branches()) {
    at(offset - 1 - scan_.base);
    close_after_last_branch();
    open_after_last_branch();
  }
  open_.offset = offset;
}

void Segmenter::close_after_last_branch() {
  // The code after the last branch may have run before the timestamps that follow that branch.
  const auto packets = std::span(scan_.packets).subspan(first_packet_);
  const auto timestamp = std::find_if(
      std::find_if(packets.rbegin(), packets.rend(), std::mem_fn(&Packet::is_branch)),
      packets.rend(), [](const Packet& packet) { return packet.kind == Packet::Kind::timestamp; });
  const Time before_branch = timestamp != packets.rend() ? Time{timestamp->value} : open_.earliest;
  close(Segment::End::at_last_packet);
  scan_.segments.back().last_timestamp = before_branch;
}

void Segmenter::open_after_last_branch() {
  open({}, Segment::Start::continues);
  open_.earliest = scan_.segments.back().last_timestamp;
}

bool Segmenter::has_branches() {
  for (no_branch_before_ = std::max(no_branch_before_, first_packet_);
       no_branch_before_ < scan_.packets.size(); ++no_branch_before_) {
    if (scan_.packets[no_branch_before_].is_branch()) return true;
  }
  return false;
}

bool Segmenter::on_tip(std::optional<Address> target) {
  if (!target) return false;
  switch (state_) {
    case State::on:
      add_packet(Packet::Kind::tip, raw(*target), last_tnt_count_);
      close(Segment::End::at_last_packet);
      open(target, Segment::Start::continues);
      return true;
    case State::interrupted:
      pending_.to = target;
      add(pending_, TraceEvent::Owner::previous);
      open(target, Segment::Start::continues);
      return true;
    case State::lost:  // SKD010: the FUP after an overflow can be dropped
      open(target, Segment::Start::resync);
      return true;
    default:
      return false;
  }
}

bool Segmenter::on_enable(std::optional<Address> target) {
  if (!target) return false;
  if (state_ == State::on && fup_may_be_false_ && !has_branches()) {
    // BDM70 and APL11: a FUP in PSB+ or after an overflow, though tracing was off.
    require_libipt();
    after_psb_ = open_.after_psb;
    after_loss_ = open_.after_loss;
    state_ = State::off;
  }
  if (state_ != State::off && state_ != State::lost) return false;
  add({.what = Event::Kind::enabled, .to = target}, TraceEvent::Owner::next);
  open(target, Segment::Start::enabled);
  return true;
}

bool Segmenter::on_disable(std::optional<Address> target) {
  if (state_ == State::on) {
    close(Segment::End::disabled, target);
    add({.what = Event::Kind::disabled, .to = target}, TraceEvent::Owner::previous);
  } else if (state_ == State::interrupted) {
    pending_.to = target;
    add(pending_, TraceEvent::Owner::previous);
  } else if (state_ != State::lost) {  // APL12: an extra TIP.PGD can follow an overflow
    return false;
  }
  state_ = State::off;
  return true;
}

bool Segmenter::on_fup(std::optional<Address> address) {
  if (std::exchange(skip_fup_, false)) return true;
  if (!address) return false;
  if (state_ == State::lost) {
    open(address, Segment::Start::resync);
    fup_may_be_false_ = errata_.apl11;
    return true;
  }
  if (!is_open()) return false;
  if (state_ == State::on) pending_ = {.what = Event::Kind::interrupt};
  pending_.from = address;
  const auto kind = std::get<Event::Kind>(pending_.what);
  if (kind == Event::Kind::interrupt || kind == Event::Kind::transaction_abort) {
    open_.aborted = kind == Event::Kind::transaction_abort;
    close(Segment::End::interrupted, address);
    state_ = State::interrupted;
  } else {
    const bool ptwrite = kind == Event::Kind::ptwrite;
    close(ptwrite ? Segment::End::at_ptwrite : Segment::End::at_address, address);
    add(pending_, TraceEvent::Owner::previous);
    open(ptwrite ? std::nullopt : address, Segment::Start::continues);
  }
  return true;
}

void Segmenter::on_time(Packet::Kind kind, std::optional<Time> time) {
  if (!time) return;
  if (kind == Packet::Kind::timestamp) {
    scan_.last_timestamp = timestamp_ = *time;
    for (; first_unbounded_ < scan_.segments.size(); ++first_unbounded_) {
      Segment& segment = scan_.segments[first_unbounded_];
      segment.latest_end = timestamp_;
      segment.latest_begin = std::min(segment.latest_begin, timestamp_);
    }
    if (is_open()) open_.latest_begin = std::min(open_.latest_begin, timestamp_);
  }
  time_ = *time;
  if (is_open()) add_packet(kind, raw(*time), 0);
}

void Segmenter::on_tsc(std::optional<Time> time) {
  if (time) scan_.tsc_packets.push_back({scan_.base + offset_, *time, timestamp_});
  on_time(Packet::Kind::timestamp, time);
}

void Segmenter::on_frequency(std::uint8_t ratio) {
  if (std::exchange(ratio_, ratio) == ratio) return;
  split_at({.what = Event::Kind::frequency, .value = ratio});
}

bool Segmenter::on_transaction(bool inside, bool aborted) {
  // While tracing is off, the packet only states the mode.
  if (state_ != State::on) return state_ == State::off || state_ == State::lost;
  return on_event(aborted  ? Event::Kind::transaction_abort
                  : inside ? Event::Kind::transaction_begin
                           : Event::Kind::transaction_commit,
                  0, true);
}

bool Segmenter::on_ptwrite(std::uint64_t value, bool has_fup) {
  if (has_fup || state_ != State::on) return on_event(Event::Kind::ptwrite, value, has_fup);
  close(Segment::End::at_ptwrite);
  add({.what = Event::Kind::ptwrite, .value = value}, TraceEvent::Owner::previous);
  open({}, Segment::Start::continues);
  return true;
}

bool Segmenter::on_event(Event::Kind kind, std::uint64_t value, bool has_fup) {
  if (has_fup && state_ == State::on) {
    pending_ = {.what = kind, .value = value};
    state_ = State::awaits_fup;
  } else {
    skip_fup_ = skip_fup_ || (has_fup && state_ != State::awaits_fup);
    split_at({.what = kind, .value = value});
  }
  return true;
}

void Segmenter::on_overflow() {
  const bool was_on = finish();
  add({.what = GapCause::overflow},
      was_on ? TraceEvent::Owner::previous : TraceEvent::Owner::unknown);
}

void Segmenter::on_damage(std::string_view detail) {
  require_libipt();
  const bool was_on = finish();
  if (scan_.segments.size() > first_of_period_) scan_.segments.back().damaged = true;
  add({.what = GapCause::trace_damaged, .detail = detail},
      was_on ? TraceEvent::Owner::previous : TraceEvent::Owner::unknown);
}

void Segmenter::close_at_psb(std::optional<Address> address, std::optional<Time> time) {
  if (state_ == State::on && address) {
    close(Segment::End::at_address, address);
  } else if (state_ == State::on && fup_may_be_false_ && !has_branches()) {
    state_ = State::off;
  } else if (is_open() || state_ == State::interrupted) {
    on_damage("a PSB+ comes where flow is unaccounted for");
  }
  on_time(Packet::Kind::timestamp, time);
}

void Segmenter::on_psb(std::optional<Address> address, std::optional<Time> time) {
  const bool flows_on = state_ == State::on;
  close_at_psb(address, time);
  if (time) scan_.tsc_packets.push_back({scan_.base + offset_, *time});
  first_of_period_ = scan_.segments.size();
  state_ = State::off;
  skip_fup_ = false;
  after_psb_ = true;
  if (!address) return;
  open(address, flows_on ? Segment::Start::continues : Segment::Start::resync);
  if (time) open_.latest_begin = *time;  // a PSB+ has the IP and the time of one moment
  fup_may_be_false_ = errata_.bdm70;
}

bool Segmenter::finish() {
  const bool was_on = is_open() || state_ == State::interrupted;
  if (is_open()) close(Segment::End::at_last_packet);
  state_ = State::lost;
  after_loss_ = true;
  skip_fup_ = false;
  last_tnt_count_ = 0;
  return was_on;
}

void Segmenter::end_scan() {
  for (std::size_t i = 0; i < packet_ranges_.size(); ++i) {
    const auto [first, end] = packet_ranges_[i];
    scan_.segments[i].packets = {scan_.packets.data() + first, end - first};
  }
}

void Segmenter::end_period(std::size_t size) {
  if (!std::exchange(needs_libipt_, false)) return;
  scan_.libipt_bytes += size;
  open_.needs_libipt = true;
  for (std::size_t i = first_of_period_; i < scan_.segments.size(); ++i) {
    scan_.segments[i].needs_libipt = true;
  }
}

}  // namespace ptsb::flow

#include "packets/segmenter.hpp"

#include <algorithm>
#include <functional>
#include <utility>

namespace ptsb::flow {

using Exit = Segment::Exit;

void Segmenter::open(std::optional<Address> begin, Segment::Entry entry) {
  first_step_ = scan_.steps.size();
  open_ = {.offset = scan_.base + offset_,
           .begin = begin,
           .earliest = stamp_,
           .time = time_,
           .entry = entry,
           .mode = begin ? mode_ : open_.mode,
           .kernel = begin ? is_kernel(*begin) : open_.kernel,
           .after_loss = std::exchange(after_loss_, false),
           .guesses_mode = guesses_mode_,
           .synced = std::exchange(synced_, false)};
  state_ = State::on;
  provisional_ = false;
}

void Segmenter::close(Exit exit, std::optional<Address> end) {
  step_ranges_.emplace_back(first_step_, scan_.steps.size());
  open_.end_offset = scan_.base + offset_;
  open_.last_stamp = stamp_;
  open_.exit = exit;
  open_.end = end;
  scan_.segments.push_back(open_);
  if (exit != Exit::last_step) last_bits_ = 0;
  state_ = State::off;
}

void Segmenter::add(Mark mark, Mark::Owner owner) {
  mark.position = static_cast<std::uint32_t>(scan_.segments.size());
  mark.owner = owner;
  mark.offset = scan_.base + offset_;
  mark.time = time_;
  scan_.marks.push_back(mark);
}

void Segmenter::pause_for(const Mark& event) {
  if (state_ != State::on) return add(event, Mark::Owner::unknown);
  if (!has_branches()) return add(event, Mark::Owner::next);
  // The code after the last branch may have run before the stamps that follow that branch.
  const auto steps = std::span(scan_.steps).subspan(first_step_);
  const auto stamp =
      std::find_if(std::find_if(steps.rbegin(), steps.rend(), std::mem_fn(&Step::is_branch)),
                   steps.rend(), [](const Step& step) { return step.kind == Step::Kind::stamp; });
  const Time before_branch = stamp != steps.rend() ? Time{stamp->value} : open_.earliest;
  close(Exit::last_step);
  add(event, Mark::Owner::previous);
  open({}, Segment::Entry::flows_on);
  open_.earliest = scan_.segments.back().last_stamp = before_branch;
}

bool Segmenter::has_branches() {
  for (timing_end_ = std::max(timing_end_, first_step_); timing_end_ < scan_.steps.size();
       ++timing_end_) {
    if (scan_.steps[timing_end_].is_branch()) return true;
  }
  return false;
}

bool Segmenter::on_tip(std::optional<Address> target) {
  if (!target) return false;
  switch (state_) {
    case State::on:
      add_step(Step::Kind::target, raw(*target), last_bits_);
      close(Exit::last_step);
      open(target, Segment::Entry::flows_on);
      return true;
    case State::interrupted:
      pending_.to = target;
      add(pending_, Mark::Owner::previous);
      open(target, Segment::Entry::flows_on);
      return true;
    case State::lost:  // SKD010: the FUP after an overflow can be dropped
      open(target, Segment::Entry::fresh);
      return true;
    default:
      return false;
  }
}

bool Segmenter::on_enable(std::optional<Address> target) {
  if (!target) return false;
  if (state_ == State::on && provisional_ && !has_branches()) {
    // BDM70 and APL11: a FUP in PSB+ or after an overflow, though tracing was off.
    set_unusual();
    synced_ = open_.synced;
    after_loss_ = open_.after_loss;
    state_ = State::off;
  }
  if (state_ != State::off && state_ != State::lost) return false;
  add({.what = Event::Kind::enabled, .to = target}, Mark::Owner::next);
  open(target, Segment::Entry::enabled);
  return true;
}

bool Segmenter::on_disable(std::optional<Address> target) {
  if (state_ == State::on) {
    close(Exit::leaves, target);
    add({.what = Event::Kind::disabled, .to = target}, Mark::Owner::previous);
  } else if (state_ == State::interrupted) {
    pending_.to = target;
    add(pending_, Mark::Owner::previous);
  } else if (state_ != State::lost) {  // APL12: a spare disable can follow an overflow
    return false;
  }
  state_ = State::off;
  return true;
}

bool Segmenter::on_fup(std::optional<Address> address) {
  if (std::exchange(skip_fup_, false)) return true;
  if (!address) return false;
  if (state_ == State::lost) {
    open(address, Segment::Entry::fresh);
    provisional_ = errata_.apl11;
    return true;
  }
  if (!is_open()) return false;
  if (state_ == State::on) pending_ = {.what = Event::Kind::interrupt};
  pending_.from = address;
  const auto kind = std::get<Event::Kind>(pending_.what);
  if (kind == Event::Kind::interrupt || kind == Event::Kind::transaction_abort) {
    open_.aborted = kind == Event::Kind::transaction_abort;
    close(Exit::interrupted, address);
    state_ = State::interrupted;
  } else {
    const bool ptwrite = kind == Event::Kind::ptwrite;
    close(ptwrite ? Exit::ptwrite : Exit::reaches, address);
    add(pending_, Mark::Owner::previous);
    open(ptwrite ? std::nullopt : address, Segment::Entry::flows_on);
  }
  return true;
}

void Segmenter::on_time(Step::Kind kind, std::optional<Time> time) {
  if (!time) return;
  if (kind == Step::Kind::stamp) {
    scan_.last_stamp = stamp_ = *time;
    for (; unbounded_ < scan_.segments.size(); ++unbounded_) {
      Segment& segment = scan_.segments[unbounded_];
      segment.latest_end = stamp_;
      segment.latest_begin = std::min(segment.latest_begin, stamp_);
    }
    if (is_open()) open_.latest_begin = std::min(open_.latest_begin, stamp_);
  }
  time_ = *time;
  if (is_open()) add_step(kind, raw(*time), 0);
}

void Segmenter::on_tsc(std::optional<Time> time) {
  if (time) scan_.timestamps.push_back({scan_.base + offset_, *time, stamp_});
  on_time(Step::Kind::stamp, time);
}

void Segmenter::on_frequency(std::uint8_t ratio) {
  if (std::exchange(ratio_, ratio) == ratio) return;
  pause_for({.what = Event::Kind::frequency, .value = ratio});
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
  close(Exit::ptwrite);
  add({.what = Event::Kind::ptwrite, .value = value}, Mark::Owner::previous);
  open({}, Segment::Entry::flows_on);
  return true;
}

bool Segmenter::on_event(Event::Kind kind, std::uint64_t value, bool has_fup) {
  if (has_fup && state_ == State::on) {
    pending_ = {.what = kind, .value = value};
    state_ = State::awaits_fup;
  } else {
    skip_fup_ = skip_fup_ || (has_fup && state_ != State::awaits_fup);
    pause_for({.what = kind, .value = value});
  }
  return true;
}

void Segmenter::on_overflow() {
  const bool was_on = finish();
  add({.what = GapCause::overflow}, was_on ? Mark::Owner::previous : Mark::Owner::unknown);
}

void Segmenter::on_damage(std::string_view detail) {
  set_unusual();
  const bool was_on = finish();
  if (scan_.segments.size() > period_start_) scan_.segments.back().damaged = true;
  add({.what = GapCause::trace_damaged, .detail = detail},
      was_on ? Mark::Owner::previous : Mark::Owner::unknown);
}

void Segmenter::on_last_sync(std::optional<Address> address, std::optional<Time> time) {
  if (state_ == State::on && address) {
    close(Exit::reaches, address);
  } else if (state_ == State::on && provisional_ && !has_branches()) {
    state_ = State::off;
  } else if (is_open() || state_ == State::interrupted) {
    on_damage("a PSB+ comes where flow is unaccounted for");
  }
  on_time(Step::Kind::stamp, time);
}

void Segmenter::on_sync(std::optional<Address> address, std::optional<Time> time) {
  const bool flows_on = state_ == State::on;
  on_last_sync(address, time);
  if (time) scan_.timestamps.push_back({scan_.base + offset_, *time});
  period_start_ = scan_.segments.size();
  state_ = State::off;
  skip_fup_ = false;
  synced_ = true;
  if (!address) return;
  open(address, flows_on ? Segment::Entry::flows_on : Segment::Entry::fresh);
  if (time) open_.latest_begin = *time;  // a PSB+ states the address and the time of one moment
  provisional_ = errata_.bdm70;
}

bool Segmenter::finish() {
  const bool was_on = is_open() || state_ == State::interrupted;
  if (is_open()) close(Exit::last_step);
  state_ = State::lost;
  after_loss_ = true;
  skip_fup_ = false;
  last_bits_ = 0;
  return was_on;
}

void Segmenter::end_scan() {
  for (std::size_t i = 0; i < step_ranges_.size(); ++i) {
    const auto [first, end] = step_ranges_[i];
    scan_.segments[i].steps = {scan_.steps.data() + first, end - first};
  }
}

void Segmenter::end_period(std::size_t size) {
  if (!std::exchange(unusual_, false)) return;
  scan_.unusual_bytes += size;
  open_.unusual = true;
  for (std::size_t i = period_start_; i < scan_.segments.size(); ++i) {
    scan_.segments[i].unusual = true;
  }
}

}  // namespace ptsb::flow

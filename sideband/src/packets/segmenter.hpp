// Gives packets their meaning: binds each FUP, tracks whether tracing is on, and cuts segments.
#pragma once

#include "packets/scan.hpp"

namespace ptsb::flow {

// The calls that return bool give false for a packet that cannot come at this point.
class Segmenter {
 public:
  Segmenter(Scan& scan, const pt_errata& errata) : scan_(scan), errata_(errata) {}

  void at(std::size_t offset) { offset_ = static_cast<std::uint32_t>(offset); }

  // `bits` has the oldest of `count` in its top bit. The last packet had `last_count` of them.
  bool on_bits(std::uint64_t bits, unsigned count, unsigned last_count) {
    if (state_ != State::on) return state_ == State::lost;
    last_bits_ = static_cast<std::uint8_t>(last_count);
    add_step(Step::Kind::bits, bits, static_cast<std::uint8_t>(count));
    return true;
  }

  // The common case of on_tip(). False if the target starts a segment.
  bool on_near_tip(Address target) {
    if (state_ != State::on || is_kernel(target) != open_.kernel || mode_ != open_.mode)
      return false;
    add_step(Step::Kind::target, raw(target), last_bits_);
    return true;
  }

  bool on_tip(std::optional<Address> target);
  bool on_enable(std::optional<Address> target);
  bool on_disable(std::optional<Address> target);
  bool on_fup(std::optional<Address> address);
  void on_mode(Mode mode) {
    mode_ = mode;
    guesses_mode_ = false;
  }
  void on_tsc(std::optional<Time> time);
  void on_time(Step::Kind kind, std::optional<Time> time);
  void on_frequency(std::uint8_t ratio);
  bool on_transaction(bool inside, bool aborted);
  bool on_ptwrite(std::uint64_t value, bool has_fup);
  bool on_event(Event::Kind kind, std::uint64_t value, bool has_fup);
  void on_overflow();

  // Tracing starts after a loss, with no PSB+.
  void on_restart() { guesses_mode_ = true; }
  // A whole PSB+. `address` is missing while tracing is off.
  void on_sync(std::optional<Address> address, std::optional<Time> time);
  // The same for the PSB+ after the last period, which only closes what is open.
  void on_last_sync(std::optional<Address> address, std::optional<Time> time);
  void on_damage(std::string_view detail);
  // Whether tracing was on.
  bool finish();

  // The current PSB period needs the reference walker.
  void set_unusual() { unusual_ = true; }
  void end_period(std::size_t size);
  // Points each segment at its packets, which no longer move in memory.
  void end_scan();

 private:
  enum class State : std::uint8_t {
    off,
    on,
    lost,         // on or off, until a packet names an address
    awaits_fup,   // on, and the next FUP belongs to `pending_`
    interrupted,  // after a FUP, before its TIP
  };

  // Field by field: a whole Step would be put together on the stack, and stall when read back.
  void add_step(Step::Kind kind, std::uint64_t value, std::uint8_t count) {
    scan_.steps.push_back({});
    Step& step = scan_.steps.back();
    step.value = value;
    step.offset = offset_;
    step.kind = kind;
    step.count = count;
  }
  void open(std::optional<Address> begin, Segment::Entry entry);
  void close(Segment::Exit exit, std::optional<Address> end = {});
  void pause_for(const Mark& event);
  void add(Mark mark, Mark::Owner owner);
  [[nodiscard]] bool is_open() const { return state_ == State::on || state_ == State::awaits_fup; }
  [[nodiscard]] bool has_branches();

  Scan& scan_;
  const pt_errata& errata_;
  State state_ = State::lost;
  Segment open_;
  std::size_t first_step_ = 0;                                    // of `open_`
  std::vector<std::pair<std::size_t, std::size_t>> step_ranges_;  // of each closed segment
  Mark pending_;
  bool provisional_ = false;  // opened by a FUP that an erratum may have made up
  bool skip_fup_ = false;
  bool synced_ = false;
  bool after_loss_ = true;
  bool guesses_mode_ = false;
  Mode mode_ = Mode::bits64;
  std::uint32_t offset_ = 0;
  std::uint8_t last_bits_ = 0;
  std::uint8_t ratio_ = 0;
  Time stamp_{}, time_{};
  std::size_t unbounded_ = 0;  // segments from here on have had no stamp after them
  std::size_t period_start_ = 0;
  std::size_t timing_end_ = 0;  // the open segment has no branch step before this one
  bool unusual_ = false;
};

}  // namespace ptsb::flow

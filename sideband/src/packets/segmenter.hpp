// The state machine behind the scanner. It tracks whether tracing is enabled, binds each FUP to the
// packet that it belongs to, and opens and closes segments.
#pragma once

#include "packets/scan.hpp"

namespace ptsb::flow {

// The on_...() functions that return bool give false if that packet cannot come at this point.
class Segmenter {
 public:
  Segmenter(Scan& scan, const pt_errata& errata) : scan_(scan), errata_(errata) {}

  // Sets the offset of the packet that comes next.
  void at(std::size_t offset) { offset_ = static_cast<std::uint32_t>(offset); }

  // `tnt` holds `count` TNT bits, the oldest in its top bit. `last_count` of them came in the last
  // packet.
  bool on_tnt(std::uint64_t tnt, unsigned count, unsigned last_count) {
    if (state_ != State::on) return state_ == State::lost;
    last_tnt_count_ = static_cast<std::uint8_t>(last_count);
    add_packet(Packet::Kind::tnt, tnt, static_cast<std::uint8_t>(count));
    return true;
  }

  // The fast path of on_tip(). False if the TIP starts a new segment, and so needs on_tip().
  bool on_tip_in_segment(Address target) {
    if (state_ != State::on || is_kernel(target) != open_.kernel || mode_ != open_.mode)
      return false;
    add_packet(Packet::Kind::tip, raw(target), last_tnt_count_);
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
  void on_time(Packet::Kind kind, std::optional<Time> time);
  void on_frequency(std::uint8_t ratio);
  bool on_transaction(bool inside, bool aborted);
  bool on_ptwrite(std::uint64_t value, bool has_fup);
  bool on_event(Event::Kind kind, std::uint64_t value, bool has_fup);
  void on_overflow();
  // The packets from this offset in the buffer on go to a new segment. It starts where the last
  // branch before them led.
  void cut_at(std::uint64_t offset);

  // Tracing starts after a loss, with no PSB+.
  void on_restart() { guesses_mode_ = true; }
  // A whole PSB+. `address` is missing while tracing is off.
  void on_psb(std::optional<Address> address, std::optional<Time> time);
  // The PSB+ after the last period. It closes the open segment and opens no other.
  void close_at_psb(std::optional<Address> address, std::optional<Time> time);
  void on_damage(std::string_view detail);
  // Closes the open segment where the trace ends or is lost. Returns whether tracing was enabled.
  bool finish();

  // Sends the current PSB period to libipt's walker.
  void require_libipt() { needs_libipt_ = true; }
  void end_period(std::size_t size);
  // Points each segment at its packets, which no longer move in memory.
  void end_scan();

 private:
  enum class State : std::uint8_t {
    off,
    on,
    lost,         // unknown, until a packet names an address
    awaits_fup,   // on, and the next FUP belongs to `pending_`
    interrupted,  // after a FUP, before its TIP
  };

  // Writes field by field. A whole Packet would be put together on the stack, and the processor
  // would stall on reading it back.
  void add_packet(Packet::Kind kind, std::uint64_t value, std::uint8_t count) {
    scan_.packets.push_back({});
    Packet& packet = scan_.packets.back();
    packet.value = value;
    packet.offset = offset_;
    packet.kind = kind;
    packet.count = count;
  }
  void open(std::optional<Address> begin, Segment::Start start_kind);
  void close(Segment::End end_kind, std::optional<Address> end = {});
  // Adds an event that has no IP, and splits the open segment after its last branch.
  void split_at(const TraceEvent& event);
  void close_after_last_branch();
  void open_after_last_branch();
  void add(TraceEvent event, TraceEvent::Owner owner);
  [[nodiscard]] bool is_open() const { return state_ == State::on || state_ == State::awaits_fup; }
  [[nodiscard]] bool has_branches();

  Scan& scan_;
  const pt_errata& errata_;
  State state_ = State::lost;
  Segment open_;                  // the segment that is being read
  std::size_t first_packet_ = 0;  // of `open_`
  std::vector<std::pair<std::size_t, std::size_t>> packet_ranges_;  // of each closed segment
  TraceEvent pending_;             // the event that waits for its FUP or TIP
  bool fup_may_be_false_ = false;  // an erratum may have made up the FUP that opened `open_`
  bool skip_fup_ = false;          // the next FUP belongs to an event that has been added already
  bool after_psb_ = false;
  bool after_loss_ = true;
  bool guesses_mode_ = false;
  Mode mode_ = Mode::bits64;
  std::uint32_t offset_ = 0;
  std::uint8_t last_tnt_count_ = 0;
  std::uint8_t ratio_ = 0;
  Time timestamp_{}, time_{};         // by the last TSC or MTC, and by CYC as well
  std::size_t first_unbounded_ = 0;   // segments from here on have no timestamp after them yet
  std::size_t first_of_period_ = 0;   // the first segment of this PSB period
  std::size_t no_branch_before_ = 0;  // has_branches() has searched the packets up to here
  bool needs_libipt_ = false;
};

}  // namespace ptsb::flow

// The state machine behind the scanner. It tracks whether tracing is enabled, ties each event and
// each FUP to its position in the flow, and opens and closes segments.
#pragma once

#include "packets/scan.hpp"
#include "packets/trace_events.hpp"

namespace ptsb::flow {

// What a PSB+ states.
struct PsbPlus {
  std::optional<Address> address;  // missing while tracing is off
  std::optional<Time> time;
  std::optional<std::uint8_t> mode_exec, mode_tsx;  // the packets' payloads
  std::optional<bool> in_guest;
};

// The on_...() functions that return bool give false if that packet cannot come at this point.
class Segmenter {
 public:
  // `size` is that of the trace, which bounds the number of packets. So they never move.
  Segmenter(Scan& scan, const TraceConfig& config, std::size_t size)
      : scan_(scan), config_(config) {
    scan.packets.reserve(size + 1);
  }

  // Sets the offset of the packet that comes next.
  void at(std::size_t offset) { offset_ = static_cast<std::uint32_t>(offset); }

  // `tnt` holds `count` TNT bits, the oldest in its top bit. `last` is the packet that the last of
  // them came in.
  bool on_tnt(std::uint64_t tnt, unsigned count, LastTnt last);

  // Takes the packets that leave the open segment open, which are nearly all. It works on copies of
  // the segmenter's state, so that they stay in registers, and writes them back at its end.
  class Appender {
   public:
    explicit Appender(Segmenter& segmenter)
        : segmenter_(segmenter),
          out_(segmenter.scan_.packets.data() + segmenter.scan_.packets.size()),
          last_tnt_(segmenter.last_tnt_),
          in_kernel_(segmenter.open_.kernel) {}
    Appender(const Appender&) = delete;
    Appender& operator=(const Appender&) = delete;

    [[nodiscard]] bool stays_in_segment(Address target) const {
      return is_kernel(target) == in_kernel_;
    }
    void add_tnt(std::size_t offset, std::uint64_t tnt, unsigned count, LastTnt last) {
      last_tnt_ = last;
      add(offset, Packet::Kind::tnt, tnt, static_cast<std::uint8_t>(count), 0);
    }
    void add_tip(std::size_t offset, Address target, bool before_tnt) {
      add(offset, Packet::Kind::tip, raw(target), last_tnt_.count,
          last_tnt_.if_it_overtook_tip(before_tnt));
    }
    void add_time(std::size_t offset, Packet::Kind kind, Time time) {
      segmenter_.note_time(kind, time);
      add(offset, kind, raw(time), 0, 0);
    }
    void finish() {
      segmenter_.scan_.packets.resize(
          static_cast<std::size_t>(out_ - segmenter_.scan_.packets.data()),
          boost::container::default_init);
      segmenter_.last_tnt_ = last_tnt_;
    }

   private:
    // Writes field by field. A whole Packet would be put together on the stack, and the processor
    // would stall on reading it back.
    void add(std::size_t offset, Packet::Kind kind, std::uint64_t value, std::uint8_t count,
             std::uint8_t overtaken_by) {
      Packet& packet = *out_++;
      packet.value = value;
      packet.offset = static_cast<std::uint32_t>(offset);
      packet.kind = kind;
      packet.count = count;
      packet.overtaken_by = overtaken_by;
    }

    Segmenter& segmenter_;
    Packet* out_;
    LastTnt last_tnt_;
    bool in_kernel_;
  };
  [[nodiscard]] bool is_open() const { return state_ == State::on || state_ == State::waiting; }
  [[nodiscard]] bool can_append() const { return state_ == State::on && mode_ == open_.mode; }

  // `before_tnt`: the next packet is a TNT.
  bool on_tip(const std::optional<Address>& target, bool before_tnt);
  bool on_enable(const std::optional<Address>& target);
  bool on_disable(const std::optional<Address>& target);
  bool on_fup(const std::optional<Address>& address);
  // A FUP whose address cannot be worked out.
  void skip_fup() { next_fup_ = Fup::interrupt; }

  // These take the packet's payload.
  void on_mode_exec(std::uint8_t payload);
  bool on_mode_tsx(std::uint8_t payload);
  void on_pip(bool in_guest);
  void on_event(const BoundEvent& event, const RawPacket& packet);
  // The next FUP says nothing about the flow.
  void ignore_fup() { expect_fup(Fup::names_event); }

  void on_tsc(std::optional<Time> time);
  void on_time(Packet::Kind kind, Time time) {
    if (!is_open()) return note_time(kind, time);
    Appender out(*this);
    out.add_time(offset_, kind, time);
    out.finish();
  }
  void on_time(Packet::Kind kind, const std::optional<Time>& time) {
    if (time) on_time(kind, *time);
  }
  // The timestamp after another one, with no segment open.
  void on_later_timestamp(Time time) { scan_.last_timestamp = timestamp_ = time_ = time; }
  void on_frequency(std::uint8_t ratio);
  void on_overflow();
  // The packets from this offset in the buffer on go to a new segment. It starts where the last
  // branch before them led.
  void cut_at(std::uint64_t offset);

  // Tracing starts after a loss, with no PSB+.
  void on_restart() { guesses_mode_ = true; }
  void on_psb(const PsbPlus& psb);
  // The PSB+ after the last period. It closes the open segment and opens no other.
  void close_at_psb(const PsbPlus& psb);
  void on_damage(std::string_view detail);
  // Closes the open segment where the trace ends or is lost. Returns whether tracing was enabled.
  bool finish();

  // Whether the trace is of a guest that is not decoded.
  [[nodiscard]] bool is_in_guest() const { return state_ == State::guest; }

 private:
  enum class State : std::uint8_t {
    off,
    on,
    waiting,      // on, and events or `next_fup_` wait for the next packet of flow
    interrupted,  // after a FUP, before its TIP
    lost,         // on or off, until a packet names an address
    guest,
  };

  // What the next FUP is for.
  enum class Fup : std::uint8_t {
    // These need not come.
    interrupt,
    announced_interrupt,  // a CFE has said what kind it is
    after_mode,           // if it follows a MODE.Exec, it is where IF changed
    // These must.
    event_or_interrupt,  // an interrupt if a TIP or TIP.PGD follows, and else like `event`
    event,               // flow runs up to its address, and the waiting events come there
    transaction,         // the same, and it shows that tracing is on
    abort,
    ptwrite,
    names_event,  // it gives the waiting events their address, but no position
  };

  void append(const auto& add) {
    Appender appender(*this);
    add(appender);
    appender.finish();
  }
  void note_time(Packet::Kind kind, Time time) {
    time_ = time;
    if (kind == Packet::Kind::timestamp) note_timestamp();
  }
  void note_timestamp();

  void open(const std::optional<Address>& begin, Segment::Start start_kind);
  void close(Segment::End end_kind, const std::optional<Address>& end = {});
  void split_after_last_branch();
  void split_after_instructions(std::uint16_t count);
  [[nodiscard]] bool has_branches();
  [[nodiscard]] bool has_pip_after_last_branch() const;
  bool drop_false_fup();

  // An event waits in the scan until settle() gives it its position and its owner.
  TraceEvent& add_waiting(TraceEvent::What what);
  void settle(TraceEvent::Owner owner);
  TraceEvent& add(TraceEvent::What what, TraceEvent::Owner owner);
  void expect_fup(Fup purpose);
  // Settles the waiting events with no further help. False if a FUP is missing.
  bool stop_waiting();
  // The same before a TNT. False unless a segment is open afterwards.
  bool before_branch();
  void end_interrupt(const std::optional<Address>& target);
  void undo_interrupt();
  void set_mode(std::uint8_t payload);
  void take_fup(Fup purpose, Address address);
  void report_guest();

  Scan& scan_;
  const TraceConfig& config_;
  State state_ = State::lost;
  Segment open_;                  // the segment that is being read
  std::size_t first_packet_ = 0;  // of `open_`
  std::uint32_t offset_ = 0;
  LastTnt last_tnt_;

  std::size_t first_waiting_ = 0;  // in the scan's events
  Fup next_fup_ = Fup::interrupt;
  bool waits_for_tip_ = false;
  bool last_waits_for_next_ = false;  // the last event has Binding::next_event
  bool announces_int_ = false;        // a CFE says that the next FUP names an INT n that ran
  std::uint16_t after_fup_ = 0;       // instructions between the next FUP and its event
  bool may_be_no_interrupt_ = false;
  bool fup_may_be_false_ = false;  // an erratum may have made up the FUP that opened `open_`
  bool guest_is_reported_ = false;

  bool after_psb_ = false;
  bool after_loss_ = true;
  bool guesses_mode_ = false;
  Mode mode_ = Mode::bits64;
  std::optional<bool> interrupts_enabled_;
  bool in_transaction_ = false;
  std::optional<std::uint32_t> last_pip_;  // its offset
  std::uint8_t ratio_ = 0;

  Time timestamp_{}, time_{};  // by the last TSC or MTC, and by CYC as well
  // The segments and events from these on have no timestamp after them yet.
  std::size_t first_unbounded_ = 0, first_unbounded_event_ = 0;
  std::size_t first_of_period_ = 0;   // the first segment of this PSB period
  std::size_t no_branch_before_ = 0;  // has_branches() has searched the packets up to here
};

}  // namespace ptsb::flow

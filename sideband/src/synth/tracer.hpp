// A processor's trace unit, as the Intel SDM describes it: turns what executes into packets.
#pragma once

#include <deque>

#include "sideband/synth/output.hpp"
#include "synth/instruction.hpp"
#include "synth/timer.hpp"

namespace ptsb::synth {

// An address that execution reaches, and whether it is traced there.
struct CodeAddress {
  enum class Visibility : std::uint8_t {
    traced,
    filtered,  // outside the address filters; the TIP.PGD has its address
    stopping,  // inside a stop filter
    hidden,    // at a privilege level that is not traced
  };

  Address address{};
  Visibility visibility = Visibility::hidden;
  unsigned bits = 64;

  [[nodiscard]] bool traced() const { return visibility == Visibility::traced; }
};

class Tracer {
 public:
  // `unseen`, if any, gets the instructions that the recorded trace will not show.
  Tracer(const Options& options, const Clock& clock, std::vector<Executed>* unseen);

  // Software sets and clears TraceEn. `at` is the next instruction.
  void start(bool with_psb);
  void stop(Address at);
  [[nodiscard]] bool started() const { return started_; }

  // Execution is at `here`. Writes a PSB or TIP.PGE if one is due.
  void arrive(const CodeAddress& here);
  // After arrive(): the instruction executes.
  void retire(const Instruction& instruction, const Executed& executed, const CodeAddress& to);
  void interrupt(Address from, const CodeAddress& to);
  void abort_transaction(Address from, const CodeAddress& to);
  void set_transaction(Address at, bool open);
  void ptwrite(const Instruction& instruction, std::uint64_t value);
  void fall_asleep(Address at, std::uint8_t state);
  void wake(std::uint8_t state);
  void change_frequency(std::uint8_t ratio);
  void forget_returns() { returns_.clear(); }

  // Packets are lost from here on, and so are the instructions since the last packet.
  void lose();
  // Writes a FUP or TIP.PGE without its last byte, as when the buffer fills up.
  void write_cut_packet(Address at);
  // Packets are written again from the next start(). The tracer must be stopped.
  void end_loss();
  void end_overflow(const CodeAddress& here);

  // Marks the instructions so far as confirmed: a packet has been written from which a decoder can
  // infer them.
  void confirm() { confirmed_ = flow_.size(); }
  // Hands over the confirmed instructions that a decoder finds when it has the trace from `offset`.
  void take_flow(std::uint64_t offset, std::vector<Executed>& flow);
  // Drops the trace before `offset`, and the instructions that only it could show.
  void discard_before(std::uint64_t offset);
  // No more flow will be taken.
  void abandon_flow();
  [[nodiscard]] PacketWriter& packets() { return packets_; }

 private:
  struct Logged {
    Executed executed;
    std::uint64_t psb;  // where the last PSB before it lies
  };

  // These move instructions to `unseen`.
  void miss(const Executed& executed);
  void miss_from(std::size_t index);
  void write_psb(const CodeAddress& here);
  void write_mode(unsigned bits);
  void write_tsx(bool aborted);
  void branch(bool taken);
  void transfer(const CodeAddress& to);
  bool pop_return(Address destination);

  const Options& options_;
  PacketWriter packets_;
  Timer timer_;
  std::vector<Executed>* unseen_;
  bool started_ = false;  // TraceEn
  bool enabled_ = false;  // PacketEn
  bool halted_ = false;   // by a stop filter, until the next start
  bool in_transaction_ = false;
  unsigned mode_bits_ = 0;  // of the last MODE.Exec; 0 if one must be written again
  std::optional<std::uint64_t> psb_;
  std::deque<Address> returns_;
  std::deque<Logged> flow_;
  std::size_t confirmed_ = 0;
};

}  // namespace ptsb::synth

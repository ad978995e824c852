// A processor's trace unit, as the Intel SDM describes it: turns what executes into packets.
#pragma once

#include <deque>

#include "sideband/synth/output.hpp"
#include "synth/instruction.hpp"
#include "synth/timer.hpp"

namespace ptsb::synth {

// A place that control reaches.
struct Spot {
  enum class Sight : std::uint8_t {
    traced,
    filtered,  // outside the address filters; leaving for it shows its address
    stopping,  // inside a stop filter
    hidden,    // at a privilege level that is not traced
  };

  Address address{};
  Sight sight = Sight::hidden;
  unsigned bits = 64;

  [[nodiscard]] bool traced() const { return sight == Sight::traced; }
};

class Tracer {
 public:
  // `unseen`, if any, gets the instructions that the recorded trace will not show.
  Tracer(const Options& options, const Clock& clock, std::vector<Executed>* unseen);

  // Software sets and clears TraceEn. `at` is the next instruction.
  void start(bool with_psb);
  void stop(Address at);
  [[nodiscard]] bool started() const { return started_; }

  // Control is at `here`, and something is about to happen.
  void arrive(const Spot& here);
  // After arrive(): the instruction executes.
  void retire(const Instruction& instruction, const Executed& executed, const Spot& to);
  void interrupt(Address from, const Spot& to);
  void abort_transaction(Address from, const Spot& to);
  void set_transaction(Address at, bool open);
  void ptwrite(const Instruction& instruction, std::uint64_t value);
  void fall_asleep(Address at, std::uint8_t state);
  void wake(std::uint8_t state);
  void change_frequency(std::uint8_t ratio);
  void forget_returns() { returns_.clear(); }

  // Packets are lost from here on, and so are the instructions that none has vouched for yet.
  void lose();
  // All but the last byte of the packet that would name the next instruction.
  void write_cut_packet(Address at);
  // For a tracer that is stopped. The next start is written again.
  void end_loss();
  void end_overflow(const Spot& here);

  // Counts all instructions so far as shown by the trace.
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

  void miss(const Executed& executed);
  void miss_from(std::size_t index);
  void write_psb(const Spot& here);
  void write_mode(unsigned bits);
  void write_tsx(bool aborted);
  void branch(bool taken);
  void transfer(const Spot& to);
  bool pop_return(Address destination);

  const Options& options_;
  PacketWriter packets_;
  Timer timer_;
  std::vector<Executed>* unseen_;
  bool started_ = false;  // TraceEn
  bool enabled_ = false;  // PacketEn
  bool halted_ = false;   // by a stop filter, until the next start
  bool in_transaction_ = false;
  unsigned bits_ = 0;  // as last told; 0 if it must be told again
  std::optional<std::uint64_t> psb_;
  std::deque<Address> returns_;
  std::deque<Logged> flow_;
  std::size_t confirmed_ = 0;
};

}  // namespace ptsb::synth

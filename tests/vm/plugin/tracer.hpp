// One processor's Intel PT unit: which packets it sends for what the processor executes.
#pragma once

#include <array>
#include <deque>

#include "instruction.hpp"
#include "output.hpp"
#include "packets.hpp"

namespace ptsb::vm {

class Tracer {
 public:
  Output output;
  std::array<std::uint64_t, 4> range_bounds{};  // IA32_RTIT_ADDRn_A and _B

  [[nodiscard]] bool running() const { return control_.enabled() && !output.stopped; }
  [[nodiscard]] bool shows_flow() const { return packets_enabled_ && !output.stopped; }

  [[nodiscard]] Control control() const { return control_; }
  // The wrmsr at `ip` is followed by `next`.
  void set_control(Control control, std::uint64_t ip, std::uint64_t next, std::uint64_t tsc,
                   std::uint64_t cr3);

  // IA32_RTIT_STATUS
  [[nodiscard]] std::uint64_t status() const;
  void set_status(std::uint64_t value);

  void set_mode(Mode mode) { mode_ = mode; }
  void set_cr3(std::uint64_t cr3);
  void flush();

  // These three are for a tracer that is running.
  void advance(std::uint64_t tsc);
  // A branch, followed in memory by `after`, went to `next`.
  void retire(Branch kind, std::uint64_t after, std::uint64_t next);
  // An interrupt or an exception came before the instruction at `ip`.
  void interrupt(std::uint64_t ip, std::uint64_t handler);

 private:
  void start(std::uint64_t next, std::uint64_t tsc, std::uint64_t cr3);
  void stop(std::uint64_t ip, std::uint64_t tsc);
  [[nodiscard]] bool passes_filters(std::uint64_t ip) const;
  bool stays_enabled_at(std::uint64_t ip);
  void send_taken(Branch kind, std::uint64_t after, std::uint64_t next);
  void send_return(std::uint64_t next);
  void push_return(std::uint64_t address);
  void send_target(IpPacket kind, std::uint64_t ip);
  void send_timestamp();
  void send_psb(std::uint64_t ip);
  void between_instructions(std::uint64_t next);

  Control control_;
  Packets packets_;
  std::deque<std::uint64_t> returns_;
  std::uint64_t cr3_ = 0;
  std::uint64_t next_mtc_at_ = 0;
  Mode mode_ = Mode::bits64;
  Mode sent_mode_ = Mode::unknown;
  bool packets_enabled_ = false;  // PacketEn
};

}  // namespace ptsb::vm

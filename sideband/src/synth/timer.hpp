// The timing packets of one trace: TSC, TMA, CBR, MTC and CYC.
#pragma once

#include "synth/clock.hpp"
#include "synth/packet_writer.hpp"

namespace ptsb::synth {

class Timer {
 public:
  Timer(const Options& options, const Clock& clock, PacketWriter& packets);

  // Gives the full time, as in a PSB+, when tracing is switched on, and after sleep.
  void synchronize();
  // Writes the MTC packets that fell due, and the cycle count for the packet that follows.
  void catch_up();
  // The same for a TNT bit: only the first in a packet has a cycle count.
  void catch_up_for_branch();
  // Forgets the packets that an overflow swallowed.
  void skip();
  void change_frequency(std::uint8_t ratio);

 private:
  [[nodiscard]] std::uint64_t period_at(std::uint64_t tsc) const;
  void write_due_periods();
  void count_cycles(std::uint64_t tsc);

  const Options& options_;
  const Clock& clock_;
  PacketWriter& packets_;
  std::uint64_t period_ = 0;       // the last MTC period that was announced
  std::uint64_t counted_tsc_ = 0;  // cycles are counted up to here
  std::uint8_t core_ratio_;
};

}  // namespace ptsb::synth

// Encodes Intel PT packets. It owes nothing to ptsb's own encoder, so as to share no mistake with
// it.
#pragma once

#include <cstdint>
#include <string>

#include "control.hpp"

namespace ptsb::vm {

enum class IpPacket : std::uint8_t { tip_pgd = 0x01, tip = 0x0d, tip_pge = 0x11, fup = 0x1d };
enum class Mode : std::uint8_t { unknown, bits64, bits32 };

class Packets {
 public:
  std::string bytes;            // not yet in the guest's memory
  std::uint64_t since_psb = 0;  // PacketByteCnt
  std::uint64_t now = 0;        // the TSC that the next packets tell

  void start(Control control, std::uint64_t tsc);
  void discard();

  void outcome(bool taken);
  void flush_outcomes();
  void ip(IpPacket kind, std::uint64_t address);
  void pgd_without_ip();
  void mode(Mode mode);
  void pip(std::uint64_t cr3);
  void mtc();
  // TSC and TMA, if they are on, and CBR.
  void timestamp();
  void pad();

  void psb();
  // Inside PSB+, when packets are enabled.
  void position(Mode mode, std::uint64_t address);
  void psb_end();

 private:
  static constexpr std::uint64_t no_outcomes = 1;

  void put(std::uint64_t value, std::size_t size);
  void put_timed(std::uint64_t value, std::size_t size);
  void cycles_until(std::uint64_t tsc);

  Control control_;
  std::uint64_t last_ip_ = 0;
  bool needs_full_ip_ = true;
  std::uint64_t last_cyc_at_ = 0;
  std::uint64_t outcomes_ = no_outcomes;  // pending branches, below a stop bit
  std::uint64_t first_outcome_at_ = 0;
};

}  // namespace ptsb::vm

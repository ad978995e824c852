#include "packets.hpp"

namespace ptsb::vm {
namespace {

// The first bytes of each packet, as a little-endian number.
namespace opcode {
constexpr std::uint64_t cyc = 0x03, tsc = 0x19, mtc = 0x59, mode = 0x99, no_transaction = 0x2099;
constexpr std::uint64_t cbr = 0x0302, psb_end = 0x2302, pip = 0x4302, tma = 0x7302;
constexpr std::uint64_t half_psb = 0x8202820282028202;
}  // namespace opcode

std::uint64_t mode_packet(Mode mode) {
  return opcode::mode | static_cast<std::uint64_t>(mode) << 8;
}

}  // namespace

void Packets::start(Control control, std::uint64_t tsc) {
  control_ = control;
  now = last_cyc_at_ = tsc;
  needs_full_ip_ = true;
}

void Packets::discard() {
  bytes.clear();
  outcomes_ = no_outcomes;
}

void Packets::outcome(bool taken) {
  constexpr int outcomes_per_tnt = 6;
  if (outcomes_ == no_outcomes) first_outcome_at_ = now;
  outcomes_ = outcomes_ << 1 | (taken ? 1 : 0);
  if (outcomes_ >> outcomes_per_tnt != 0) flush_outcomes();
}

void Packets::flush_outcomes() {
  if (outcomes_ == no_outcomes) return;
  cycles_until(first_outcome_at_);
  put(outcomes_ << 1, 1);
  outcomes_ = no_outcomes;
}

void Packets::ip(IpPacket kind, std::uint64_t address) {
  const std::uint64_t changed = address ^ last_ip_;
  std::uint64_t words = 1;
  if (changed >> 16 != 0) words = 2;
  if (changed >> 32 != 0 || needs_full_ip_) words = 3;
  flush_outcomes();
  if (kind != IpPacket::fup) cycles_until(now);
  put(static_cast<std::uint64_t>(kind) | words << 5 | address << 8, 1 + 2 * words);
  last_ip_ = address;
  needs_full_ip_ = false;
}

void Packets::pgd_without_ip() { put_timed(static_cast<std::uint64_t>(IpPacket::tip_pgd), 1); }

void Packets::mode(Mode mode) { put_timed(mode_packet(mode), 2); }

void Packets::pip(std::uint64_t cr3) {
  put_timed(opcode::pip | (cr3 & 0xffffffffff000) >> 4 << 16, 8);
}

void Packets::mtc() { put_timed(opcode::mtc | (now / control_.tsc_per_mtc() & 0xff) << 8, 2); }

void Packets::timestamp() {
  if (control_.sends_tsc()) put_timed(opcode::tsc | now << 8, 8);
  if (control_.sends_tsc() && control_.sends_mtc()) {
    const std::uint64_t crystal = now / tsc_per_crystal_tick & 0xffff;
    put(opcode::tma | crystal << 16 | (now % tsc_per_crystal_tick) << 40, 7);
  }
  flush_outcomes();
  put(opcode::cbr | bus_ratio << 16, 4);
}

void Packets::pad() { put(0, 1); }

void Packets::psb() {
  flush_outcomes();
  last_ip_ = since_psb = 0;
  put(opcode::half_psb, 8);
  put(opcode::half_psb, 8);
  put(0, 3);
}

void Packets::position(Mode mode, std::uint64_t address) {
  put(opcode::no_transaction, 2);
  put(mode_packet(mode), 2);
  ip(IpPacket::fup, address);
}

void Packets::psb_end() { put(opcode::psb_end, 2); }

void Packets::put(std::uint64_t value, std::size_t size) {
  bytes.append(reinterpret_cast<const char*>(&value), size);
  since_psb += size;
}

void Packets::put_timed(std::uint64_t value, std::size_t size) {
  flush_outcomes();
  cycles_until(now);
  put(value, size);
}

// A cycle is one tick of the TSC.
void Packets::cycles_until(std::uint64_t tsc) {
  if (!control_.sends_cyc() || tsc <= last_cyc_at_) return;
  std::uint64_t count = tsc - last_cyc_at_;
  if (count < control_.cycle_threshold()) return;
  last_cyc_at_ = tsc;
  put(opcode::cyc | (count > 31 ? 4 : 0) | (count & 31) << 3, 1);
  for (count >>= 5; count != 0; count >>= 7) put((count > 127 ? 1 : 0) | (count & 127) << 1, 1);
}

}  // namespace ptsb::vm

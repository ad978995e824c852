#include "packets/parse.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "packets/errata.hpp"
#include "packets/psb.hpp"

namespace ptsb {
namespace flow {
namespace {

using PacketKind = RawPacket::Kind;

constexpr std::uint8_t extended_opcode = 0x02, ovf_opcode = 0xf3;

// A packet of `size` bytes, whose `value` is the last `payload_size` of them.
RawPacket packet_of(PacketKind kind, Bytes bytes, std::size_t size, std::size_t payload_size = 0) {
  if (bytes.size() < size) return {PacketKind::cut};
  RawPacket packet{kind, static_cast<std::uint8_t>(size)};
  std::memcpy(&packet.value, bytes.data() + size - payload_size, payload_size);
  return packet;
}

// Moves the bits of `value` from `shift` on to `extra`.
RawPacket with_extra_above(unsigned shift, RawPacket packet) {
  packet.extra = static_cast<std::uint16_t>(packet.value >> shift);
  packet.value &= (1ULL << shift) - 1;
  return packet;
}

RawPacket with_extra(std::uint64_t extra, RawPacket packet) {
  packet.extra = static_cast<std::uint16_t>(extra);
  return packet;
}

RawPacket with_fup_if(bool has_fup, RawPacket packet) {
  packet.has_fup = has_fup;
  return packet;
}

// The highest bit that is set only marks where the TNT bits end.
RawPacket tnt_of(std::uint64_t bits, RawPacket packet) {
  if (packet.kind != PacketKind::tnt) return packet;
  if (bits == 0) return {};
  packet.extra = static_cast<std::uint16_t>(std::bit_width(bits) - 1);
  packet.value = bits - std::bit_floor(bits);
  return packet;
}

RawPacket ip_packet(PacketKind kind, Bytes bytes) {
  const unsigned ip_bytes = bytes[0] >> 5;
  const std::size_t size = ip_sizes[ip_bytes];
  if (size == reserved_ip_size) return {};
  return with_extra(ip_bytes, packet_of(kind, bytes, 1 + size, size));
}

RawPacket mode_packet(Bytes bytes) {
  RawPacket packet = packet_of(PacketKind::mode_exec, bytes, 2, 1);
  const std::uint64_t leaf = packet.value >> 5;
  if (leaf > 1) return {};
  if (leaf == 1) packet.kind = PacketKind::mode_tsx;
  packet.value &= leaf == 1 ? 3 : 7;
  return packet;
}

RawPacket trig_packet(Bytes bytes) {
  if (bytes.size() < 3) return {PacketKind::cut};
  const std::uint8_t flags = bytes[1];
  const std::size_t count_size = (flags & 0x40) != 0 ? 2 : 0;
  RawPacket packet = packet_of(PacketKind::trig, bytes, 3 + count_size, count_size);
  packet.extra = static_cast<std::uint16_t>(packet.value);
  packet.value = bytes[2] | (flags >> 5 & 1U) << 8;
  return with_fup_if((flags & 0x80) != 0, packet);
}

RawPacket tma_packet(Bytes bytes, bool may_be_garbled) {
  RawPacket packet = packet_of(PacketKind::tma, bytes, 7, 5);
  constexpr std::uint64_t reserved = 0xfe'00'ff'00'00;
  if ((packet.value & reserved) == 0) return with_extra_above(24, packet);
  return may_be_garbled ? packet_of(PacketKind::bad_tma, bytes, 8) : RawPacket{};
}

RawPacket power_packet(PacketKind kind, Bytes bytes) {
  const bool is_entry = kind == PacketKind::pwre;
  RawPacket packet = packet_of(kind, bytes, is_entry ? 4 : 7, is_entry ? 2 : 5);
  const auto nibble = [payload = packet.value](int index) { return payload >> (4 * index) & 0xf; };
  // Intel's manual has the hardware flag in bit 7, and libipt in bit 3.
  packet.value = is_entry
                     ? nibble(3) | nibble(2) << 8 | ((packet.value & 0x88) != 0 ? 1U : 0U) << 16
                     : nibble(1) | nibble(0) << 8 | (nibble(2) & 0xd) << 16;
  return packet;
}

bool outlives_block(PacketKind kind) {
  using enum RawPacket::Kind;
  constexpr std::array kinds{bip, pad,    tsc,  tma, bad_tma, mtc, cyc, cbr, RawPacket::Kind::fup,
                             mnt, exstop, pwre, pwrx};
  return std::ranges::find(kinds, kind) != kinds.end();
}

}  // namespace

RawPacket PacketParser::next(Bytes bytes) {
  const RawPacket packet = bytes.empty() ? RawPacket{PacketKind::cut} : parse(bytes);
  if (packet.kind == PacketKind::bbp) {
    item_size_ = static_cast<std::uint8_t>(packet.extra);
  } else if (is_in_block() && !outlives_block(packet.kind)) {
    end_block();
  }
  return packet;
}

RawPacket PacketParser::parse(Bytes bytes) const {
  const std::uint8_t first = bytes[0];
  if (is_in_block() && (first & 7) == 4) {
    return with_extra(first >> 3, packet_of(PacketKind::bip, bytes, 1U + item_size_, item_size_));
  }
  if (is_short_tnt(first)) return tnt_of(first >> 1, {PacketKind::tnt, 1});
  if (is_cyc(first)) return parse_cyc(bytes);
  switch (first & 0x1f) {
    case tip:
      return ip_packet(PacketKind::tip, bytes);
    case tip_pge:
      return ip_packet(PacketKind::tip_pge, bytes);
    case tip_pgd:
      return ip_packet(PacketKind::tip_pgd, bytes);
    case fup:
      return ip_packet(PacketKind::fup, bytes);
    default:
      break;
  }
  switch (first) {
    case 0:
      return {PacketKind::pad, 1};
    case extended_opcode:
      return parse_extended(bytes);
    case 0x19:
      return packet_of(PacketKind::tsc, bytes, 8, 7);
    case mtc_opcode:
      return packet_of(PacketKind::mtc, bytes, 2, 1);
    case 0x99:
      return mode_packet(bytes);
    case 0xd9:
      return trig_packet(bytes);
    default:
      return {};
  }
}

RawPacket PacketParser::parse_cyc(Bytes bytes) const {
  RawPacket packet{.kind = PacketKind::cyc, .size = 1, .value = std::uint64_t{bytes[0]} >> 3};
  bool goes_on = (bytes[0] & 4) != 0;
  if (goes_on && (errata_ & skd007) != 0 && bytes.size() > 2 && bytes[1] == extended_opcode &&
      bytes[2] == ovf_opcode) {
    return packet;  // its high bits are lost, so the count is a lower bound
  }
  for (unsigned shift = 5; goes_on; shift += 7) {
    if (packet.size == bytes.size()) return {PacketKind::cut};
    if (shift >= 64) return {};
    const std::uint8_t byte = bytes[packet.size++];
    packet.value |= std::uint64_t{byte} >> 1 << shift;
    goes_on = (byte & 1) != 0;
  }
  return packet;
}

RawPacket PacketParser::parse_extended(Bytes bytes) const {
  if (bytes.size() < 2) return {PacketKind::cut};
  const std::uint8_t second = bytes[1];
  const bool top_bit = (second & 0x80) != 0;
  const auto plain = [&](PacketKind kind, std::size_t payload_size) {
    return packet_of(kind, bytes, 2 + payload_size, payload_size);
  };
  RawPacket packet;
  switch (second) {
    case 0x82:
      packet = packet_of(PacketKind::psb, bytes, psb_size);
      return packet.kind == PacketKind::cut || starts_with_psb(bytes) ? packet : RawPacket{};
    case 0x23:
      return plain(PacketKind::psbend, 0);
    case ovf_opcode:
      return plain(PacketKind::ovf, 0);
    case 0x83:
      return plain(PacketKind::stop, 0);
    case 0xa3:
      packet = plain(PacketKind::tnt, 6);
      return tnt_of(packet.value, packet);
    case 0x43:
      packet = plain(PacketKind::pip, 6);
      packet.extra = packet.value & 1;
      packet.value = packet.value >> 1 << 5;
      return packet;
    case 0xc8:
      packet = plain(PacketKind::vmcs, 5);
      packet.value <<= 12;
      return packet;
    case 0x03:
      packet = plain(PacketKind::cbr, 2);
      packet.value &= 0xff;
      return packet;
    case 0x73:
      return tma_packet(bytes, (errata_ & skz84) != 0);
    case 0xc3:
      return bytes.size() > 2 && bytes[2] != 0x88 ? packet
                                                  : packet_of(PacketKind::mnt, bytes, 11, 8);
    case 0x12:
    case 0x92:
      return with_fup_if(top_bit, with_extra(4, plain(PacketKind::ptw, 4)));
    case 0x32:
    case 0xb2:
      return with_fup_if(top_bit, with_extra(8, plain(PacketKind::ptw, 8)));
    case 0x62:
    case 0xe2:
      return with_fup_if(top_bit, plain(PacketKind::exstop, 0));
    case 0xc2:
      return plain(PacketKind::mwait, 8);
    case 0x22:
      return power_packet(PacketKind::pwre, bytes);
    case 0xa2:
      return power_packet(PacketKind::pwrx, bytes);
    case 0x13:
      packet = plain(PacketKind::cfe, 2);
      return {packet.kind, packet.size, (packet.value & 0x80) != 0,
              static_cast<std::uint16_t>(packet.value & 0x1f), packet.value >> 8};
    case 0x53:
      packet = packet_of(PacketKind::evd, bytes, 11, 8);
      return packet.kind == PacketKind::cut ? packet : with_extra(bytes[2] & 0x3fU, packet);
    case 0x63:
      packet = plain(PacketKind::bbp, 1);
      packet.extra = (packet.value & 0x80) != 0 ? 4 : 8;
      packet.value &= 0x1f;
      return packet;
    case 0x33:
    case 0xb3:
      return with_fup_if(top_bit, plain(PacketKind::bep, 0));
    default:
      return packet;
  }
}

}  // namespace flow

std::string_view name(RawPacket::Kind kind) {
  constexpr std::string_view names[] = {
      "invalid", "cut",     "pad", "psb",       "psbend",   "ovf", "stop",   "tnt",   "tip",
      "tip.pge", "tip.pgd", "fup", "mode.exec", "mode.tsx", "pip", "vmcs",   "cbr",   "tsc",
      "tma",     "tma.bad", "mtc", "cyc",       "mnt",      "ptw", "exstop", "mwait", "pwre",
      "pwrx",    "cfe",     "evd", "bbp",       "bip",      "bep", "trig"};
  static_assert(std::size(names) == raw(RawPacket::Kind::trig) + 1);
  return raw(kind) < std::size(names) ? names[raw(kind)] : "unknown";
}

}  // namespace ptsb

// Turns trace bytes into packets.
#pragma once

#include "sideband/packet.hpp"

namespace ptsb::flow {

constexpr bool is_short_tnt(std::uint8_t byte) { return (byte & 1) == 0 && byte > 2; }
constexpr bool is_cyc(std::uint8_t byte) { return (byte & 3) == 3; }

// The low five bits of the first byte of each packet that carries an IP. The rest is IPBytes.
enum IpOpcode : std::uint8_t { tip_pgd = 0x01, tip = 0x0d, tip_pge = 0x11, fup = 0x1d };
inline constexpr std::uint8_t mtc_opcode = 0x59;

// The size of the payload for each value of IPBytes.
inline constexpr std::uint8_t reserved_ip_size = 0xff;
inline constexpr std::uint8_t ip_sizes[8] = {0, 2, 4, 6, 6, reserved_ip_size, 8, reserved_ip_size};

// The IP that compressed ones are relative to.
class LastIp {
 public:
  static constexpr unsigned sign_extended = 3, full = 6;  // values of IPBytes

  // Undoes the compression. False if the IP is suppressed.
  bool update(unsigned ip_bytes, std::uint64_t payload) {
    ip_ = ip_bytes == sign_extended
              ? static_cast<std::uint64_t>(static_cast<std::int64_t>(payload << 16) >> 16)
              : (ip_ & ~masks[ip_bytes]) | (payload & masks[ip_bytes]);
    return ip_bytes != 0;
  }
  // Whether an IP that is compressed this way needs no earlier one.
  static bool is_whole(unsigned ip_bytes) { return ip_bytes == sign_extended || ip_bytes == full; }
  [[nodiscard]] Address address() const { return Address{ip_}; }

 private:
  static constexpr std::uint64_t masks[8] = {0,     0xffff, 0xffff'ffff, 0, 0xffff'ffff'ffff, 0,
                                             ~0ULL, 0};
  std::uint64_t ip_ = 0;
};

// Reads packets in order, since a byte means something else inside a PEBS block.
class PacketParser {
 public:
  explicit PacketParser(std::uint32_t errata) : errata_(errata) {}

  // The packet that `bytes` starts with.
  RawPacket next(Bytes bytes);
  [[nodiscard]] bool is_in_block() const { return item_size_ != 0; }
  void end_block() { item_size_ = 0; }

 private:
  [[nodiscard]] RawPacket parse(Bytes bytes) const;
  [[nodiscard]] RawPacket parse_cyc(Bytes bytes) const;
  [[nodiscard]] RawPacket parse_extended(Bytes bytes) const;

  std::uint32_t errata_;
  std::uint8_t item_size_ = 0;
};

}  // namespace ptsb::flow

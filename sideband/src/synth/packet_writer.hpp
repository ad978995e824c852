// Writes Intel PT packets with libipt's encoder. It packs TNT bits, and compresses IPs.
#pragma once

#include <intel-pt.h>

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "pevent/types.hpp"

namespace ptsb::synth {

class PacketWriter {
 public:
  explicit PacketWriter(bool long_tnt);
  PacketWriter(const PacketWriter&) = delete;
  PacketWriter& operator=(const PacketWriter&) = delete;

  void write(const pt_packet& packet);
  void write(pt_packet_type type) { write(pt_packet{.type = type}); }
  void write_ip(pt_packet_type type, std::optional<pevent::Address> address);
  // The next address is written in full.
  void forget_address() { last_ip_.reset(); }
  void drop_last_byte() { bytes_.pop_back(); }
  void write_bytes(pevent::Bytes bytes);
  void write_tnt_bit(bool taken);
  // Ends the TNT packet that is being filled.
  void flush();
  [[nodiscard]] bool has_pending_tnt() const { return tnt_.bit_size != 0; }

  // While muted, packets are lost.
  void mute(bool muted);
  [[nodiscard]] bool muted() const { return muted_; }

  // Offsets count from the first byte ever written.
  [[nodiscard]] std::uint64_t head() const { return tail_ + bytes_.size(); }
  [[nodiscard]] std::uint64_t tail() const { return tail_; }
  [[nodiscard]] pevent::Bytes bytes(std::uint64_t begin, std::uint64_t end) const;
  void discard_before(std::uint64_t offset);

 private:
  void encode(const pt_packet& packet);

  std::array<std::uint8_t, 32> scratch_{};
  std::unique_ptr<pt_encoder, decltype(&pt_free_encoder)> encoder_;
  std::vector<std::uint8_t> bytes_;
  std::uint64_t tail_ = 0;
  pt_packet_tnt tnt_{};
  std::uint8_t max_tnt_bits_;
  std::optional<std::uint64_t> last_ip_;
  bool muted_ = false;
};

}  // namespace ptsb::synth

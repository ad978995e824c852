#include "synth/packet_writer.hpp"

#include <stdexcept>
#include <string>

namespace ptsb::synth {
namespace {

constexpr std::uint8_t short_tnt_bits = 6;
constexpr std::uint8_t long_tnt_bits = 47;

pt_encoder* new_encoder(std::span<std::uint8_t> buffer) {
  pt_config config;
  pt_config_init(&config);
  config.begin = buffer.data();
  config.end = buffer.data() + buffer.size();
  pt_encoder* encoder = pt_alloc_encoder(&config);
  if (encoder == nullptr) throw std::bad_alloc();
  return encoder;
}

pt_ip_compression shortest_form(std::uint64_t ip, std::optional<std::uint64_t> last_ip) {
  if (last_ip && ip >> 16 == *last_ip >> 16) return pt_ipc_update_16;
  if (last_ip && ip >> 32 == *last_ip >> 32) return pt_ipc_update_32;
  const std::uint64_t sign = ip >> 47;
  return sign == 0 || sign == 0x1ffff ? pt_ipc_sext_48 : pt_ipc_full;
}

}  // namespace

PacketWriter::PacketWriter(bool long_tnt)
    : encoder_(new_encoder(scratch_), pt_free_encoder),
      max_tnt_bits_(long_tnt ? long_tnt_bits : short_tnt_bits) {}

void PacketWriter::write(const pt_packet& packet) {
  flush();
  if (packet.type == ppt_psb || packet.type == ppt_ovf) last_ip_.reset();
  encode(packet);
}

void PacketWriter::write_ip(pt_packet_type type, std::optional<pevent::Address> address) {
  pt_packet_ip ip{pt_ipc_suppressed, 0};
  if (address) {
    ip = {shortest_form(raw(*address), last_ip_), raw(*address)};
    if (!muted_) last_ip_ = ip.ip;
  }
  write({.type = type, .payload = {.ip = ip}});
}

void PacketWriter::write_bytes(pevent::Bytes bytes) {
  flush();
  if (!muted_) bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
}

void PacketWriter::write_tnt_bit(bool taken) {
  tnt_.payload = tnt_.payload << 1 | (taken ? 1U : 0U);
  if (++tnt_.bit_size == max_tnt_bits_) flush();
}

void PacketWriter::flush() {
  if (!has_pending_tnt()) return;
  const pt_packet_tnt branches = tnt_;
  tnt_ = {};
  encode({.type = branches.bit_size > short_tnt_bits ? ppt_tnt_64 : ppt_tnt_8,
          .payload = {.tnt = branches}});
}

void PacketWriter::mute(bool muted) {
  flush();
  muted_ = muted;
}

pevent::Bytes PacketWriter::bytes(std::uint64_t begin, std::uint64_t end) const {
  return pevent::Bytes(bytes_).subspan(begin - tail_, end - begin);
}

void PacketWriter::discard_before(std::uint64_t offset) {
  if (offset <= tail_) return;
  bytes_.erase(bytes_.begin(), bytes_.begin() + static_cast<std::ptrdiff_t>(offset - tail_));
  tail_ = offset;
}

void PacketWriter::encode(const pt_packet& packet) {
  if (muted_) return;
  pt_enc_sync_set(encoder_.get(), 0);
  const int size = pt_enc_next(encoder_.get(), &packet);
  if (size < 0) {
    throw std::logic_error(std::string("libipt refuses a packet: ") + pt_errstr(pt_errcode(size)));
  }
  bytes_.insert(bytes_.end(), scratch_.begin(), scratch_.begin() + size);
}

}  // namespace ptsb::synth

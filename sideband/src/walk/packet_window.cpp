#include "walk/packet_window.hpp"

namespace ptsb::flow {
namespace {

unsigned tnt_bits_in(const Packet& packet) {
  return packet.kind == Packet::Kind::tnt ? packet.count : 0;
}

}  // namespace

// Clearing the arrays would take longer than filling them.
PacketWindow::PacketWindow(const Walk& walk, std::uint8_t margin) {
  const Packet* const packets = walk.packet;
  auto size = static_cast<std::size_t>(walk.end - packets);
  while (size != 0 && !packets[size - 1].is_branch()) --size;
  if (size != 0 && packets[size - 1].kind == Packet::Kind::tip) --size;
  is_full_ = size > most_packets;
  size = std::min(size, most_packets);

  std::uint32_t position = 0;
  std::uint64_t newest = 0;  // bits
  const auto append = [&](std::uint64_t tnt, std::uint32_t count) {
    __extension__ using Wide = unsigned __int128;
    newest = static_cast<std::uint64_t>((Wide{newest} << 64 | tnt) << count % 64 >> 64);
    position += count;
    const std::uint64_t bytes = __builtin_bswap64(newest << (8 - position % 8));
    std::memcpy(&tnt_[position / 8], &bytes, sizeof bytes);
  };
  append(walk.at.tnt, walk.at.tnt_count);
  Tip* tip = tips_.data();
  CodeCursor& code = walk.code;
  Time time = walk.pending_time;
  std::size_t index = 0;
  for (; index != size; ++index) {
    const Packet& packet = packets[index];
    times_[index] = time;
    if (packet.kind == Packet::Kind::tnt) {
      append(packet.value, packet.count);
    } else if (packet.kind == Packet::Kind::tip) {
      const PlacedBlock target = code.placed_block_at(Address{packet.value});
      if (target.node == nullptr) break;
      *tip++ = {target, position, static_cast<std::uint16_t>(index), packet.count, 0};
    } else {
      time = std::max(time, Time{packet.value});
    }
  }
  times_[index] = time;
  std::memset(&tnt_[position / 8 + sizeof newest], 0, sizeof newest);
  is_full_ = is_full_ && index == size;
  *tip = {{}, position, static_cast<std::uint16_t>(index), 0, margin};
}

void PacketWindow::use(Walk& walk, std::uint32_t position, const Tip* tip) const {
  if (position == 0 && tip == first_tip()) return;
  const std::size_t least = tip != first_tip() ? tip[-1].packet + 1U : 0;
  std::size_t used = tip->packet;
  unsigned left = tip->position - position;
  for (; used != least && tnt_bits_in(walk.packet[used - 1]) <= left; --used)
    left -= tnt_bits_in(walk.packet[used - 1]);
  walk.packet += used;
  walk.pending_time = times_[used];
  walk.at.time = std::max(walk.at.time, walk.pending_time);
  walk.at.tnt = tnt_at(position) & ~(~0ULL >> left);
  walk.at.tnt_count = left;
}

}  // namespace ptsb::flow

#include "walk/packet_window.hpp"

namespace ptsb::flow {
namespace {

constexpr std::uint64_t all_ones_if(bool is_so) { return 0 - std::uint64_t{is_so}; }

unsigned tnt_bits_in(const Packet& packet) {
  return packet.kind == Packet::Kind::tnt ? packet.count : 0;
}

}  // namespace

// NOLINTNEXTLINE(*-member-init): clearing the arrays would take longer than filling them
PacketWindow::PacketWindow(const Walk& walk, std::uint8_t margin) {
  const Packet* const packets = walk.packet;
  auto size = static_cast<std::size_t>(walk.end - packets);
  while (size != 0 && !packets[size - 1].is_branch()) --size;
  if (size != 0 && packets[size - 1].kind == Packet::Kind::tip) --size;
  is_full_ = size > most_packets;
  size = std::min(size, most_packets);

  std::uint32_t position = 0;
  std::uint64_t word = 0;  // the bits from the start of the byte that `position` is in
  const auto append = [&](std::uint64_t tnt, std::uint32_t count) {
    word |= tnt >> position % 8;
    const std::uint64_t bytes = __builtin_bswap64(word);
    std::memcpy(&tnt_[position / 8], &bytes, sizeof bytes);
    word <<= (position % 8 + count) / 8 * 8;
    position += count;
  };
  append(walk.at.tnt_count != 0 ? walk.at.tnt : 0, walk.at.tnt_count);
  Tip* end = tips_.data();
  Time time = walk.pending_time;
  for (std::size_t index = 0; index != size; ++index) {
    const Packet packet = packets[index];
    const std::uint64_t is_tnt = all_ones_if(packet.kind == Packet::Kind::tnt);
    times_[index] = time;
    time = std::max(time, Time{packet.value & all_ones_if(!packet.is_branch())});
    end->position = position;
    end->packet = static_cast<std::uint16_t>(index);
    end += static_cast<std::size_t>(packet.kind == Packet::Kind::tip);
    append(packet.value & is_tnt, static_cast<std::uint32_t>(packet.count & is_tnt));
  }
  times_[size] = time;
  append(0, 0);
  end->position = position;
  end->packet = static_cast<std::uint16_t>(size);

  Tip* tip = tips_.data();
  for (; tip != end; ++tip) {
    const Packet& packet = packets[tip->packet];
    tip->target = walk.code.placed_block_at(Address{packet.value});
    if (tip->target.node == nullptr) break;
    tip->deferrable = packet.count;
    tip->margin = 0;
  }
  is_full_ = is_full_ && tip == end;
  *tip = {{}, tip->position, tip->packet, 0, margin};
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

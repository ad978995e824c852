#include "walk/packet_window.hpp"

namespace ptsb::flow {
namespace {

// Comparisons would become branches, which the processor could not predict.
std::uint64_t all_ones_if_tnt(Packet::Kind kind) {
  return static_cast<std::uint64_t>((std::int64_t{raw(kind)} - 1) >> 63);
}
std::uint64_t all_ones_if_time(Packet::Kind kind) { return 0 - std::uint64_t{raw(kind)} / 2; }
std::size_t one_if_tip(Packet::Kind kind) { return 2U >> raw(kind) & 1; }
static_assert(raw(Packet::Kind::tnt) == 0 && raw(Packet::Kind::tip) == 1 &&
              raw(Packet::Kind::cyc_time) == 3);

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
  std::uint64_t newest = 0;  // bits
  const auto append = [&](std::uint64_t tnt, std::uint32_t count) {
    __extension__ using Wide = unsigned __int128;
    newest = static_cast<std::uint64_t>((Wide{newest} << 64 | tnt) << count % 64 >> 64);
    position += count;
    const std::uint64_t bytes = __builtin_bswap64(newest << (8 - position % 8));
    std::memcpy(&tnt_[position / 8], &bytes, sizeof bytes);
  };
  append(walk.at.tnt, walk.at.tnt_count);
  Tip* end = tips_.data();
  Time time = walk.pending_time;
  for (std::size_t index = 0; index != size; ++index) {
    const Packet packet = packets[index];
    times_[index] = time;
    time = std::max(time, Time{packet.value & all_ones_if_time(packet.kind)});
    end->position = position;
    end->packet = static_cast<std::uint16_t>(index);
    end += one_if_tip(packet.kind);
    append(packet.value, static_cast<std::uint32_t>(packet.count & all_ones_if_tnt(packet.kind)));
  }
  times_[size] = time;
  std::memset(&tnt_[position / 8 + sizeof newest], 0, sizeof newest);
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

#include "place/cut.hpp"

#include <algorithm>
#include <functional>

namespace ptsb::flow {
namespace {

// The second half starts with the packet `middle`, at the target of the branch before it.
Halves cut_before(const Scan& scan, const Segment& segment, std::size_t middle) {
  Halves halves{segment, segment};
  auto& [first, second] = halves;
  first.packets = segment.packets.first(middle);
  second.packets = segment.packets.subspan(middle);
  if (middle != 0) second.offset = scan.base + first.packets.back().offset;
  first.end_offset = second.offset;
  first.end_kind = Segment::End::at_last_packet;
  first.end.reset();
  first.aborted = first.then_disabled = first.then_int = false;
  second.begin.reset();
  second.start_kind = Segment::Start::continues;
  second.after_psb = second.after_loss = false;
  for (const Packet& packet : first.packets) {
    if (!packet.is_branch()) second.time = Time{packet.value};
    if (packet.kind == Packet::Kind::timestamp) second.earliest = Time{packet.value};
  }
  first.last_timestamp = second.earliest;
  return halves;
}

// The first half ends, and the second begins, no later than the first timestamp in `rest`.
void bound_by_timestamp(std::span<const Packet> rest, Halves& halves) {
  auto& [first, second] = halves;
  const auto timestamp = std::find_if(rest.begin(), rest.end(), [](const Packet& packet) {
    return packet.kind == Packet::Kind::timestamp;
  });
  first.latest_end = second.latest_begin =
      timestamp != rest.end() ? Time{timestamp->value} : second.latest_end;
}

}  // namespace

std::optional<Halves> cut_in_half(const Scan& scan, const Segment& segment) {
  const auto packets = segment.packets;
  const auto off_centre = [centre = packets.size() / 2](std::size_t i) {
    return i > centre ? i - centre : centre - i;
  };
  std::optional<std::size_t> middle, after_branch;
  for (std::size_t i = 0; i < packets.size(); ++i) {
    const Packet::Kind kind = packets[i].kind;
    if (packets[i].is_branch()) {
      after_branch = i + 1;
    } else if (kind != Packet::Kind::timestamp) {
      continue;
    }
    // A cut after the last packet makes sense only if flow runs on from there.
    const bool runs_on =
        i + 1 != packets.size() || segment.end_kind != Segment::End::at_last_packet;
    if (kind == Packet::Kind::tnt || !after_branch || !runs_on) continue;
    if (!middle || off_centre(*after_branch) < off_centre(*middle)) middle = after_branch;
  }
  if (!middle) return {};
  Halves halves = cut_before(scan, segment, *middle);
  if (const Packet& last = packets[*middle - 1]; last.kind == Packet::Kind::tip) {
    halves.second.begin = Address{last.value};
  }
  bound_by_timestamp(halves.second.packets, halves);
  return halves;
}

std::optional<Halves> cut_at(const Scan& scan, const Segment& segment, PacketPosition position,
                             Address address, PacketStore& store) {
  const auto packets = segment.packets;
  std::vector<Packet> used(packets.begin(),
                           packets.begin() + static_cast<std::ptrdiff_t>(position.packet));
  std::vector<Packet> rest(packets.begin() + std::ssize(used), packets.end());
  if (position.tnt_left != 0) {
    const auto shared = std::find_if(used.rbegin(), used.rend(), [](const Packet& packet) {
      return packet.kind == Packet::Kind::tnt;
    });
    if (shared == used.rend()) return {};
    Packet& unused = *rest.insert(rest.begin(), *shared);
    unused.count = static_cast<std::uint8_t>(position.tnt_left);
    shared->count = static_cast<std::uint8_t>(shared->count - unused.count);
    unused.value <<= shared->count;
    shared->value &= ~(~0ULL >> shared->count);
    if (shared->count == 0) used.erase(std::next(shared).base());
  }
  // Timing packets after the last branch used go to the second half, since they may be later than
  // the cut.
  const auto last_branch =
      std::find_if(used.rbegin(), used.rend(), std::mem_fn(&Packet::is_branch));
  const auto packets_before = static_cast<std::size_t>(used.rend() - last_branch);

  used.insert(used.end(), rest.begin(), rest.end());
  Segment whole = segment;
  whole.packets = store.emplace_back(std::move(used));
  Halves halves = cut_before(scan, whole, packets_before);
  auto& [first, second] = halves;
  first.end_kind = Segment::End::at_address;
  first.end = second.begin = address;

  // The address lies somewhere before the next branch.
  bound_by_timestamp(
      {std::ranges::find_if(second.packets, &Packet::is_branch), second.packets.end()}, halves);
  return halves;
}

}  // namespace ptsb::flow

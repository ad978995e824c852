#include "deliver/software_interrupts.hpp"

namespace ptsb::flow {

bool resumes_after_int(std::span<const PlacedSegment> segments, std::uint64_t size) {
  // A piece can hold many thousands of INTs that never return.
  std::size_t budget = 1 << 14;
  const PlacedSegment& first = segments.front();
  const Address at = *first.segment.end, after = at + size;
  const Slice* slice = first.attribution.slice;
  for (const auto& [segment, scan_index, attribution] : segments.subspan(1)) {
    if (segment.after_loss || budget <= segment.packets.size()) return false;
    budget -= segment.packets.size() + 1;
    if (attribution.thread != first.attribution.thread) continue;
    // What the thread did on another CPU meanwhile is not among these segments.
    if (slice != nullptr && attribution.slice != nullptr &&
        attribution.slice->position > slice->position + 1)
      return false;
    slice = attribution.slice;
    if (segment.kernel != first.segment.kernel) continue;
    if (attribution.doubt != Doubt::none ||
        attribution.code.program != first.attribution.code.program)
      return false;
    if (segment.begin == at || segment.begin == after) return segment.begin == after;
    // The handler's return starts no segment if it keeps the privilege level.
    for (const Packet& packet : segment.packets) {
      const Address target{packet.value};
      if (packet.kind == Packet::Kind::tip && (target == at || target == after))
        return target == after;
    }
    if (segment.end == at) return false;  // a signal handler runs the same INT
  }
  return false;
}

void LateInts::add_before(const DecodedItem& decoded, std::vector<Item>& items) {
  if (const auto* event = std::get_if<Event>(&decoded.item)) {
    if (decoded.interrupted_int == nullptr || decoded.thread == nullptr || !decoded.wanted) return;
    waiting_[decoded.thread] = {{*event->from, decoded.interrupted_int, event->place.time},
                                event->place,
                                decoded.doubt,
                                decoded.slice != nullptr ? decoded.slice->off_cpu_before : 0};
    return;
  }
  if (waiting_.empty()) return;
  const auto found = waiting_.extract(decoded.thread);
  const auto* batch = std::get_if<Batch>(&decoded.item);
  if (!found || batch == nullptr) return;
  const auto& [run, place, doubt, off_cpu] = found.mapped();
  if (decoded.begin != run.address + run.block->size) return;
  Batch ran{.place = place,
            .instructions = 1,
            .doubt = doubt != Doubt::none ? doubt : batch->doubt,
            .kernel = batch->kernel,
            .off_cpu = off_cpu};
  if (!counts_only_) ran.runs = {&runs_.emplace_back(run), 1};
  items.emplace_back(ran);
}

}  // namespace ptsb::flow

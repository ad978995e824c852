// The last part of a segment's flow, which no branch packet covers: from the last TNT or TIP to the
// address or the event that ends the segment.
#include <algorithm>
#include <numeric>

#include "walk/segment_walker.hpp"

namespace ptsb::flow {

// From the last branch packet to the segment's end there are only direct branches.
WalkStatus SegmentWalker::walk_to_end(Walk& walk, const Segment& segment) {
  using End = Segment::End;
  if (segment.end_kind == End::at_last_packet) return WalkStatus::done;
  if (segment.end_kind == End::after_instructions)
    return walk_instructions(walk, segment.last_instructions);
  WalkState& at = walk.at;
  const bool to_address = segment.ends_at_address();
  const std::size_t first_run = walk.runs.size;
  const std::uint64_t instructions = walk.instructions;
  // With erratum BDM64, the branch just before an abort can have a wrong target.
  const auto fail = [&](WalkStatus status) {
    if (!segment.aborted || (config_.errata & bdm64) == 0) return status;
    walk.runs.size = first_run;
    walk.instructions = instructions;
    at.address = segment.end;
    return WalkStatus::done;
  };

  for (CycleDetector watch; !watch.repeats(*at.address);) {
    const Address address = *at.address;
    // Without TNT, flow may have passed the address any number of times before it stopped there.
    if (to_address && address == segment.end)
      return config_.has_tnt ? WalkStatus::done : WalkStatus::no_tnt;
    const BlockNode* node = code_.block_at(address);
    if (node == nullptr) {
      return code_.missing().cause == GapCause::no_mapping ? fail(WalkStatus::no_code)
                                                           : WalkStatus::no_code;
    }
    // Straight-line code can also run off the end of an address filter.
    const bool stops_inside = segment.end && segment.end != address &&
                              *segment.end - address < node->size &&
                              segment.end_kind != End::at_ptwrite;
    if (stops_inside) node = code_.prefix(*node, *segment.end - address);
    if (node == nullptr) return fail(WalkStatus::mismatch);
    if (!walk.add_run(*node)) return WalkStatus::over_limit;
    if (node->pushes()) at.stack.push(node->end(address));
    if (!config_.has_tnt && needs_tnt(*node, config_)) return WalkStatus::no_tnt;

    const bool names_next =
        segment.end_kind == End::interrupted && (config_.errata & fup_after_branch) != 0 &&
        node->ending >= Ending::indirect_jump && node->end(address) == segment.end;
    if (names_next || (segment.end_kind == End::at_ptwrite && node->is_ptwrite) ||
        (segment.end_kind == End::disabled && leaves_at(*node, address, segment))) {
      if (node->ending == Ending::ret) at.stack.pop();
      at.address = node->end(address);
      return WalkStatus::done;
    }
    if (!node->is_direct()) return fail(WalkStatus::mismatch);
    at.address = node->target(address);
  }
  return fail(WalkStatus::endless_loop);
}

// The count cannot pass a branch that needs a packet, so that ends it too.
WalkStatus SegmentWalker::walk_instructions(Walk& walk, std::uint64_t count) {
  WalkState& at = walk.at;
  while (count != 0) {
    const BlockNode* node = code_.block_at(*at.address);
    if (node == nullptr) return WalkStatus::no_code;
    if (!node->is_direct()) count = std::min<std::uint64_t>(count, node->count - 1U);
    if (count == 0) break;
    if (count < node->count) {
      node = code_.prefix(*node,
                          std::accumulate(node->lengths, node->lengths + count, std::uint64_t{0}));
    }
    if (!walk.add_run(*node)) return WalkStatus::over_limit;
    if (node->pushes()) at.stack.push(node->end(*at.address));
    at.address = node->target(*at.address);
    count -= node->count;
  }
  return WalkStatus::done;
}

// A FUP names the instruction that comes next, but for two that did run: an INT n, and with erratum
// SKD022 a VM entry that stops the trace.
WalkStatus SegmentWalker::run_at_fup(Walk& walk, const Segment& segment) {
  const bool may_enter_guest = segment.then_disabled && (config_.errata & skd022) != 0;
  if (segment.end_kind != Segment::End::interrupted || segment.aborted ||
      !(segment.then_int || may_enter_guest)) {
    return WalkStatus::done;
  }
  const BlockNode* node = code_.block_at(*segment.end);
  if (node == nullptr || node->count != 1 ||
      !(segment.then_int ? node->is_software_interrupt : node->enters_guest)) {
    return WalkStatus::done;
  }
  if (!walk.add_run(*node)) return WalkStatus::over_limit;
  walk.at.address = node->end(*segment.end);
  walked_.ran_at_fup = true;
  return WalkStatus::done;
}

const BlockNode* SegmentWalker::interrupted_block(const Segment& segment, const CodeView& view) {
  if (segment.aborted) return nullptr;
  code_.select(view.for_privilege(segment.kernel), segment.mode);
  return code_.block_at(*segment.end);
}

// The walk has stopped where it first reached the segment's end address. If direct branches lead
// back there, the processor may have gone round that loop any number of times.
void SegmentWalker::find_cycle(const Scan& scan, WalkState& at) {
  constexpr std::size_t most_blocks_kept = 64;
  const auto traces_ptwrite = [&] {
    return std::any_of(scan.events.begin(), scan.events.end(), [](const TraceEvent& event) {
      return event.what == decltype(event.what){Event::Kind::ptwrite};
    });
  };
  std::vector<Run>& cycle = walked_.cycle;
  const Address end = *at.address;
  Address address = end;
  bool calls = false;
  for (CycleDetector watch;;) {
    const BlockNode* node = code_.block_at(address);
    if (node == nullptr || !node->is_direct() || node->is_transactional ||
        (node->is_ptwrite && traces_ptwrite()))
      break;
    if (!cycle.empty() && end - address < node->size) {
      cycle.front() = {address, node, at.time};
      if (calls) at.stack.clear();
      at.stack_is_complete = at.stack_is_complete && !calls;
      return;
    }
    if (watch.repeats(address)) break;
    if (cycle.size() < most_blocks_kept) cycle.push_back({address, node, at.time});
    calls = calls || node->pushes();
    address = node->target(address);
  }
  cycle.clear();
}

// Whether this block can be the one at whose end the TIP.PGD disabled tracing.
bool SegmentWalker::leaves_at(const BlockNode& node, Address address, const Segment& segment) {
  if (node.ending >= Ending::far_call) return true;
  if (segment.end) {
    if (node.ending == Ending::none) return node.end(address) == segment.end;
    const bool may_jump = node.target(address) == segment.end;
    if (node.is_direct()) return may_jump;
    return node.ending != Ending::conditional || may_jump || node.end(address) == segment.end;
  }
  // A filter on CR3 can stop the trace at a write to it, which then gives no PIP.
  if (node.ending == Ending::none) return node.writes_cr3 && !config_.by_linux && !segment.then_pip;
  // Without filters only a change of privilege stops it, and perf's recordings list their filters.
  if (config_.filters.empty()) return !config_.by_linux && !node.is_direct();
  // With erratum SKL014, a direct branch out of the filters may not name its target.
  return !node.is_direct() ||
         ((config_.errata & skl014) != 0 && !passes_filters(node.target(address)));
}

bool SegmentWalker::passes_filters(Address address) {
  const CodeCursor::Range range = code_.range_at(address);
  bool filtered = false;
  for (const AddressFilter& filter : config_.filters) {
    if (filter.stops) continue;
    filtered = true;
    std::uint64_t position = raw(address);
    if (!filter.file.empty()) {
      if (range.section == nullptr || range.section->file.name != filter.file) continue;
      position = range.section->offset + (address - range.begin);
    }
    if (position - filter.start < filter.size) return true;
  }
  return !filtered;
}

}  // namespace ptsb::flow

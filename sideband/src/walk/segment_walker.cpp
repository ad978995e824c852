#include "walk/segment_walker.hpp"

#include <elf.h>

#include <cstring>

namespace ptsb::flow {
namespace {

void enter(const Segment& segment, WalkState& at) {
  if (segment.after_psb || segment.start_kind == Segment::Start::resync) {
    at.stack.clear();
    at.stack_is_complete = segment.after_psb;
    at.user_stack.reset();
  }
  if (segment.start_kind != Segment::Start::continues) at.tnt_count = 0;
  if (!segment.kernel && at.user_stack) {
    // The kernel's code could not be followed. If user code resumes where it stopped, its return
    // stack is as it was.
    if (segment.begin == at.user_resume) at.stack = *at.user_stack;
    at.user_stack.reset();
  }
  if (segment.begin) at.address = segment.begin;
  at.time = std::max(at.time, segment.time);
}

// Moves to the target of the next TIP. False if the segment has none left to go on from.
bool skip_to_next_tip(Walk& walk) {
  while (walk.at_branch()) {
    const Packet& packet = *walk.packet++;
    if (packet.kind == Packet::Kind::tip) {
      walk.at.address = Address{packet.value};
      walk.at.time = std::max(walk.at.time, walk.pending_time);
      return !walk.leaves_segment(packet);
    }
  }
  return false;
}

bool ends_at_address(const Segment& segment) {
  return segment.end_kind == Segment::End::at_address ||
         segment.end_kind == Segment::End::interrupted;
}

bool holds_32_bit_code(const CodeCursor::Range& range) {
  Elf32_Ehdr header{};
  if (range.section == nullptr || range.section->file.bytes.size() < sizeof header) return false;
  std::memcpy(&header, range.section->file.bytes.data(), sizeof header);
  return std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_machine == EM_386;
}

bool is_far(Ending ending) { return ending >= Ending::far_call; }

}  // namespace

Walk SegmentWalker::begin(const Segment& segment, const CodeView& view, WalkState& at,
                          RunBuffer& runs) {
  enter(segment, at);
  code_.select(view.for_privilege(segment.kernel), segment.mode);
  if (segment.guesses_mode && at.address && holds_32_bit_code(code_.range_at(*at.address))) {
    code_.select(view.for_privilege(segment.kernel), Mode::bits32);
  }
  const Packet* first = segment.packets.data();
  Walk walk{first, first + segment.packets.size(), at, code_, runs};
  walk.ends_at_tip = segment.end_kind == Segment::End::at_last_packet && walk.end != first &&
                     walk.end[-1].kind == Packet::Kind::tip;
  return walk;
}

PacketPosition SegmentWalker::position_after(std::size_t count, const Segment& segment,
                                             const CodeView& view, WalkState at, RunBuffer& runs) {
  runs.size = 0;
  Walk walk = begin(segment, view, at, runs);
  walk.most_runs = count;
  if (at.address || skip_to_next_tip(walk)) walk_graph(walk);
  return {static_cast<std::size_t>(walk.packet - segment.packets.data()), at.tnt_count};
}

const WalkResult& SegmentWalker::walk(const Scan& scan, const Segment& segment,
                                      const CodeView& view, Walker walker, WalkState& at,
                                      RunBuffer& runs, bool keep_runs) {
  walked_.sequences.clear();
  walked_.mismatched = false;
  walked_.suspect_files.clear();
  walked_.cycle.clear();
  Walk walk = begin(segment, view, at, runs);
  const Packet* first = walk.packet;
  if (!keep_runs) walk.tnt_table = tnt_table_ ? &*tnt_table_ : &tnt_table_.emplace();

  while (at.address || skip_to_next_tip(walk)) {
    RunSequence sequence{
        .first_run = runs.size,
        .offset = walk.packet == first ? segment.offset : scan.base + walk.packet[-1].offset};
    walk.instructions = 0;
    walk.confirmed_runs = runs.size;
    WalkStatus status = follow(walk, segment.needs_libipt ? Walker::libipt : walker);
    if (status == WalkStatus::done) status = walk_to_end(walk, segment);
    if (status != WalkStatus::done) {
      sequence.error = handle_error(walk, status, sequence, segment);
      sequence.error->offset =
          walk.packet == first ? segment.offset : scan.base + walk.packet[-1].offset;
    } else {
      sequence.next = segment.end_kind == Segment::End::disabled ? segment.end : at.address;
      if (ends_at_address(segment)) find_cycle(scan, at);
    }
    sequence.end_run = runs.size;
    sequence.instructions = walk.instructions;
    walked_.sequences.push_back(sequence);
    if (status == WalkStatus::done || status == WalkStatus::over_limit) break;
    if (walked_.mismatched && !keep_runs) break;  // the caller walks it again with runs
  }

  if (!segment.kernel) {
    const bool by_branch = walk.ends_at_tip && !walked_.sequences.empty() &&
                           !walked_.sequences.back().error &&
                           runs.size > walked_.sequences.back().first_run;
    const Run* last = by_branch ? &runs.data()[runs.size - 1] : nullptr;
    at.user_resume = last != nullptr ? last->address + last->block->size : at.address;
    if (segment.end_kind == Segment::End::interrupted) at.user_resume = segment.end;
  }
  return walked_;
}

WalkStatus SegmentWalker::follow(Walk& walk, Walker walker) {
  if (walker == Walker::graph) return walk_graph(walk);
  if (!libipt_) libipt_.emplace(config_.libipt);
  return libipt_->walk(walk);
}

// From the last branch packet to the segment's end there are only direct branches.
WalkStatus SegmentWalker::walk_to_end(Walk& walk, const Segment& segment) {
  using End = Segment::End;
  if (segment.end_kind == End::at_last_packet) return WalkStatus::done;
  WalkState& at = walk.at;
  const bool to_address = ends_at_address(segment);
  const std::size_t first_run = walk.runs.size;
  const std::uint64_t instructions = walk.instructions;

  for (CycleDetector watch; !watch.repeats(*at.address);) {
    const Address address = *at.address;
    if (to_address && address == segment.end) return WalkStatus::done;
    const BlockNode* node = code_.block_at(address);
    if (node == nullptr) return WalkStatus::no_code;
    if (to_address && *segment.end - address < node->size) {
      // SKD022: a VM entry that ran can be reported as interrupted.
      const bool ran = config_.libipt.errata.skd022 && node->enters_guest &&
                       *segment.end - address + node->lengths[node->count - 1] == node->size;
      if (!ran) node = code_.prefix(*node, *segment.end - address);
      if (node == nullptr) return WalkStatus::mismatch;
    }
    // Straight-line code can run off the end of an address filter.
    const bool runs_off = segment.end_kind == End::disabled && segment.end &&
                          segment.end != address && *segment.end - address < node->size;
    if (runs_off && (node = code_.prefix(*node, *segment.end - address)) == nullptr) {
      return WalkStatus::mismatch;
    }
    if (!walk.runs.push({address, node, at.time})) return WalkStatus::over_limit;
    walk.instructions += node->count;
    if (node->pushes()) at.stack.push(node->end(address));

    if (segment.end_kind == End::at_ptwrite ? node->is_ptwrite
        : segment.end_kind == End::disabled
            ? leaves_at(*node, address, segment)
            : node->enters_guest && *segment.end - address < node->size) {
      if (node->ending == Ending::ret) at.stack.pop();
      at.address = node->end(address);
      return WalkStatus::done;
    }
    if (!node->is_direct()) {
      // BDM64: the branch just before an abort can have a wrong target.
      if (!segment.aborted || !config_.libipt.errata.bdm64) return WalkStatus::mismatch;
      walk.runs.size = first_run;
      walk.instructions = instructions;
      at.address = segment.end;
      return WalkStatus::done;
    }
    at.address = node->target(address);
  }
  return WalkStatus::endless_loop;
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
  if (is_far(node.ending)) return true;
  if (segment.end) {
    if (node.ending == Ending::none) return node.end(address) == segment.end;
    const bool may_jump = node.target(address) == segment.end;
    if (node.is_direct()) return may_jump;
    return node.ending != Ending::conditional || may_jump || node.end(address) == segment.end;
  }
  // Without filters, only a change of privilege ends tracing.
  if (config_.filters.empty() || node.ending == Ending::none) return false;
  // SKL014: a direct branch out of the filters may not name its target.
  return !node.is_direct() ||
         (config_.libipt.errata.skl014 && !passes_filters(node.target(address)));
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

// Names the cause, takes back the runs that a mismatch makes doubtful, and resets the walk's state.
WalkError SegmentWalker::handle_error(Walk& walk, WalkStatus status, RunSequence& sequence,
                                      const Segment& segment) {
  WalkState& at = walk.at;
  WalkError error{.address = *at.address, .time = at.time};
  if (status == WalkStatus::no_code) {
    error.missing = &code_.missing();
    error.cause = error.missing->cause;
  } else if (status == WalkStatus::endless_loop) {
    error.cause = GapCause::endless_loop;
  } else if (status == WalkStatus::over_limit) {
    error.cause = GapCause::over_limit;
  } else if (status == WalkStatus::empty_stack && !at.stack_is_complete) {
    error.cause = GapCause::return_lost;
  }

  if (error.cause == GapCause::mismatch || error.cause == GapCause::endless_loop) {
    // Flow went wrong somewhere after the last address that the trace named.
    walked_.mismatched = true;
    const auto unconfirmed = walk.runs.from(walk.confirmed_runs);
    for (const Run& run : unconfirmed) {
      walk.instructions -= run.block->count;
      walked_.suspect_files.insert(run.block->file);
    }
    if (!unconfirmed.empty()) {
      error.address = unconfirmed.front().address;
      error.time = unconfirmed.front().time;
    }
    if (const Section* section = code_.range_at(error.address).section) {
      error.mismatched_file = *walked_.suspect_files.insert(&section->file).first;
    }
    walk.runs.size = walk.confirmed_runs;
  }
  if (error.cause == GapCause::no_mapping && walk.runs.size > walk.confirmed_runs &&
      walk.runs.from(0).back().block->ending == Ending::none) {
    // Real code does not run off the end of its mapping, but a file full of zeros does.
    walked_.mismatched = true;
    walked_.suspect_files.insert(walk.runs.from(0).back().block->file);
  }
  if (error.cause != GapCause::return_lost) sequence.next = error.address;

  if (segment.kernel && !at.user_stack) {
    at.user_stack = at.stack;
    at.user_stack->drop_kernel_frames();
  }
  at.stack.clear();
  at.stack_is_complete = false;
  at.address.reset();
  at.tnt_count = 0;
  return error;
}

}  // namespace ptsb::flow

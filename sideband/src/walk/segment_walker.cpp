#include "walk/segment_walker.hpp"

#include <elf.h>

#include <cstring>
#include <utility>

namespace ptsb::flow {
namespace {

[[gnu::always_inline]] inline void enter(const Segment& segment, WalkState& at) {
  if (segment.after_psb || segment.start_kind == Segment::Start::resync) {
    at.stack.clear();
    at.stack_is_complete = segment.after_psb;
    at.user_stack.reset();
  }
  if (segment.start_kind != Segment::Start::continues) {
    at.tnt_count = 0;
    at.overtaken_by = segment.overtaken_by;
  }
  if (!segment.kernel && at.user_stack) {
    // The kernel's code could not be followed. If user code resumes where it stopped, its return
    // stack is as it was.
    if (segment.begin == at.user_resume) at.stack = *at.user_stack;
    at.user_stack.reset();
  }
  if (segment.begin) at.address = segment.begin;
  at.is_guess = at.is_guess && !segment.begin;
  at.time = std::max(at.time, segment.time);
}

// Moves to the target of the next TIP. False if the segment has none left to go on from.
bool skip_to_next_tip(Walk& walk) {
  while (walk.at_branch()) {
    const Packet& packet = *walk.packet++;
    if (packet.kind == Packet::Kind::tip) {
      walk.at.address = Address{packet.value};
      walk.at.overtaken_by = packet.overtaken_by;
      walk.at.time = std::max(walk.at.time, walk.pending_time);
      return !walk.leaves_segment(packet);
    }
  }
  return false;
}

PacketPosition position_of(const Walk& walk, const Segment& segment) {
  return {static_cast<std::size_t>(walk.packet - segment.packets.data()), walk.at.tnt_count};
}

bool holds_32_bit_code(const CodeCursor::Range& range) {
  Elf32_Ehdr header{};
  if (range.section == nullptr || range.section->file.bytes.size() < sizeof header) return false;
  std::memcpy(&header, range.section->file.bytes.data(), sizeof header);
  return std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_machine == EM_386;
}

}  // namespace

Walk SegmentWalker::begin(const Segment& segment, const CodeView& view, WalkState& at,
                          RunBuffer& runs) {
  enter(segment, at);
  code_.select(view.for_privilege(segment.kernel), segment.mode);
  if (segment.guesses_mode && at.address && holds_32_bit_code(code_.range_at(*at.address))) {
    code_.select(view.for_privilege(segment.kernel), Mode::bits32);
  }
  const Packet* first = segment.packets.data();
  Walk walk{first, first + segment.packets.size(), at, code_, superblocks_, runs};
  walk.ends_at_tip = segment.end_kind == Segment::End::at_last_packet && walk.end != first &&
                     walk.end[-1].kind == Packet::Kind::tip;
  return walk;
}

PacketPosition SegmentWalker::position_at(WalkStop stop, const Segment& segment,
                                          const CodeView& view, WalkState at, RunBuffer& runs) {
  runs.size = 0;
  Walk walk = begin(segment, view, at, runs);
  walk.counts_only = stop.counts_visits;
  (stop.counts_visits ? walk.visits_left : walk.most_runs) = stop.passed;
  if (at.address || skip_to_next_tip(walk)) walk_graph(walk);
  return position_of(walk, segment);
}

bool SegmentWalker::walk_on(UnwalkedSegment& rest, std::size_t most_runs, RunBuffer& runs) {
  Segment& segment = rest.segment;
  Walk walk = begin(segment, rest.view, rest.at, runs);
  walk.most_runs = runs.size + most_runs;
  walk.pending_time = rest.pending_time;
  walk.is_known_to_end = true;
  if (walk_graph(walk) != WalkStatus::run_limit) {
    walk_to_end(walk, segment);
    run_at_fup(walk, segment);
    return false;
  }
  rest.pending_time = walk.pending_time;
  segment.packets = {walk.packet, walk.end};
  segment.begin.reset();
  segment.start_kind = Segment::Start::continues;
  segment.mode = code_.mode();
  segment.after_psb = segment.guesses_mode = false;
  return true;
}

WalkResult& SegmentWalker::walk(const Scan& scan, const Segment& segment, const CodeView& view,
                                const Options& options, WalkState& at, RunBuffer& runs) {
  walked_.clear();
  next_sure_tip_ = nullptr;
  Walk walk = begin(segment, view, at, runs);
  walk.counts_only = !options.keep_runs;
  walk.strides = options.strides;
  if (options.stops_at_watched && at.address) walk.visits_left = 0;

  // After a gap, the FUP of a PTWRITE names an instruction too.
  std::optional<Address> ptwrite =
      segment.end_kind == Segment::End::at_ptwrite ? segment.end : std::nullopt;
  while (at.address || skip_to_next_tip(walk) ||
         (ptwrite && (at.address = std::exchange(ptwrite, {})))) {
    std::optional<WalkStatus> status;
    guesses_returns_ =
        !at.is_guess && options.guesses && config_.compresses_returns && config_.has_tnt;
    if (at.is_guess) {
      status = walk_guessed_return(scan, walk, segment);
    } else if (at.overtaken_by != 0 && options.guesses) {
      status = walk_guess(scan, walk, segment);
    }
    if (!status) {
      at.overtaken_by = 0;
      status = add_sequence(scan, walk, segment, options.walker, true);
    }
    if (status == WalkStatus::done || status == WalkStatus::over_limit) break;
    if (status == WalkStatus::run_limit) {
      walked_.stopped_at = position_of(walk, segment);
      break;
    }
    walk.visits_left = Walk::no_limit;
    if (walked_.mismatched && !options.keep_runs) break;  // the caller walks it again with runs
  }

  if (!segment.kernel) {
    const bool by_branch = walk.ends_at_tip && !walked_.sequences.empty() &&
                           !walked_.sequences.back().error &&
                           runs.size > walked_.sequences.back().first_run;
    const Run* last = by_branch ? &runs.data()[runs.size - 1] : nullptr;
    at.user_resume.reset();
    if (at.address) at.user_resume = *at.address;
    if (last != nullptr) at.user_resume = last->address + last->block->size;
    if (segment.end_kind == Segment::End::interrupted && !walked_.ran_at_fup)
      at.user_resume = segment.end;
  }
  return walked_;
}

std::uint64_t SegmentWalker::count_until_disabled(const Segment& segment, WalkState& at,
                                                  RunBuffer& runs) {
  enter(segment, at);
  const Packet* first = segment.packets.data();
  Walk walk{first, first + segment.packets.size(), at, code_, superblocks_, runs};
  walk.counts_only = true;
  if (walk_graph(walk) != WalkStatus::done || walk_to_end(walk, segment) != WalkStatus::done)
    return 0;
  at.user_resume = *at.address;
  return walk.instructions;
}

// `to_end`: the walk's packets are the last of the segment.
WalkStatus SegmentWalker::add_sequence(const Scan& scan, Walk& walk, const Segment& segment,
                                       Walker walker, bool to_end) {
  const auto offset = [&] {
    return walk.packet == segment.packets.data() ? segment.offset
                                                 : scan.base + walk.packet[-1].offset;
  };
  RunSequence& sequence = walked_.sequences.emplace_back();
  sequence.first_run = walk.runs.size;
  sequence.offset = offset();
  walk.instructions = 0;
  walk.confirmed_runs = walk.runs.size;
  WalkStatus status = follow(walk, walker);
  if (status == WalkStatus::run_limit) return status;
  if (status == WalkStatus::done && to_end) status = walk_to_end(walk, segment);
  if (status == WalkStatus::done && to_end) status = run_at_fup(walk, segment);
  if (status == WalkStatus::empty_stack && guesses_returns_ && guess_caller(walk, segment)) {
    sequence.next = walk.at.address;
    status = WalkStatus::goes_on;
  } else if (status != WalkStatus::done) {
    const std::uint64_t lost_at = offset();
    sequence.error = handle_error(walk, status, sequence, segment);
    sequence.error->offset = lost_at;
  } else if (!to_end) {
    sequence.next = walk.at.address;
  } else if (segment.end_kind == Segment::End::disabled) {
    sequence.next = segment.end;
  } else if (!walked_.ran_at_fup) {
    sequence.next = walk.at.address;
    if (segment.ends_at_address()) find_cycle(scan, walk.at);
  }
  sequence.end_run = walk.runs.size;
  sequence.instructions = walk.instructions;
  return status;
}

WalkStatus SegmentWalker::follow(Walk& walk, Walker walker) {
  if (!config_.has_tnt) return walk_without_tnt(walk);
  if (walker == Walker::graph) return walk_graph(walk);
  if (!libipt_) libipt_.emplace(config_.libipt);
  return libipt_->walk(walk);
}

// Every conditional branch loses the flow, and so does a return that may have been compressed.
WalkStatus SegmentWalker::walk_without_tnt(Walk& walk) {
  WalkState& at = walk.at;
  for (CycleDetector watch; walk.at_branch();) {
    if (watch.repeats(*at.address)) return WalkStatus::endless_loop;
    const BlockNode* node = code_.block_at(*at.address);
    if (node == nullptr) return WalkStatus::no_code;
    if (!walk.add_run(*node)) return WalkStatus::over_limit;
    if (node->is_direct()) {
      at.address = node->target(*at.address);
      continue;
    }
    if (needs_tnt(*node, config_)) return WalkStatus::no_tnt;
    if (!walk.has_tip(0)) return WalkStatus::mismatch;
    const Packet& tip = *walk.packet++;
    at.address = Address{tip.value};
    at.time = std::max(at.time, walk.pending_time);
    walk.confirmed_runs = walk.runs.size;
    watch = {};
  }
  return WalkStatus::done;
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
  } else if (status == WalkStatus::no_tnt) {
    error.cause = GapCause::no_tnt;
  } else if (status == WalkStatus::empty_stack && !at.stack_is_complete) {
    error.cause = GapCause::return_lost;
  }

  if (error.cause == GapCause::mismatch || error.cause == GapCause::endless_loop) {
    // Flow went wrong somewhere after the last address that the trace named.
    walked_.mismatched = true;
    const auto unconfirmed = walk.runs.from(walk.confirmed_runs);
    // A JIT compiler that patches its code without logging it is the likeliest cause.
    const auto in_jit = std::ranges::find_if(
        unconfirmed, [](const Run& run) { return run.block->file->kind == CodeFile::Kind::jit; });
    const CodeFile* jitdump = in_jit != unconfirmed.end() ? in_jit->block->file : nullptr;
    for (const Run& run : unconfirmed) {
      walk.instructions -= run.block->count;
      walked_.suspect_files.insert(jitdump != nullptr ? jitdump : run.block->file);
    }
    if (!unconfirmed.empty()) {
      error.address = unconfirmed.front().address;
      error.time = unconfirmed.front().time;
    }
    if (const Section* section = code_.range_at(error.address).section) {
      error.mismatched_file = jitdump != nullptr ? jitdump : &section->file;
      walked_.suspect_files.insert(error.mismatched_file);
    }
    walk.runs.size = walk.confirmed_runs;
  }
  if (error.cause == GapCause::no_mapping && walk.runs.size > walk.confirmed_runs &&
      walk.runs.from(0).back().block->ending == Ending::none) {
    // Real code does not run off the end of its mapping, but a file full of zeros does.
    walked_.mismatched = true;
    walked_.suspect_files.insert(walk.runs.from(0).back().block->file);
  }
  if (error.cause != GapCause::return_lost && error.cause != GapCause::no_tnt)
    sequence.next = error.address;

  if (segment.kernel && !at.user_stack) {
    auto saved = std::make_shared<ReturnStack>(at.stack);
    saved->drop_kernel_frames();
    at.user_stack = std::move(saved);
  }
  // A lost return may be one into the missing code of an earlier gap.
  const bool may_return = guesses_returns_ && !walked_.mismatched &&
                          (status == WalkStatus::no_code ||
                           (status == WalkStatus::empty_stack && !at.stack.popped_guess()));
  may_return ? at.stack.hide() : at.stack.clear();
  at.stack_is_complete = at.is_guess = false;
  at.address.reset();
  if (may_return) {
    if (status == WalkStatus::empty_stack) {
      at.tnt <<= 1;
      --at.tnt_count;
    }
    guess_return_from_gap(walk, at, segment);
  }
  if (!at.address) at.tnt_count = 0;
  return error;
}

}  // namespace ptsb::flow

#include "walk/segment_walker.hpp"

#include <elf.h>

#include <cstring>

namespace ptsb::flow {
namespace {

void enter(const Segment& segment, Position& at) {
  if (segment.synced || segment.entry == Segment::Entry::fresh) {
    at.stack.clear();
    at.stack_is_whole = segment.synced;
    at.user_stack.reset();
  }
  if (segment.entry != Segment::Entry::flows_on) at.bit_count = 0;
  if (!segment.kernel && at.user_stack) {
    // Calls in unseen kernel code do not matter to a thread that goes on where it stopped.
    if (segment.begin == at.user_stop) at.stack = *at.user_stack;
    at.user_stack.reset();
  }
  if (segment.begin) at.address = segment.begin;
  at.time = std::max(at.time, segment.time);
}

// The next address that the trace names.
bool resume(Walk& walk) {
  while (walk.at_branch()) {
    const Step& step = *walk.step++;
    if (step.kind == Step::Kind::target) {
      walk.at.address = Address{step.value};
      walk.at.time = std::max(walk.at.time, walk.due);
      return !walk.leaves_segment(step);
    }
  }
  return false;
}

bool ends_at_address(const Segment& segment) {
  return segment.exit == Segment::Exit::reaches || segment.exit == Segment::Exit::interrupted;
}

bool holds_32_bit_code(const CodeCursor::Window& window) {
  Elf32_Ehdr header{};
  if (window.section == nullptr || window.section->file.bytes.size() < sizeof header) return false;
  std::memcpy(&header, window.section->file.bytes.data(), sizeof header);
  return std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_machine == EM_386;
}

bool is_far(Ending ending) { return ending >= Ending::far_call; }

}  // namespace

Walk SegmentWalker::begin(const Segment& segment, const CodeView& view, Position& at,
                          RunBuffer& runs) {
  enter(segment, at);
  code_.select(view.part(segment.kernel), segment.mode);
  if (segment.guesses_mode && at.address && holds_32_bit_code(code_.window_at(*at.address))) {
    code_.select(view.part(segment.kernel), Mode::bits32);
  }
  const Step* first = segment.steps.data();
  Walk walk{first, first + segment.steps.size(), at, code_, runs};
  walk.ends_at_target = segment.exit == Segment::Exit::last_step && walk.end != first &&
                        walk.end[-1].kind == Step::Kind::target;
  return walk;
}

Progress SegmentWalker::progress_after(std::size_t count, const Segment& segment,
                                       const CodeView& view, Position at, RunBuffer& runs) {
  runs.size = 0;
  Walk walk = begin(segment, view, at, runs);
  walk.most_runs = count;
  if (at.address || resume(walk)) walk_graph(walk);
  return {static_cast<std::size_t>(walk.step - segment.steps.data()), at.bit_count};
}

const Walked& SegmentWalker::walk(const Scan& scan, const Segment& segment, const CodeView& view,
                                  Walker walker, Position& at, RunBuffer& runs, bool every_run) {
  walked_.legs.clear();
  walked_.mismatched = false;
  walked_.suspects.clear();
  walked_.cycle.clear();
  Walk walk = begin(segment, view, at, runs);
  const Step* first = walk.step;
  if (!every_run) walk.leaps = leaps_ ? &*leaps_ : &leaps_.emplace();

  while (at.address || resume(walk)) {
    Leg leg{.first_run = runs.size,
            .offset = walk.step == first ? segment.offset : scan.base + walk.step[-1].offset};
    walk.instructions = 0;
    walk.confirmed = runs.size;
    Stop stop = follow(walk, segment.unusual ? Walker::libipt : walker);
    if (stop == Stop::done) stop = finish(walk, segment);
    if (stop != Stop::done) {
      leg.fault = lose_flow(walk, stop, leg, segment);
      leg.fault->offset = walk.step == first ? segment.offset : scan.base + walk.step[-1].offset;
    } else {
      leg.next = segment.exit == Segment::Exit::leaves ? segment.end : at.address;
      if (ends_at_address(segment)) find_cycle(scan, at);
    }
    leg.end_run = runs.size;
    leg.instructions = walk.instructions;
    walked_.legs.push_back(leg);
    if (stop == Stop::done || stop == Stop::over_limit) break;
    if (walked_.mismatched && !every_run) break;  // it has to be walked again anyway
  }

  if (!segment.kernel) {
    const bool by_branch = walk.ends_at_target && !walked_.legs.empty() &&
                           !walked_.legs.back().fault && runs.size > walked_.legs.back().first_run;
    const Run* last = by_branch ? &runs.data()[runs.size - 1] : nullptr;
    at.user_stop = last != nullptr ? last->address + last->block->size : at.address;
    if (segment.exit == Segment::Exit::interrupted) at.user_stop = segment.end;
  }
  return walked_;
}

Stop SegmentWalker::follow(Walk& walk, Walker walker) {
  if (walker == Walker::graph) return walk_graph(walk);
  if (!libipt_) libipt_.emplace(config_.libipt);
  return libipt_->walk(walk);
}

// From the last branch packet to the segment's end there are only direct branches.
Stop SegmentWalker::finish(Walk& walk, const Segment& segment) {
  using Exit = Segment::Exit;
  if (segment.exit == Exit::last_step) return Stop::done;
  Position& at = walk.at;
  const bool to_address = ends_at_address(segment);
  const std::size_t first_run = walk.runs.size;
  const std::uint64_t instructions = walk.instructions;

  for (LoopWatch watch; !watch.goes_round(*at.address);) {
    const Address address = *at.address;
    if (to_address && address == segment.end) return Stop::done;
    const Node* node = code_.block_at(address);
    if (node == nullptr) return Stop::no_code;
    if (to_address && *segment.end - address < node->size) {
      // SKD022: a VM entry that ran can be reported as interrupted.
      const bool ran = config_.libipt.errata.skd022 && node->enters_guest &&
                       *segment.end - address + node->lengths[node->count - 1] == node->size;
      if (!ran) node = code_.prefix(*node, *segment.end - address);
      if (node == nullptr) return Stop::mismatch;
    }
    // Straight-line code can run off the end of an address filter.
    const bool runs_off = segment.exit == Exit::leaves && segment.end && segment.end != address &&
                          *segment.end - address < node->size;
    if (runs_off && (node = code_.prefix(*node, *segment.end - address)) == nullptr) {
      return Stop::mismatch;
    }
    if (!walk.runs.push({address, node, at.time})) return Stop::over_limit;
    walk.instructions += node->count;
    if (node->pushes()) at.stack.push(node->end(address));

    if (segment.exit == Exit::ptwrite ? node->is_ptwrite
        : segment.exit == Exit::leaves
            ? leaves_at(*node, address, segment)
            : node->enters_guest && *segment.end - address < node->size) {
      if (node->ending == Ending::ret) at.stack.pop();
      at.address = node->end(address);
      return Stop::done;
    }
    if (!node->is_direct()) {
      // BDM64: the branch just before an abort can have a wrong target.
      if (!segment.aborted || !config_.libipt.errata.bdm64) return Stop::mismatch;
      walk.runs.size = first_run;
      walk.instructions = instructions;
      at.address = segment.end;
      return Stop::done;
    }
    at.address = node->target(address);
  }
  return Stop::endless_loop;
}

// The walk has stopped where it first came to an address. If direct branches lead back there, the
// processor may have gone round any number of times.
void SegmentWalker::find_cycle(const Scan& scan, Position& at) {
  constexpr std::size_t most_blocks_kept = 64;
  const auto traces_ptwrite = [&] {
    return std::any_of(scan.marks.begin(), scan.marks.end(), [](const Mark& mark) {
      return mark.what == decltype(mark.what){Event::Kind::ptwrite};
    });
  };
  std::vector<Run>& cycle = walked_.cycle;
  const Address end = *at.address;
  Address address = end;
  bool calls = false;
  for (LoopWatch watch;;) {
    const Node* node = code_.block_at(address);
    if (node == nullptr || !node->is_direct() || node->is_transactional ||
        (node->is_ptwrite && traces_ptwrite()))
      break;
    if (!cycle.empty() && end - address < node->size) {
      cycle.front() = {address, node, at.time};
      if (calls) at.stack.clear();
      at.stack_is_whole = at.stack_is_whole && !calls;
      return;
    }
    if (watch.goes_round(address)) break;
    if (cycle.size() < most_blocks_kept) cycle.push_back({address, node, at.time});
    calls = calls || node->pushes();
    address = node->target(address);
  }
  cycle.clear();
}

bool SegmentWalker::leaves_at(const Node& node, Address address, const Segment& segment) {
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
  const CodeCursor::Window window = code_.window_at(address);
  bool filtered = false;
  for (const AddressFilter& filter : config_.filters) {
    if (filter.stops) continue;
    filtered = true;
    std::uint64_t place = raw(address);
    if (!filter.file.empty()) {
      if (window.section == nullptr || window.section->file.name != filter.file) continue;
      place = window.section->offset + (address - window.begin);
    }
    if (place - filter.start < filter.size) return true;
  }
  return !filtered;
}

Fault SegmentWalker::lose_flow(Walk& walk, Stop stop, Leg& leg, const Segment& segment) {
  Position& at = walk.at;
  Fault fault{.address = *at.address, .time = at.time};
  if (stop == Stop::no_code) {
    fault.missing = &code_.missing();
    fault.cause = fault.missing->cause;
  } else if (stop == Stop::endless_loop) {
    fault.cause = GapCause::endless_loop;
  } else if (stop == Stop::over_limit) {
    fault.cause = GapCause::over_limit;
  } else if (stop == Stop::empty_stack && !at.stack_is_whole) {
    fault.cause = GapCause::return_lost;
  }

  if (fault.cause == GapCause::mismatch || fault.cause == GapCause::endless_loop) {
    // Flow went wrong somewhere after the last address that the trace named.
    walked_.mismatched = true;
    const auto unfounded = walk.runs.from(walk.confirmed);
    for (const Run& run : unfounded) {
      walk.instructions -= run.block->count;
      walked_.suspects.insert(run.block->file);
    }
    if (!unfounded.empty()) {
      fault.address = unfounded.front().address;
      fault.time = unfounded.front().time;
    }
    if (const Section* section = code_.window_at(fault.address).section) {
      fault.misfit = *walked_.suspects.insert(&section->file).first;
    }
    walk.runs.size = walk.confirmed;
  }
  if (fault.cause == GapCause::no_mapping && walk.runs.size > walk.confirmed &&
      walk.runs.from(0).back().block->ending == Ending::none) {
    // Real code does not run off the end of its mapping, but a file full of zeros does.
    walked_.mismatched = true;
    walked_.suspects.insert(walk.runs.from(0).back().block->file);
  }
  if (fault.cause != GapCause::return_lost) leg.next = fault.address;

  if (segment.kernel && !at.user_stack) {
    at.user_stack = at.stack;
    at.user_stack->drop_kernel_frames();
  }
  at.stack.clear();
  at.stack_is_whole = false;
  at.address.reset();
  at.bit_count = 0;
  return fault;
}

}  // namespace ptsb::flow

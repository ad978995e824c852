#include "place/trial.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace ptsb::flow {
namespace {

constexpr std::uint8_t int_opcode = 0xcd;

std::uint64_t mixed(std::uint64_t hash, std::uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15;
  return hash ^ (hash >> 29);
}

std::uint64_t fingerprint(const Position& at) {
  std::uint64_t hash =
      mixed(mixed(raw(at.address.value_or(Address{})), at.bit_count), at.stack_is_whole);
  const auto add = [&](ReturnStack stack) {
    while (const auto caller = stack.pop()) hash = mixed(hash, raw(*caller));
  };
  add(at.stack);
  if (at.user_stack) add(*at.user_stack);
  return hash;
}

std::uint64_t hash_of(const Walked& walked, std::span<const Run> runs) {
  std::uint64_t hash = walked.cycle.size();
  for (const Leg& leg : walked.legs) {
    if (leg.fault) hash = mixed(hash, 1);
    for (const Run& run : runs.subspan(leg.first_run, leg.end_run - leg.first_run)) {
      for_each_instruction(run,
                           [&](Address address, Bytes) { hash = hash * 1'000'003 + raw(address); });
    }
  }
  return hash;
}

// Whether the runs have more indirect branches than the trace has addresses for.
bool needs_compressed_return(std::span<const Run> runs, const Segment& segment) {
  const auto indirect = std::count_if(runs.begin(), runs.end(), [](const Run& run) {
    return run.block->ending >= Ending::indirect_jump;
  });
  const auto targets = std::ranges::count(segment.steps, Step::Kind::target, &Step::kind);
  return indirect > targets + (segment.exit == Segment::Exit::leaves ? 1 : 0);
}

// Every C library returns from a signal with a system call right after loading its number.
bool may_load_sigreturn(const Block& block, std::size_t instructions) {
  constexpr std::uint32_t numbers[] = {15, 119, 173, 0x4000'0201};  // x86-64, two of i386, and x32
  if (instructions == 0) return true;
  const std::size_t end =
      std::accumulate(block.lengths, block.lengths + instructions, std::size_t{0});
  std::uint32_t operand = 0;
  if (block.lengths[instructions - 1] <= sizeof operand) return false;
  std::memcpy(&operand, block.bytes + end - sizeof operand, sizeof operand);
  return std::ranges::find(numbers, operand) != std::end(numbers);
}

void note_faults(const Segment& segment, const Walked& walked, Trial& trial) {
  trial.misfits = walked.mismatched;
  for (const Leg& leg : walked.legs) {
    if (!leg.fault || leg.fault->cause == GapCause::return_lost) continue;
    if (is_kernel(leg.fault->address) != segment.kernel) trial.misfits = true;
    (leg.fault->cause == GapCause::no_mapping ? trial.unmapped : trial.lacks_code) = true;
    if (leg.fault->cause == GapCause::anonymous_code && !trial.lacking_load) {
      trial.lacking_load = leg.fault->address;
    }
  }
}

void note_switches(const Walked& walked, std::span<const Run> runs, Address switch_address,
                   Trial& trial) {
  if (walked.legs.empty()) return;
  std::vector<std::size_t> later;
  for (std::size_t i = 1; i < walked.legs[0].end_run; ++i) {
    if (runs[i].address == switch_address) later.push_back(i);
  }
  trial.switches = walked.legs[0].end_run != 0 && runs[0].address == switch_address;
  if (!later.empty()) trial.later_switch = later[later.size() / 2];
}

}  // namespace

void TrialWalker::walk(const Scan& scan, const Segment& segment,
                       std::optional<Address> switch_address, bool has_rivals, Trial& trial) {
  const bool every_run = has_rivals || !segment.kernel;
  runs_.size = 0;
  const bool starts_lost = !segment.begin && !trial.after.address;
  const Walked& walked =
      walker_.walk(scan, segment, trial.code, Walker::graph, trial.after, runs_, every_run);
  const std::span<const Run> runs = runs_.from(0);
  trial.reliance = walker_.code().reliance();
  trial.end = fingerprint(trial.after);
  note_faults(segment, walked, trial);
  if (has_rivals) trial.flow = hash_of(walked, runs);
  if (every_run && !config_.compresses_returns && needs_compressed_return(runs, segment)) {
    trial.misfits = true;
  }
  if (!segment.kernel) {
    trial.departure = departure_of(segment, walked, trial.after);
    if (walked.legs.size() == 1 && !walked.legs[0].fault && walked.cycle.empty() && !starts_lost) {
      trial.calls = CallEffect::of(runs, walked.legs[0].next);
    }
    trial.begins_after_system_call =
        !runs.empty() && segment.begin && follows_system_call(*segment.begin);
    return;
  }
  trial.hides_switches =
      !switch_address || starts_lost || walked.legs.size() != 1 || walked.legs[0].fault;
  if (switch_address && every_run && !starts_lost)
    note_switches(walked, runs, *switch_address, trial);
}

Departure TrialWalker::departure_of(const Segment& segment, const Walked& walked,
                                    const Position& at) {
  using Exit = Segment::Exit;
  const bool followed = !walked.legs.empty() && !walked.legs.back().fault;
  const Run* last =
      followed && runs_.size > walked.legs.back().first_run ? &runs_.from(0).back() : nullptr;
  Departure departure{
      .address = at.address, .may_be_system_call = false, .may_be_sigreturn = false};
  if (last != nullptr) departure.block = last->address;
  if (segment.exit == Exit::interrupted) {
    // `int n` looks like an interrupt before it.
    const Node* next = walker_.code().block_at(*segment.end);
    departure.address = segment.end;
    departure.may_be_system_call = next == nullptr || next->bytes[0] == int_opcode;
    departure.may_be_sigreturn =
        departure.may_be_system_call &&
        (last == nullptr || may_load_sigreturn(*last->block, last->block->count));
  } else if (last != nullptr && last->block->ending == Ending::far_call) {
    departure.address = last->address + last->block->size;
    departure.may_be_system_call = true;
    departure.may_be_sigreturn = may_load_sigreturn(*last->block, last->block->count - 1U);
  } else if (segment.exit == Exit::leaves || (!followed && segment.exit == Exit::last_step)) {
    return {};
  }
  return departure;
}

bool TrialWalker::follows_system_call(Address address) {
  const CodeCursor::Window window = walker_.code().window_at(address);
  const std::uint64_t position = address - window.begin;
  if (window.section == nullptr || position < 2) return false;
  const Bytes before = window.section->read(position - 2, 2);
  return (before[0] == 0x0f && before[1] == 0x05) || (before[0] == int_opcode && before[1] == 0x80);
}

Progress TrialWalker::progress_before(std::size_t run, const Segment& segment,
                                      const Position& start, const CodeView& code) {
  return walker_.progress_after(run, segment, code, start, runs_);
}

std::span<const Run> TrialWalker::runs_of(const Scan& scan, const Segment& segment, Position start,
                                          const CodeView& code) {
  runs_.size = 0;
  const bool starts_lost = !segment.begin && !start.address;
  const Walked& walked = walker_.walk(scan, segment, code, Walker::graph, start, runs_, true);
  return runs_.from(0).first(starts_lost || walked.legs.empty() ? 0 : walked.legs[0].end_run);
}

}  // namespace ptsb::flow

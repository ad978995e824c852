#include "place/trial_walk.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "place/mixed_hash.hpp"

namespace ptsb::flow {
namespace {

constexpr std::uint8_t int_opcode = 0xcd;

// Two versions may cut the same instructions into other blocks, so this is a sum over the bytes.
std::uint64_t hash_of_bytes(const Run& run) {
  std::uint64_t sum = 0, address = raw(run.address);
  for (const std::uint8_t byte : std::span(run.block->bytes, run.block->size))
    sum += mixed(mixed(address++, 0), byte);
  return sum;
}

// Whether the runs have more indirect branches and returns than the segment has TIPs.
bool needs_compressed_return(std::span<const Run> runs, const Segment& segment) {
  const auto indirect = std::count_if(runs.begin(), runs.end(), [](const Run& run) {
    return run.block->ending >= Ending::indirect_jump;
  });
  const auto tips = std::ranges::count(segment.packets, Packet::Kind::tip, &Packet::kind);
  return indirect > tips + (segment.end_kind == Segment::End::disabled ? 1 : 0);
}

// Whether the last of the block's first `instructions` may load the number of sigreturn. Every C
// library does that right before the system call.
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

void note_errors(const Segment& segment, const WalkResult& walked, TrialWalk& trial) {
  trial.mismatched = walked.mismatched;
  for (const RunSequence& sequence : walked.sequences) {
    if (!sequence.error || sequence.error->cause == GapCause::return_lost ||
        sequence.error->cause == GapCause::no_tnt)
      continue;
    if (is_kernel(sequence.error->address) != segment.kernel) trial.mismatched = true;
    (sequence.error->cause == GapCause::no_mapping ? trial.unmapped : trial.lacks_code) = true;
    if (sequence.error->cause == GapCause::anonymous_code && !trial.missing_jit_address) {
      trial.missing_jit_address = sequence.error->address;
    }
  }
}

void note_switches(const WalkResult& walked, std::span<const Run> runs, Address switch_address,
                   TrialWalk& trial) {
  if (walked.sequences.empty()) return;
  runs = runs.first(walked.sequences[0].end_run);
  const auto visits =
      static_cast<std::size_t>(std::ranges::count(runs, switch_address, &Run::address));
  trial.switches = !runs.empty() && runs[0].address == switch_address;
  if (const std::size_t later = visits - trial.switches; later != 0)
    trial.later_switch = WalkStop{later / 2, true};
}

}  // namespace

void TrialWalker::repeat_with_runs(WalkState& at) {
  at = *last_.start;
  runs_.size = 0;
  last_.has_runs = true;
  last_.result = &walker_.walk(*last_.scan, *last_.segment, last_.code, {}, at, runs_);
}

std::optional<PacketPosition> TrialWalker::walk(const Scan& scan, const Segment& segment,
                                                const WalkState& start, const Options& options,
                                                TrialWalk& trial) {
  const auto [switch_address, has_alternatives, is_hashed, stops_at_switch] = options;
  const bool checks_returns = has_alternatives || !segment.kernel;
  const bool starts_lost = !segment.begin && !start.address;
  if (switch_address) walker_.watch(*switch_address);
  // Counting shows whether the code fits, where it stops and where the kernel switches.
  const bool needs_runs = is_hashed || (!segment.kernel && tracks_callers_) ||
                          (checks_returns && !config_.compresses_returns);
  last_ = {&scan, &segment, &start, trial.code, needs_runs};
  runs_.size = 0;
  trial.after = start;
  last_.result = &walker_.walk(scan, segment, trial.code,
                               {.keep_runs = last_.has_runs, .stops_at_watched = stops_at_switch},
                               trial.after, runs_);
  if (last_.result->stopped_at) return last_.result->stopped_at;
  if (!last_.has_runs && last_.result->mismatched) repeat_with_runs(trial.after);
  const WalkResult& walked = *last_.result;
  const std::span<const Run> runs = runs_.from(0);
  trial.dependence = walker_.code().dependence();
  trial.end_hash = hash_of(trial.after);
  if (counted_ != nullptr && !trial.dependence.assumed)
    counted_->remember(segment, trial.code, trial.start_hash, walked, runs, trial.after);
  note_errors(segment, walked, trial);
  if (checks_returns && !config_.compresses_returns && needs_compressed_return(runs, segment)) {
    trial.mismatched = true;
  }
  if (!segment.kernel) {
    trial.resume = resume_point_of(segment, walked, trial.after);
    if (tracks_callers_ && walked.sequences.size() == 1 && !walked.sequences[0].error &&
        walked.cycle.empty() && !starts_lost) {
      trial.calls = CallEffect::of(runs, walked.sequences[0].next);
    }
    trial.begins_after_system_call =
        !runs.empty() && segment.begin && follows_system_call(*segment.begin);
    return {};
  }
  trial.hides_switches =
      !switch_address || starts_lost || walked.sequences.size() != 1 || walked.sequences[0].error;
  if (switch_address && has_alternatives && !starts_lost)
    note_switches(walked, runs, *switch_address, trial);
  return {};
}

std::uint64_t TrialWalker::hash_last_flow() {
  if (WalkState at; !last_.has_runs) repeat_with_runs(at);
  std::uint64_t hash = last_.result->cycle.size();
  Address end{};
  for (const RunSequence& sequence : last_.result->sequences) {
    if (sequence.error) hash = mixed(hash, 1);
    for (const Run& run : runs_.from(0).first(sequence.end_run).subspan(sequence.first_run)) {
      if (run.address != end) hash = mixed(hash, raw(run.address));
      hash += run_hashes_.get(run.block, run.address, [&] { return hash_of_bytes(run); });
      end = run.address + run.block->size;
    }
  }
  return hash;
}

ResumePoint TrialWalker::resume_point_of(const Segment& segment, const WalkResult& walked,
                                         const WalkState& at) {
  using End = Segment::End;
  const bool followed = !walked.sequences.empty() && !walked.sequences.back().error;
  const Run* last =
      followed && runs_.size > walked.sequences.back().first_run ? &runs_.from(0).back() : nullptr;
  ResumePoint resume{.address = at.address, .may_be_system_call = false, .may_be_sigreturn = false};
  if (last != nullptr) resume.block = last->address;
  if (segment.end_kind == End::interrupted) {
    // `int n` looks like an interrupt before it.
    const BlockNode* next = walker_.code().block_at(*segment.end);
    resume.address = segment.end;
    resume.may_be_system_call = next == nullptr || next->bytes[0] == int_opcode;
    resume.may_be_sigreturn =
        resume.may_be_system_call &&
        (last == nullptr || may_load_sigreturn(*last->block, last->block->count));
  } else if (last != nullptr && last->block->ending == Ending::far_call) {
    resume.address = last->address + last->block->size;
    resume.may_be_system_call = true;
    resume.may_be_sigreturn = may_load_sigreturn(*last->block, last->block->count - 1U);
  } else if (segment.end_kind == End::disabled ||
             (!followed && segment.end_kind == End::at_last_packet)) {
    return {};
  }
  return resume;
}

bool TrialWalker::follows_system_call(Address address) {
  const CodeCursor::Range range = walker_.code().range_at(address);
  const std::uint64_t position = address - range.begin;
  if (range.section == nullptr || position < 2) return false;
  const Bytes before = range.section->read(position - 2, 2);
  return (before[0] == 0x0f && before[1] == 0x05) || (before[0] == int_opcode && before[1] == 0x80);
}

PacketPosition TrialWalker::position_before(WalkStop run, const Segment& segment,
                                            const WalkState& start, const CodeView& code) {
  return walker_.position_at(run, segment, code, start, runs_);
}

std::span<const Run> TrialWalker::runs_of(const Scan& scan, const Segment& segment, WalkState start,
                                          const CodeView& code) {
  runs_.size = 0;
  const bool starts_lost = !segment.begin && !start.address;
  const WalkResult& walked = walker_.walk(scan, segment, code, {}, start, runs_);
  return runs_.from(0).first(starts_lost || walked.sequences.empty() ? 0
                                                                     : walked.sequences[0].end_run);
}

}  // namespace ptsb::flow

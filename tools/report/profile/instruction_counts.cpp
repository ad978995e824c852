#include "report/profile/instruction_counts.hpp"

#include <algorithm>

#include "report/disassembly.hpp"

namespace ptsb::report {

bool InstructionCounts::is_in_named_inline(const CodePoint& point) {
  return std::ranges::any_of(symbols_.source(point), [&](const SourceLine& line) {
    return filter_.matches(
        inlined_.try_emplace(line.function, Function{line.function, true}).first->second);
  });
}

InstructionCounts::Instructions InstructionCounts::named_in(const Run& run, Pid process) {
  Instructions named;
  for_each_instruction(run, [&](Address address, Bytes bytes) {
    const CodePoint point = first_instruction(run, process) + (address - run.address);
    const Symbol symbol = symbols_.symbol(point);
    const bool is_whole = filter_.matches(*symbol.function);
    if (!is_whole && !is_in_named_inline(point)) return;
    CountedFunction& counted = functions_[{point.file, point.offset - symbol.offset}];
    counted.function = symbol.function;
    counted.is_whole = is_whole;
    CountedInstruction& instruction =
        counted.instructions
            .try_emplace(point.offset, CountedInstruction{point, bytes, run.block->mode})
            .first->second;
    instruction.is_conditional =
        run.block->ending == Ending::conditional && address == last_instruction(run).address;
    named.push_back(&instruction);
  });
  return named;
}

void InstructionCounts::add(const Batch& batch) {
  const bool is_certain = batch.doubt == Doubt::none;
  for (const Run& run : batch.runs) {
    const Instructions& named =
        by_block_.get(run.block, {}, [&] { return named_in(run, batch.place.thread.pid); });
    for (CountedInstruction* instruction : named)
      ++(is_certain ? instruction->count.certain : instruction->count.uncertain);
    if (named.empty() || !named.back()->is_conditional || !is_certain) continue;
    const std::optional<Address> next = &run != &batch.runs.back() ? (&run)[1].address : batch.next;
    if (next)
      ++(next == run.address + run.block->size ? named.back()->not_taken : named.back()->taken);
  }
}

void InstructionCounts::add_unrun(CountedFunction& counted) const {
  constexpr std::uint64_t largest_function = 1 << 20;
  const CountedInstruction first = counted.instructions.begin()->second;
  const std::uint64_t into = symbols_.symbol(first.point).offset;
  if (into > std::min(first.point.offset, largest_function)) return;
  const CodePoint start = first.point + (0 - into);
  for (std::uint64_t at = 0; at < largest_function;) {
    const CodePoint point = start + at;
    const auto next = counted.instructions.lower_bound(point.offset);
    const bool is_past_last = next == counted.instructions.end();
    if (!is_past_last && next->first == point.offset) {
      at += next->second.bytes.size();
      continue;
    }
    Bytes bytes = point.file->read(
        point.offset,
        std::min(Block::longest_instruction, is_past_last ? ~0UL : next->first - point.offset));
    const Symbol symbol = symbols_.symbol(point);
    if (bytes.empty() || symbol.function != counted.function || symbol.offset != at) return;
    bytes = bytes.first(length_of_first(bytes, first.mode).value_or(1));
    counted.instructions.try_emplace(point.offset, CountedInstruction{point, bytes, first.mode});
    at += bytes.size();
  }
}

std::vector<CountedFunction> InstructionCounts::finish() {
  std::vector<CountedFunction> all;
  for (auto& [start, counted] : functions_) {
    // Code with no symbol has no known end.
    if (counted.is_whole && counted.function->named) add_unrun(counted);
    all.push_back(std::move(counted));
  }
  const auto rank = [](const CountedFunction& counted) {
    std::uint64_t sum = 0;
    for (const auto& [offset, one] : counted.instructions) sum += one.count.certain;
    const CodePoint& first = counted.instructions.begin()->second.point;
    return std::tuple(~sum, std::string_view(first.file->name), first.offset);
  };
  std::ranges::sort(all, {}, rank);
  return all;
}

}  // namespace ptsb::report

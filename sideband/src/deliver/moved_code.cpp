#include "deliver/moved_code.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "code/jitdump.hpp"
#include "walk/system_calls.hpp"

namespace ptsb::flow {
namespace {

// The function syscall() gets the number as its first argument.
bool takes_number_from_caller(const Run& run) {
  constexpr std::uint8_t mov_rax_rdi[] = {0x48, 0x89, 0xf8};
  bool takes = false;
  for_each_instruction(
      run, [&](Address, Bytes bytes) { takes = takes || std::ranges::equal(bytes, mov_rax_rdi); });
  return takes;
}

// The constant that was passed to the function in which `runs` end. A tail call may have loaded it,
// with a PLT entry in between. Lazy binding puts the call itself much further back.
std::optional<std::uint32_t> argument_in(Register target, std::span<const Run> runs,
                                         std::optional<Address> caller) {
  constexpr std::size_t tail_call_runs = 2, most_runs = 4096;
  for (std::size_t back = 1; back < std::min(runs.size(), most_runs); ++back) {
    const Run& run = runs[runs.size() - 1 - back];
    const bool is_call = run.address + run.block->size == caller;
    if (is_call || back <= tail_call_runs) {
      if (const auto constant = constant_in(target, *run.block); constant || is_call)
        return constant;
    } else if (!caller) {
      break;
    }
  }
  return {};
}

bool is_for_realloc(const Run& run, std::optional<Address> caller, const CodeView& code) {
  const std::string_view file = pevent::support::base_name(run.block->file->name);
  if (!file.starts_with("libc.") && !file.starts_with("libc-") && !file.starts_with("ld-musl"))
    return false;
  const model::Mapping* mapping = caller ? code.mapping_at(*caller) : nullptr;
  return mapping == nullptr || mapping->origin->name == run.block->file->name;
}

Mremap with_flags(std::optional<std::uint32_t> flags) {
  constexpr std::uint32_t fixed = MREMAP_MAYMOVE | MREMAP_FIXED, dont_unmap = 4;
  return (flags.value_or(0) & ~dont_unmap) == fixed ? Mremap::to_fixed_address : Mremap::other;
}

}  // namespace

bool may_end_in_mremap(const Block& block) {
  if (block.ending != Ending::far_call || block.mode != Mode::bits64) return false;
  const std::optional<std::uint32_t> number = constant_in(Register::eax, block);
  return number ? number == raw(SystemCall::mremap) : takes_number_from_caller({{}, &block, {}});
}

Mremap own_mremap(std::span<const Run> runs, const ReturnStack& callers, const CodeView& code) {
  using enum Register;
  constexpr std::uint32_t mremap_number = raw(SystemCall::mremap);
  const Run& run = runs.back();
  const std::optional<std::uint32_t> number = constant_in(eax, *run.block);
  const std::optional<Address> caller = ReturnStack(callers).pop();
  if (!number) {
    if (argument_in(edi, runs, caller) != mremap_number) return Mremap::none;
    return with_flags(argument_in(r8d, runs, caller));
  }
  if (is_for_realloc(run, caller, code)) return Mremap::none;
  const std::optional<std::uint32_t> flags = constant_in(r10d, *run.block);
  return with_flags(flags ? flags : argument_in(ecx, runs, caller));
}

// The loader's mappings stay where they are, and a JIT compiler logs what it moves. So it takes
// other executable memory, or a second mapping of a file.
bool MovedCode::has_code_to_move(const Program& program, std::uint32_t version) const {
  const bool has_jit = program.jit.versions().size() > 1;
  std::map<std::string_view, std::uint64_t> bases;
  const auto is_movable = [&](const model::Mapping& mapping) {
    const model::Origin& origin = *mapping.origin;
    if (!origin.executable || origin.copy_of || origin.name == "[vsyscall]" ||
        origin.name == "[stack]" || code::is_jitdump_name(origin.name)) {
      return false;
    }
    if (!finder_.is_linked_code(origin)) return !has_jit;
    const std::uint64_t base = raw(origin.begin) - origin.offset;
    return !code::injected_load(origin.name) &&
           bases.try_emplace(origin.name, base).first->second != base;
  };
  return program.mapped[version].space.any_of(is_movable, Address{0}, Address{~0ULL});
}

bool MovedCode::is_likely_for_code(const DecodedItem& decoded) {
  // A JIT compiler with no jitdump has such memory all the time, and uses mremap for its data.
  if (runs_generated_code_.contains(decoded.thread->process)) return false;
  const auto [checked, is_first] = checked_.try_emplace(decoded.program, decoded.mapped_version);
  if (!is_first && std::exchange(checked->second, decoded.mapped_version) == decoded.mapped_version)
    return false;
  return has_code_to_move(*decoded.program, decoded.mapped_version);
}

// A forked child has the code that its parent had then.
bool MovedCode::may_have_moved_code(const DecodedItem& decoded) const {
  const Program* program = decoded.program;
  Tick until = last_tick;
  for (const ThreadLife* thread = decoded.thread; program != nullptr;) {
    const auto moved = moved_.find(program);
    if (moved != moved_.end() && moved->second <= until) return true;
    if (program->start != Program::Start::fork) break;
    const ProcessLife* process = thread->process;
    while (thread != nullptr && thread->process == process) thread = thread->parent;
    if (thread == nullptr) break;
    until = program->began().tick;
    program = thread->process->programs[thread->process->program_at(until)];
  }
  return false;
}

void MovedCode::add_doubt(DecodedItem& decoded) {
  if (decoded.thread == nullptr) return;
  if (const auto* gap = std::get_if<Gap>(&decoded.item)) {
    if (gap->cause == GapCause::anonymous_code)
      runs_generated_code_.insert(decoded.thread->process);
    return;
  }
  auto* batch = std::get_if<Batch>(&decoded.item);
  if (batch == nullptr || batch->kernel) return;
  if (!moved_.empty() && may_have_moved_code(decoded)) {
    if (batch->doubt == Doubt::none) batch->doubt = Doubt::assumed_code;
    return;
  }
  if (decoded.mremap == Mremap::none || finder_.is_forced()) return;
  if (decoded.mremap != Mremap::to_fixed_address && !is_likely_for_code(decoded)) return;
  moved_.emplace(decoded.program, decoded.tick);
  finder_.warn("process " + std::to_string(raw(decoded.program->pid)) +
               " called mremap, which writes no record, and may have moved code over other code");
}

}  // namespace ptsb::flow

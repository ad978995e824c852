#include "deliver/moved_code.hpp"

#include <algorithm>

#include "code/jitdump.hpp"

namespace ptsb::flow {
namespace {

// The number must be the last thing that the block loads into EAX with a MOV.
bool ends_in_mremap(const Run& run) {
  constexpr std::uint8_t mov_eax = 0xb8, mov_rax[] = {0x48, 0xc7, 0xc0}, number[] = {25, 0, 0, 0};
  if (run.block->ending != Ending::far_call || run.block->mode != Mode::bits64) return false;
  bool is_mremap = false;
  for_each_instruction(run, [&](Address, Bytes bytes) {
    if ((bytes.size() == 5 && bytes[0] == mov_eax) ||
        (bytes.size() == 7 && std::ranges::equal(bytes.first(3), mov_rax))) {
      is_mremap = std::ranges::equal(bytes.last(4), number);
    }
  });
  return is_mremap;
}

}  // namespace

bool is_own_mremap(const Run& run, const ReturnStack& callers, const CodeView& code) {
  if (!ends_in_mremap(run)) return false;
  const std::string_view file = pevent::support::base_name(run.block->file->name);
  if (!file.starts_with("libc.") && !file.starts_with("libc-") && !file.starts_with("ld-musl"))
    return true;
  const std::optional<Address> caller = ReturnStack(callers).pop();
  const model::Mapping* mapping = caller ? code.mapping_at(*caller) : nullptr;
  return mapping != nullptr && mapping->origin->name != run.block->file->name;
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
  // A JIT compiler with no jitdump has such memory all the time, and uses mremap for its data.
  if (!decoded.calls_mremap || finder_.is_forced() ||
      runs_generated_code_.contains(decoded.thread->process)) {
    return;
  }
  const auto [checked, is_first] = checked_.try_emplace(decoded.program, decoded.mapped_version);
  if (!is_first && std::exchange(checked->second, decoded.mapped_version) == decoded.mapped_version)
    return;
  if (!has_code_to_move(*decoded.program, decoded.mapped_version)) return;
  moved_.emplace(decoded.program, decoded.tick);
  finder_.warn("process " + std::to_string(raw(decoded.program->pid)) +
               " called mremap, which writes no record, and may have moved code over other code");
}

}  // namespace ptsb::flow

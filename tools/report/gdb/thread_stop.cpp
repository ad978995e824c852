#include "report/gdb/thread_stop.hpp"

#include <algorithm>

#include "report/disassembly.hpp"
#include "report/end/own_code.hpp"

namespace ptsb::report::gdb {
namespace {

// Indexes into user_regs_struct.
struct RegisterLayout {
  std::size_t size = 0, count = 0, pc = 0, sp = 0, flags = 0;
  std::vector<std::size_t> general;  // in gdb's order, in which the pc and the flags follow
};

RegisterLayout layout_of(Mode mode) {
  if (mode != Mode::bits64) return {4, 17, 12, 15, 14, {6, 1, 2, 0, 15, 5, 3, 4}};
  return {8, 27, 16, 19, 18, {10, 5, 11, 12, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0}};
}

std::string register_text(std::uint64_t value, std::size_t size) {
  return hex(Bytes(reinterpret_cast<const std::uint8_t*>(&value), size));
}

// After a branch to nowhere, the thread is shown at that branch. This gives what to add to the
// stack pointer to undo it.
std::optional<std::uint64_t> stack_change_undone(Ending ending, Bytes code, std::uint64_t word) {
  constexpr std::uint8_t return_and_pop = 0xc2;
  if (ending == Ending::call || ending == Ending::indirect_call) return word;
  if (ending == Ending::jump || ending == Ending::indirect_jump) return 0;
  if (ending != Ending::ret) return {};
  const bool pops = code.size() >= 3 && code[0] == return_and_pop;
  return -word - (pops ? code[1] + 256U * code[2] : 0);
}

bool enters_kernel(Bytes code) {
  constexpr std::uint8_t int3 = 0xcc, int_n = 0xcd;
  return !code.empty() && (code[0] == int3 || code[0] == int_n ||
                           (code.size() >= 2 && code[0] == 0x0f && code[1] == 0x05));
}

bool has_code(const Frame& frame) { return frame.at.file != nullptr; }

}  // namespace

const CodePoint* innermost_point(std::span<const Frame> stack) {
  const std::span<const Frame> frames = user_part(stack);
  const auto frame = std::find_if(frames.rbegin(), frames.rend(), has_code);
  return frame == frames.rend() ? nullptr : &frame->at;
}

Address after(const CodePoint& instruction, Mode mode) {
  const Bytes code = instruction.file->read(instruction.offset, Block::longest_instruction);
  return instruction.address + length_of_first(code, mode).value_or(1);
}

std::vector<Address> return_addresses(std::span<const Frame> stack, Mode mode) {
  const std::span<const Frame> frames = user_part(stack);
  std::vector<Address> addresses;
  auto frame = std::find_if(frames.rbegin(), frames.rend(), has_code);
  while (frame != frames.rend() && ++frame != frames.rend())
    addresses.push_back(has_code(*frame) ? after(frame->at, mode) : hidden_frames);
  while (!addresses.empty() && addresses.back() == hidden_frames) addresses.pop_back();
  return addresses;
}

ThreadStop::ThreadStop(const ThreadEnd& end, const ProcessImage& image, Mode mode)
    : instruction(*innermost_point(end.stack)), pc(instruction.address) {
  const RegisterLayout layout = layout_of(mode);
  std::vector<std::uint64_t> core = image.core_registers(end.place.thread.tid);
  if (core.size() == layout.count) {
    const Address core_pc{core[layout.pc]};
    const Bytes code = instruction.file->read(instruction.offset, Block::longest_instruction);
    const auto undone = stack_change_undone(end.ending, code, layout.size);
    if (core_pc == pc || (enters_kernel(code) && core_pc == after(instruction, mode))) {
      pc = core_pc;
      is_in_core = true;
    } else if (end.next_unmapped && core_pc == end.next && undone) {
      core[layout.sp] += *undone;
      is_in_core = true;
    }
  }
  for (const std::size_t index : layout.general) {
    registers +=
        is_in_core ? register_text(core[index], layout.size) : std::string(2 * layout.size, 'x');
  }
  registers += register_text(raw(pc), layout.size);
  if (is_in_core) registers += register_text(core[layout.flags], 4);
}

}  // namespace ptsb::report::gdb

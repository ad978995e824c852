#include "stacks/code_patterns.hpp"

#include <algorithm>
#include <array>

#include "walk/instructions.hpp"

namespace ptsb::stacks {
namespace {

// Functions that switch stacks are written by hand, and are short.
constexpr std::uint64_t largest_switch = 1024;
constexpr unsigned rbx = 3, rsp = 4, rbp = 5, r12 = 12;

enum class StackLoad : std::uint8_t { none, own_frame, foreign };

// Compiled code sets RSP only from its frame, or from a register that calls preserve.
StackLoad stack_load_of(Bytes bytes, Mode mode) {
  const unsigned rex = mode == Mode::bits64 && (bytes[0] & 0xf0) == 0x40 ? bytes[0] : 0;
  bytes = bytes.subspan(rex != 0 ? 1 : 0);
  constexpr unsigned leave = 0xc9, pop_rsp = 0x5c, store = 0x89, load = 0x8b, lea = 0x8d,
                     xchg = 0x87;
  const unsigned opcode = bytes[0];
  if (opcode == leave) return StackLoad::own_frame;
  if (opcode == pop_rsp && (rex & 1) == 0) return StackLoad::foreign;
  if (bytes.size() < 2 || (opcode != store && opcode != load && opcode != lea && opcode != xchg))
    return StackLoad::none;

  const unsigned mod = bytes[1] >> 6U, reg = (bytes[1] >> 3U & 7U) | (rex & 4) << 1;
  const unsigned low_base = mod != 3 && (bytes[1] & 7U) == 4 ? bytes[2] & 7U : bytes[1] & 7U;
  const unsigned rm = low_base | (rex & 1) << 3;
  if (opcode == xchg)
    return reg == rsp || (mod == 3 && rm == rsp) ? StackLoad::foreign : StackLoad::none;
  if (opcode == store ? mod != 3 || rm != rsp : reg != rsp) return StackLoad::none;
  if (mod == 0 && low_base == rbp) return StackLoad::foreign;  // a fixed address
  const unsigned source = opcode == store ? reg : rm;
  if (source == rbp) return StackLoad::own_frame;
  const bool is_own =
      source == rsp || opcode == lea || (mod == 3 && (source == rbx || source >= r12));
  return is_own ? StackLoad::none : StackLoad::foreign;
}

}  // namespace

Switching switching_of(const CodePoint& start, std::uint64_t size, Mode mode) {
  if (start.file == nullptr) return Switching::none;
  const bool knows_size = size != 0;
  if (knows_size && size > largest_switch) return Switching::none;
  Bytes code = start.file->read(start.offset, knows_size ? size : largest_switch);
  bool is_foreign = false, calls = false;
  std::array<std::uint8_t, 255> lengths{};
  while (!code.empty()) {
    const flow::StraightCode block = flow::decode_straight_code(code, mode, lengths);
    for (const std::uint8_t length : std::span(lengths).first(block.count)) {
      const StackLoad load = stack_load_of(code.first(length), mode);
      if (load == StackLoad::own_frame) return Switching::none;
      is_foreign = is_foreign || load == StackLoad::foreign;
      code = code.subspan(length);
    }
    calls = calls || block.ending == Ending::call || block.ending == Ending::indirect_call;
    const bool leaves = block.ending == Ending::ret || block.ending == Ending::jump ||
                        block.ending == Ending::indirect_jump;
    if (block.count == 0 || (leaves && !knows_size)) break;
  }
  return !is_foreign ? Switching::none : calls ? Switching::with_calls : Switching::leaf;
}

bool follows_call(const CodePoint& point) {
  constexpr std::uint64_t longest_call = 8;
  if (point.file == nullptr) return false;
  for (std::uint64_t size = 2; size <= std::min(longest_call, point.offset); ++size) {
    const flow::StraightCode before =
        flow::decode_instruction(point.file->read(point.offset - size, size), Mode::bits64);
    if (before.size == size &&
        (before.ending == Ending::call || before.ending == Ending::indirect_call))
      return true;
  }
  return false;
}

// It pushes the GOT's entry for this file, and jumps through the next one.
bool starts_lazy_binding(const Block& block) {
  if (block.ending != Ending::indirect_jump || block.count < 2) return false;
  const std::uint8_t* push =
      block.bytes + block.size - block.lengths[block.count - 1] - block.lengths[block.count - 2];
  return push[0] == 0xff && (push[1] >> 3U & 7U) == 6;
}

}  // namespace ptsb::stacks

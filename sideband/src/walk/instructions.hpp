// Finds the lengths of x86 instructions, and what they mean for the trace. It goes by the rules of
// each encoding and not by a list of instructions, so it is right for those of later processors.
#pragma once

#include <span>

#include "sideband/items.hpp"

namespace ptsb::flow {

// What the walkers need to know of an instruction besides its Ending, as bits.
namespace trait {
inline constexpr std::uint8_t ptwrite = 1;
inline constexpr std::uint8_t writes_cr3 = 2;
inline constexpr std::uint8_t enters_guest = 4;         // VMLAUNCH, VMRESUME
inline constexpr std::uint8_t transactional = 8;        // XBEGIN, XEND
inline constexpr std::uint8_t software_interrupt = 16;  // INT n, INT3, INT1
inline constexpr std::uint8_t has_16_bit_target = 32;   // a direct branch with 16-bit operands
// libipt 2.0.5 refuses it, or gives it another length or Ending.
inline constexpr std::uint8_t misread_by_libipt = 64;
}  // namespace trait

// Instructions in a row, of which only the last can be a branch.
struct StraightCode {
  std::size_t count = 0;  // 0 if the bytes start with no whole instruction
  std::size_t size = 0;
  std::int32_t displacement = 0;  // from the end to the target of a direct branch
  Ending ending = Ending::none;
  std::uint8_t traits = 0;  // of any of them
};

// Decodes through the first branch, PTWRITE or MOV to CR3, and stores each instruction's length.
// Stops sooner if `lengths` is full, or before bytes that are cut short or can be no instruction.
StraightCode decode_straight_code(Bytes code, Mode mode, std::span<std::uint8_t> lengths);

inline StraightCode decode_instruction(Bytes code, Mode mode) {
  std::uint8_t length = 0;
  return decode_straight_code(code, mode, {&length, 1});
}

}  // namespace ptsb::flow

#include "walk/system_calls.hpp"

#include <array>
#include <cstring>

namespace ptsb::flow {

// Follows only MOV. A compiler does not work out such a number in any other way, but for 0.
std::optional<std::uint32_t> constant_in(Register target, const Block& block) {
  std::array<std::optional<std::uint32_t>, 16> registers;
  for_each_instruction({Address{}, &block, {}}, [&](Address, Bytes bytes) {
    const unsigned rex = (bytes[0] & 0xf0) == 0x40 && bytes.size() > 1 ? bytes[0] : 0;
    bytes = bytes.subspan(rex != 0 ? 1 : 0);
    const unsigned opcode = bytes[0], modrm = bytes.size() > 1 ? bytes[1] : 0;
    const unsigned reg = (modrm >> 3 & 7) | (rex & 4) << 1, rm = (modrm & 7) | (rex & 1) << 3;
    const bool is_direct = modrm >= 0xc0;
    const auto immediate = [&](std::size_t at) {
      std::uint32_t number = 0;
      std::memcpy(&number, bytes.data() + at, sizeof number);
      return number;
    };
    if ((opcode & 0xf8) == 0xb8 && bytes.size() >= 5) {
      registers[(opcode & 7) | (rex & 1) << 3] = immediate(1);
    } else if (opcode == 0xc7 && is_direct && bytes.size() == 6) {
      registers[rm] = immediate(2);
    } else if ((opcode == 0x89 || opcode == 0x31) && is_direct) {
      registers[rm] = opcode == 0x89 ? registers[reg] : std::nullopt;
    } else if (opcode == 0x8b || opcode == 0x8d) {
      registers[reg] = opcode == 0x8b && is_direct ? registers[rm] : std::nullopt;
    }
  });
  return registers.at(raw(target));
}

std::optional<SystemCall> system_call_of(const Block& block) {
  if (block.ending != Ending::far_call || block.mode != Mode::bits64) return {};
  const auto number = constant_in(Register::eax, block);
  return number ? std::optional(SystemCall{*number}) : std::nullopt;
}

}  // namespace ptsb::flow

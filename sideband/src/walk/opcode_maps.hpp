// What the x86 architecture says about each opcode, as far as it decides an instruction's length,
// whether it can exist, and whether it branches. The tables are built at compile time.
#pragma once

#include <array>
#include <initializer_list>
#include <string_view>

#include "sideband/items.hpp"

namespace ptsb::flow::x86 {

// The prefixes in force, as bits. The lowest three are all that an immediate's size depends on.
namespace prefix {
inline constexpr unsigned operand_size = 1, address_size = 2, rex_w = 4;
inline constexpr unsigned sizes = operand_size | address_size | rex_w;
inline constexpr unsigned rex = 8, rex_r = 16, lock = 32, f2 = 64, f3 = 128;
// Those that choose between instructions with one opcode.
inline constexpr unsigned mandatory = operand_size | f2 | f3;
}  // namespace prefix

struct PrefixEffect {
  std::uint8_t keeps = 0;  // of the prefixes before it; 0 if the byte is no prefix
  std::uint8_t sets = 0;
};

// The bytes that end an instruction. Each value is its letter in the maps below.
enum class Immediate : char {
  none = '.',
  byte = 'b',
  word = 'w',
  word_and_byte = 'e',
  dword = 'd',
  up_to_dword = 'z',  // of the operand size, but at most 4 bytes
  operand = 'v',      // of the operand size
  address = 'a',      // of the address size
  far_pointer = 'p',
  near_offset = 'j',  // as z, but in 64-bit mode Intel's processors ignore a 66 prefix
};

// What comes between the opcode and the immediate. Each value is its letter in the maps below.
enum class Operands : char {
  none = '.',
  modrm = 'm',      // a ModRM byte, with the SIB byte and displacement that it asks for
  registers = 'r',  // a ModRM byte alone, whatever its mod field says
  escape = '>',     // more opcode bytes, or the rest of a VEX, EVEX or REX2 prefix
  invalid = '-',    // no instruction, and no rule that would give a new one a length
};

// A set of ModRM bytes: a bit for each reg field with memory, and then for each with a register.
using Forms = std::uint16_t;
inline constexpr Forms with_memory = 0x00ff, all_forms = 0xffff;

constexpr Forms with_reg(std::initializer_list<unsigned> fields) {
  unsigned forms = 0;
  for (const unsigned reg : fields) forms |= 0x0101U << reg;
  return static_cast<Forms>(forms);
}

struct Opcode {
  Operands operands = Operands::invalid;
  Immediate immediate = Immediate::none;
  Ending ending = Ending::none;
  Forms forms = all_forms;
  Forms lockable_forms = 0;
  Forms irregular_forms = 0;  // for these, the decoder has a rule for this opcode alone
};

// The legacy maps 0 and 1, as in appendix A of Intel's manual. An entry is a letter of Operands and
// a letter of Immediate. Prefixes stand as invalid, since they are no opcodes.
inline constexpr std::string_view legacy_maps =
    // 1  2  3  4  5  6  7  8  9  a  b  c  d  e  f
    "m. m. m. m. .b .z .. .. m. m. m. m. .b .z .. >. "   // 0
    "m. m. m. m. .b .z .. .. m. m. m. m. .b .z .. .. "   // 1
    "m. m. m. m. .b .z -. .. m. m. m. m. .b .z -. .. "   // 2
    "m. m. m. m. .b .z -. .. m. m. m. m. .b .z -. .. "   // 3
    ".. .. .. .. .. .. .. .. .. .. .. .. .. .. .. .. "   // 4
    ".. .. .. .. .. .. .. .. .. .. .. .. .. .. .. .. "   // 5
    ".. .. >. m. -. -. -. -. .z mz .b mb .. .. .. .. "   // 6
    ".b .b .b .b .b .b .b .b .b .b .b .b .b .b .b .b "   // 7
    "mb mz mb mb m. m. m. m. m. m. m. m. m. m. m. >. "   // 8
    ".. .. .. .. .. .. .. .. .. .. .p .. .. .. .. .. "   // 9
    ".a .a .a .a .. .. .. .. .b .z .. .. .. .. .. .. "   // a
    ".b .b .b .b .b .b .b .b .v .v .v .v .v .v .v .v "   // b
    "mb mb .w .. >. >. mb mz .e .. .w .. .. .b .. .. "   // c
    "m. m. m. m. .b .b .. .. m. m. m. m. m. m. m. m. "   // d
    ".b .b .b .b .b .b .b .b .j .j .p .b .. .. .. .. "   // e
    "-. .. -. -. .. .. mb mz .. .. .. .. .. .. m. m. "   // f
    "m. m. m. m. -. .. .. .. .. .. -. .. -. m. .. mb "   // 0f 0
    "m. m. m. m. m. m. m. m. m. m. m. m. m. m. m. m. "   // 0f 1
    "r. r. r. r. -. -. -. -. m. m. m. m. m. m. m. m. "   // 0f 2
    ".. .. .. .. .. .. -. .. >. -. >. -. -. -. -. -. "   // 0f 3
    "m. m. m. m. m. m. m. m. m. m. m. m. m. m. m. m. "   // 0f 4
    "m. m. m. m. m. m. m. m. m. m. m. m. m. m. m. m. "   // 0f 5
    "m. m. m. m. m. m. m. m. m. m. m. m. m. m. m. m. "   // 0f 6
    "mb mb mb mb m. m. m. .. m. m. -. -. m. m. m. m. "   // 0f 7
    ".j .j .j .j .j .j .j .j .j .j .j .j .j .j .j .j "   // 0f 8
    "m. m. m. m. m. m. m. m. m. m. m. m. m. m. m. m. "   // 0f 9
    ".. .. .. m. mb m. m. m. .. .. .. m. mb m. m. m. "   // 0f a
    "m. m. m. m. m. m. m. m. m. m. mb m. m. m. m. m. "   // 0f b
    "m. m. mb m. mb mb mb m. .. .. .. .. .. .. .. .. "   // 0f c
    "m. m. m. m. m. m. m. m. m. m. m. m. m. m. m. m. "   // 0f d
    "m. m. m. m. m. m. m. m. m. m. m. m. m. m. m. m. "   // 0f e
    "m. m. m. m. m. m. m. m. m. m. m. m. m. m. m. m. ";  // 0f f

// An index into the legacy maps is the opcode byte, plus this after 0F.
inline constexpr unsigned map_1 = 0x100;
using LegacyMaps = std::array<Opcode, 0x200>;

constexpr void add_branches(LegacyMaps& maps) {
  const auto end_with = [&](Ending ending, std::initializer_list<unsigned> codes) {
    for (const unsigned code : codes) maps[code].ending = ending;
  };
  for (unsigned condition = 0; condition < 16; ++condition) {
    end_with(Ending::conditional, {0x70 + condition, 0x180 + condition});
  }
  end_with(Ending::conditional, {0xe0, 0xe1, 0xe2, 0xe3});  // LOOPNE, LOOPE, LOOP, JCXZ
  end_with(Ending::jump, {0xe9, 0xeb});
  end_with(Ending::call, {0xe8});
  end_with(Ending::ret, {0xc2, 0xc3});
  end_with(Ending::far_jump, {0xea});
  // CALL, INT3, INT, INT1, SYSCALL, SYSENTER
  end_with(Ending::far_call, {0x9a, 0xcc, 0xcd, 0xf1, 0x105, 0x134});
  // RET twice, IRET, SYSRET, SYSEXIT
  end_with(Ending::far_return, {0xca, 0xcb, 0xcf, 0x107, 0x135});
}

// Only map 0 is narrowed. The other maps get new instructions in their unused forms all the time.
constexpr void narrow_forms(LegacyMaps& maps) {
  maps[0x8c].forms = with_reg({0, 1, 2, 3, 4, 5});  // MOV from a segment register
  maps[0x8d].forms = with_memory;                   // LEA
  maps[0x8e].forms = with_reg({0, 2, 3, 4, 5});     // MOV to one, which cannot be CS
  maps[0xc6].forms = maps[0xc7].forms = with_reg({0, 7});
  maps[0xfe].forms = with_reg({0, 1});
  maps[0xff].forms = with_reg({0, 1, 2, 4, 6}) | (with_reg({3, 5}) & with_memory);
}

constexpr void allow_locks(LegacyMaps& maps) {
  const auto allow = [&](Forms forms, std::initializer_list<unsigned> codes) {
    for (const unsigned code : codes) maps[code].lockable_forms = forms & with_memory;
  };
  // ADD, OR, ADC, SBB, AND, SUB and XOR, from a register and from an immediate
  for (unsigned code = 0; code <= 0x30; code += 8) allow(all_forms, {code, code + 1});
  allow(with_reg({0, 1, 2, 3, 4, 5, 6}), {0x80, 0x81, 0x82, 0x83});
  allow(all_forms, {0x86, 0x87, 0x1b0, 0x1b1, 0x1c0, 0x1c1});  // XCHG, CMPXCHG, XADD
  allow(with_reg({2, 3}), {0xf6, 0xf7});                       // NOT, NEG
  allow(with_reg({0, 1}), {0xfe, 0xff});                       // INC, DEC
  allow(all_forms, {0x1ab, 0x1b3, 0x1bb});                     // BTS, BTR, BTC
  allow(with_reg({5, 6, 7}), {0x1ba});                         // the same, with an immediate
  allow(with_reg({1}), {0x1c7});                               // CMPXCHG8B, CMPXCHG16B
}

constexpr void mark_irregular(LegacyMaps& maps) {
  const auto mark = [&](Forms forms, std::initializer_list<unsigned> codes) {
    for (const unsigned code : codes) maps[code].irregular_forms = forms;
  };
  mark(with_reg({7}), {0xc6, 0xc7});
  mark(with_reg({2, 3, 4, 5, 6, 7}), {0xf6, 0xf7});
  mark(with_reg({2, 3, 4, 5}), {0xff});
  mark(all_forms, {0xcc, 0xcd, 0xce, 0xf1, 0x101, 0x122, 0x178, 0x1a6, 0x1a7, 0x1ae, 0x1b9, 0x1ff});
}

constexpr LegacyMaps make_legacy_maps(Mode mode) {
  LegacyMaps maps;
  static_assert(legacy_maps.size() == 3 * maps.size());
  for (std::size_t code = 0; code < maps.size(); ++code) {
    maps[code] = {Operands{legacy_maps[3 * code]}, Immediate{legacy_maps[3 * code + 1]}};
  }
  add_branches(maps);
  narrow_forms(maps);
  allow_locks(maps);
  mark_irregular(maps);
  if (mode == Mode::bits64) {
    for (const unsigned code :
         {0x06U, 0x07U, 0x0eU, 0x16U, 0x17U, 0x1eU, 0x1fU, 0x27U, 0x2fU, 0x37U, 0x3fU, 0x60U, 0x61U,
          0x82U, 0x9aU, 0xceU, 0xd4U, 0xd6U, 0xeaU}) {
      maps[code] = {};
    }
    maps[0xd5] = {Operands::escape};  // REX2
  }
  return maps;
}

// In the maps that VEX and EVEX name, every opcode of today and tomorrow has ModRM and this
// immediate. Map 4 is APX's copy of legacy instructions.
constexpr Immediate vector_immediate(unsigned map, unsigned code) {
  const auto is_any = [code](auto... codes) { return ((code == unsigned(codes)) || ...); };
  switch (map) {
    case 1:
      return is_any(0x70, 0x71, 0x72, 0x73, 0xc2, 0xc4, 0xc5, 0xc6) ? Immediate::byte
                                                                    : Immediate::none;
    case 3:
      return Immediate::byte;
    case 4:
      if (is_any(0x24, 0x2c, 0x6b, 0x80, 0x83, 0xc0, 0xc1, 0xd4, 0xf6)) return Immediate::byte;
      return is_any(0x69, 0x81, 0xf7) ? Immediate::up_to_dword : Immediate::none;
    case 7:
      return Immediate::dword;
    default:
      return Immediate::none;
  }
}

// REX2 cannot come before the opcodes of these rows, which have no register to extend.
constexpr bool refuses_rex2(unsigned code) {
  const unsigned row = code >> 4;
  return row == 0x4 || row == 0x7 || row == 0xa || row == 0xe || row == 0x13 || row == 0x18;
}

constexpr PrefixEffect prefix_effect(Mode mode, unsigned byte) {
  // REX counts only right before the opcode, and of F2 and F3 the last one counts.
  const auto sets = [](unsigned bits, unsigned replaces = 0) {
    return PrefixEffect{
        static_cast<std::uint8_t>(~(prefix::rex | prefix::rex_w | prefix::rex_r | replaces)),
        static_cast<std::uint8_t>(bits)};
  };
  if (mode == Mode::bits64 && byte >> 4 == 4) {
    return sets(prefix::rex | ((byte & 8) != 0 ? prefix::rex_w : 0) |
                ((byte & 4) != 0 ? prefix::rex_r : 0));
  }
  for (const unsigned segment : {0x26U, 0x2eU, 0x36U, 0x3eU, 0x64U, 0x65U}) {
    if (byte == segment) return sets(0);
  }
  if (byte == 0x66) return sets(prefix::operand_size);
  if (byte == 0x67) return sets(prefix::address_size);
  if (byte == 0xf0) return sets(prefix::lock);
  if (byte == 0xf2) return sets(prefix::f2, prefix::f3);
  if (byte == 0xf3) return sets(prefix::f3, prefix::f2);
  return {};
}

constexpr unsigned operand_bytes(Mode mode, unsigned prefixes) {
  if ((prefixes & prefix::rex_w) != 0) return 8;
  return (mode == Mode::bits16) == ((prefixes & prefix::operand_size) != 0) ? 4 : 2;
}

constexpr unsigned address_bytes(Mode mode, unsigned prefixes) {
  const bool switched = (prefixes & prefix::address_size) != 0;
  if (mode == Mode::bits64) return switched ? 4 : 8;
  return (mode == Mode::bits16) == switched ? 4 : 2;
}

constexpr unsigned immediate_bytes(Mode mode, unsigned prefixes, Immediate immediate) {
  const unsigned up_to_dword = operand_bytes(mode, prefixes) == 2 ? 2 : 4;
  switch (immediate) {
    case Immediate::none:
      return 0;
    case Immediate::byte:
      return 1;
    case Immediate::word:
      return 2;
    case Immediate::word_and_byte:
      return 3;
    case Immediate::dword:
      return 4;
    case Immediate::up_to_dword:
      return up_to_dword;
    case Immediate::operand:
      return operand_bytes(mode, prefixes);
    case Immediate::address:
      return address_bytes(mode, prefixes);
    case Immediate::far_pointer:
      return up_to_dword + 2;
    case Immediate::near_offset:
      return mode == Mode::bits64 ? 4 : up_to_dword;
  }
  return 0;
}

struct ModRm {
  Forms form = 0;                     // the one bit that stands for it
  std::uint8_t size = 1;              // with its SIB byte and displacement
  bool sib_may_replace_base = false;  // base 5 in its SIB byte asks for 4 more bytes
};

// Of the ModRM byte at `at`, with what it asks for.
constexpr std::size_t size_at(const ModRm& modrm, const std::uint8_t* at) {
  return modrm.size + (modrm.sib_may_replace_base && (at[1] & 7) == 5 ? 4U : 0U);
}

constexpr ModRm describe_modrm(unsigned byte, bool has_16_bit_address) {
  const unsigned mod = byte >> 6, reg = byte >> 3 & 7, rm = byte & 7;
  if (mod == 3) return {static_cast<Forms>(0x100U << reg)};
  const bool has_sib = !has_16_bit_address && rm == 4;
  const bool has_no_base = mod == 0 && rm == (has_16_bit_address ? 6 : 5);
  const unsigned full = has_16_bit_address ? 2 : 4;
  const unsigned displacement = mod == 1 ? 1 : mod == 2 || has_no_base ? full : 0;
  return {static_cast<Forms>(1U << reg),
          static_cast<std::uint8_t>((has_sib ? 2 : 1) + displacement), has_sib && mod == 0};
}

// All there is to know of a regular legacy instruction that has no prefix but REX.
struct alignas(8) PlainOpcode {
  Forms forms = 0;  // those that are valid and regular
  bool has_modrm = false;
  std::uint8_t immediate_size = 0;
  Ending ending = Ending::none;
};

constexpr PlainOpcode describe_plain(Mode mode, unsigned prefixes, const Opcode& opcode) {
  if (opcode.operands != Operands::none && opcode.operands != Operands::modrm) return {};
  return {static_cast<Forms>(opcode.forms & ~opcode.irregular_forms),
          opcode.operands == Operands::modrm,
          static_cast<std::uint8_t>(immediate_bytes(mode, prefixes, opcode.immediate)),
          opcode.ending};
}

// The rules above for one mode, in the shape that is quickest to look up.
struct Tables {
  constexpr explicit Tables(Mode mode) : opcodes(make_legacy_maps(mode)) {
    for (unsigned byte = 0; byte < 256; ++byte) {
      prefixes[byte] = prefix_effect(mode, byte);
      for (const unsigned switched : {0U, 1U}) {
        modrm[switched][byte] =
            describe_modrm(byte, address_bytes(mode, switched * prefix::address_size) == 2);
      }
    }
    for (unsigned code = 0; code < opcodes.size(); ++code) {
      if (code < map_1 && prefixes[code].keeps != 0) continue;
      plain[code][0] = describe_plain(mode, 0, opcodes[code]);
      plain[code][1] = describe_plain(mode, prefix::rex_w, opcodes[code]);
    }
    for (char letter = '.'; letter <= 'z'; ++letter) {
      for (unsigned sizes = 0; sizes <= prefix::sizes; ++sizes) {
        immediate_sizes[static_cast<unsigned char>(letter)][sizes] =
            static_cast<std::uint8_t>(immediate_bytes(mode, sizes, Immediate{letter}));
      }
    }
  }

  LegacyMaps opcodes;
  PlainOpcode plain[2 * map_1][2];  // without and with REX.W
  PrefixEffect prefixes[256];
  ModRm modrm[2][256];  // without and with an address-size prefix
  std::uint8_t immediate_sizes['z' + 1][prefix::sizes + 1] = {};
};

}  // namespace ptsb::flow::x86

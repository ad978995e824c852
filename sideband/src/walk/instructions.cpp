#include "walk/instructions.hpp"

#include <algorithm>
#include <array>

#include "walk/opcode_maps.hpp"

namespace ptsb::flow {
namespace x86 {
namespace {

// The decoder checks no bounds until it knows the length. It looks at no more bytes than this: 14
// prefixes, EVEX, the opcode, ModRM and SIB.
constexpr std::size_t most_bytes_read = 21;

// Stands for an index into the legacy maps, where the opcode is in another map.
constexpr unsigned other_map = 0x200;

template <Mode mode>
constexpr Tables tables_of{mode};

constexpr bool is_direct_branch(Ending ending) {
  return ending == Ending::conditional || ending == Ending::jump || ending == Ending::call;
}

struct Instruction {
  std::uint8_t length = 0;  // 0 if no processor can have such an instruction
  std::uint8_t immediate_size = 0;
  Ending ending = Ending::none;
  std::uint8_t traits = 0;
};

// Reads any one instruction.
template <Mode mode>
class Decoder {
 public:
  explicit Decoder(const std::uint8_t* bytes) : bytes_(bytes) {}

  Instruction decode() {
    if (!read()) return {};
    if (is_direct_branch(opcode_.ending) && operand_bytes(mode, prefixes_) == 2 && !long_mode) {
      traits_ |= trait::has_16_bit_target;
    }
    return {static_cast<std::uint8_t>(length_), immediate_size(), opcode_.ending, traits_};
  }

 private:
  static constexpr const Tables& tables = tables_of<mode>;
  static constexpr bool long_mode = mode == Mode::bits64;

  bool read() {
    for (PrefixEffect effect; (effect = tables.prefixes[peek()]).keeps != 0;) {
      prefixes_ = (prefixes_ & effect.keeps) | effect.sets;
      if (++length_ == Block::longest_instruction) return false;
    }
    select(next());
    if (opcode_.operands == Operands::escape) {
      if (code_ == 0x0f) select(map_1 + next());
      if (opcode_.operands == Operands::escape && !read_escape()) return false;
    }
    const unsigned modrm = peek();
    if (!read_operands()) return false;
    const bool is_irregular = (opcode_.irregular_forms & tables.modrm[0][modrm].form) != 0;
    if (is_irregular && !apply_own_rule(modrm)) return false;
    length_ += immediate_size();
    return length_ <= Block::longest_instruction;
  }

  [[nodiscard]] unsigned peek() const { return bytes_[length_]; }
  unsigned next() { return bytes_[length_++]; }
  [[nodiscard]] bool has(unsigned prefixes) const { return (prefixes_ & prefixes) != 0; }
  [[nodiscard]] std::uint8_t immediate_size() const {
    return tables
        .immediate_sizes[static_cast<unsigned char>(opcode_.immediate)][prefixes_ & prefix::sizes];
  }

  void select(unsigned code) {
    code_ = code;
    opcode_ = tables.opcodes[code];
  }
  bool select_other(Immediate immediate) {
    code_ = other_map;
    opcode_ = {Operands::modrm, immediate};
    return true;
  }

  bool read_operands() {
    if (opcode_.operands == Operands::modrm) {
      const ModRm& modrm = tables.modrm[has(prefix::address_size)][peek()];
      length_ += size_at(modrm, bytes_ + length_);
      return ((has(prefix::lock) ? opcode_.lockable_forms : opcode_.forms) & modrm.form) != 0;
    }
    if (opcode_.operands == Operands::registers) {
      ++length_;
    } else if (opcode_.operands != Operands::none) {
      return false;
    }
    return !has(prefix::lock);
  }

  bool read_escape() {
    switch (code_) {
      case map_1 + 0x38:
        ++length_;
        return select_other(Immediate::none);
      case map_1 + 0x3a:
        ++length_;
        return select_other(Immediate::byte);
      case 0xd5:
        return read_rex2();
      case 0x8f:
        return read_pop() || read_xop();
      default:  // outside 64-bit mode BOUND, LES and LDS, which take memory
        return !long_mode && peek() < 0xc0 ? select_other(Immediate::none) : read_vex_or_evex();
    }
  }

  // 8F is POP, unless its reg field is set.
  bool read_pop() { return (peek() & 0x38) == 0 && select_other(Immediate::none); }

  bool read_rex2() {
    if (has(prefix::rex)) return false;
    const unsigned payload = next();
    if ((payload & 0x08) != 0) prefixes_ |= prefix::rex_w;
    if ((payload & 0x44) != 0) prefixes_ |= prefix::rex_r;
    traits_ |= trait::misread_by_libipt;
    select(((payload & 0x80) != 0 ? map_1 : 0) + next());
    if (code_ == 0xa1) {
      // JMPABS holds its target, and yet the processor sends a TIP.
      opcode_.ending = Ending::indirect_jump;
      return !has(prefix::sizes | prefix::mandatory);
    }
    return code_ == 0x8f ? read_pop() : !refuses_rex2(code_);
  }

  // VEX, EVEX and XOP hold these prefixes in themselves.
  [[nodiscard]] bool repeats_a_prefix() const {
    return has(prefix::mandatory | prefix::lock | prefix::rex);
  }

  bool read_vex_or_evex() {
    if (repeats_a_prefix()) return false;
    const bool is_evex = code_ == 0x62;
    const std::uint8_t* payload = bytes_ + length_;
    const unsigned map = code_ == 0xc5 ? 1 : payload[0] & (is_evex ? 0x07U : 0x1fU);
    length_ += code_ == 0xc5 ? 1 : is_evex ? 3 : 2;
    if (map == 0 || map > 7 || (map == 4 && !(is_evex && long_mode))) return false;
    const unsigned code = next();
    select_other(vector_immediate(map, code));
    if (map == 1 && code == 0x77 && !is_evex) opcode_.operands = Operands::none;  // VZEROUPPER
    if (map == 4) {
      if ((payload[1] & 0x03) == 1) prefixes_ |= prefix::operand_size;
      if ((payload[1] & 0x80) != 0) prefixes_ |= prefix::rex_w;
      if (code == 0xf6 || code == 0xf7) keep_immediate_only_for_test(peek());
    }
    if (map > 3 || (map == 1 && libipt_misreads_vector_opcode(code))) {
      traits_ |= trait::misread_by_libipt;
    }
    return true;
  }

  // libipt takes map 1 of VEX and EVEX for the legacy map 1, but knows these few.
  [[nodiscard]] bool libipt_misreads_vector_opcode(unsigned code) const {
    if (code == 0x78 || code == 0x7a || code == 0x7b || code == 0xae) return false;
    const Opcode& legacy = tables.opcodes[map_1 + code];
    return legacy.operands != opcode_.operands || legacy.immediate != opcode_.immediate ||
           legacy.irregular_forms != 0;
  }

  bool read_xop() {
    const unsigned map = peek() & 0x1f;
    if (repeats_a_prefix() || map < 8 || map > 10) return false;
    length_ += 3;
    traits_ |= trait::misread_by_libipt;
    return select_other(map == 8 ? Immediate::byte : map == 9 ? Immediate::none : Immediate::dword);
  }

  // TEST shares its opcodes with NOT, NEG, MUL and DIV.
  void keep_immediate_only_for_test(unsigned modrm) {
    if ((modrm >> 3 & 7) >= 2) opcode_.immediate = Immediate::none;
  }

  bool apply_own_rule(unsigned modrm) {
    const unsigned reg = modrm >> 3 & 7;
    switch (code_) {
      case 0xc6:  // XABORT
        return modrm == 0xf8;
      case 0xc7:  // XBEGIN, whose target is reached only by an abort, which is an event
        traits_ |= trait::transactional;
        return modrm == 0xf8;
      case 0xcc:
      case 0xcd:
      case 0xf1:
        traits_ |= trait::software_interrupt;
        break;
      case 0xf6:
      case 0xf7:
        keep_immediate_only_for_test(modrm);
        break;
      case 0xff:
        if (reg == 2) opcode_.ending = Ending::indirect_call;
        if (reg == 3) opcode_.ending = Ending::far_call;
        if (reg == 4) opcode_.ending = Ending::indirect_jump;
        if (reg == 5) opcode_.ending = Ending::far_jump;
        break;
      case map_1 + 0x01:
        classify_system_instruction(modrm);
        break;
      case map_1 + 0x22:
        if (reg == 3 && !has(prefix::rex_r)) traits_ |= trait::writes_cr3;
        break;
      case map_1 + 0x78:  // VMREAD, or AMD's EXTRQ and INSERTQ
        if (has(prefix::operand_size | prefix::f2)) opcode_.immediate = Immediate::word;
        break;
      case map_1 + 0xae:
        if (reg == 4 && has(prefix::f3)) traits_ |= trait::ptwrite;
        break;
      case 0xce:          // INTO, for which libipt wants a TIP even if there is no overflow
      case map_1 + 0xa6:  // VIA's PadLock
      case map_1 + 0xa7:
      case map_1 + 0xb9:  // UD1 and UD0, whose operands libipt overlooks
      case map_1 + 0xff:
        traits_ |= trait::misread_by_libipt;
        break;
      default:
        break;
    }
    return true;
  }

  // After 0F 01, the ModRM byte is more of the opcode.
  void classify_system_instruction(unsigned modrm) {
    if (modrm == 0xc1) {  // VMCALL
      opcode_.ending = Ending::far_call;
    } else if (modrm == 0xc2 || modrm == 0xc3) {  // VMLAUNCH, VMRESUME
      opcode_.ending = Ending::far_return;
      traits_ |= trait::enters_guest;
    } else if (modrm == 0xca && has(prefix::f2 | prefix::f3)) {  // ERETS, ERETU
      opcode_.ending = Ending::far_return;
      traits_ |= trait::misread_by_libipt;
    } else if (modrm == 0xec && has(prefix::f3)) {  // UIRET
      opcode_.ending = Ending::far_return;
    } else if (modrm == 0xec) {  // which libipt takes for UIRET too
      traits_ |= trait::misread_by_libipt;
    } else if (modrm == 0xd5 && !has(prefix::mandatory)) {  // XEND
      traits_ |= trait::transactional;
    }
  }

  const std::uint8_t* bytes_;
  std::size_t length_ = 0;
  unsigned prefixes_ = 0;
  unsigned code_ = 0;
  Opcode opcode_;
  std::uint8_t traits_ = 0;
};

// Flattened, so that the decoder's members are registers.
template <Mode mode>
[[gnu::noinline]] Instruction decode_any(const std::uint8_t* at, const std::uint8_t* end) {
  const auto left = static_cast<std::size_t>(end - at);
  if (left >= most_bytes_read) return Decoder<mode>(at).decode();
  std::array<std::uint8_t, most_bytes_read> padded{};
  std::copy(at, end, padded.begin());
  const Instruction instruction = Decoder<mode>(padded.data()).decode();
  return instruction.length <= left ? instruction : Instruction{};
}

// Most instructions are regular and have no prefix but REX, and so take only two look-ups. Returns
// null for the others.
template <Mode mode>
const PlainOpcode* skip_plain(const std::uint8_t*& start) {
  const Tables& tables = tables_of<mode>;
  const std::uint8_t* at = start;
  std::size_t code = *at++, rex_w = 0;
  if (mode == Mode::bits64 && code >> 4 == 4) {
    rex_w = code >> 3 & 1;
    code = *at++;
  }
  if (code == 0x0f) code = map_1 + *at++;
  const PlainOpcode& plain = tables.plain[code][rex_w];
  const ModRm& modrm = tables.modrm[0][*at];
  if ((plain.forms & modrm.form) == 0) return nullptr;
  start = at + (plain.has_modrm ? size_at(modrm, at) : 0) + plain.immediate_size;
  return &plain;
}

std::int32_t signed_before(const std::uint8_t* end, std::size_t size) {
  if (size == 1) return static_cast<std::int8_t>(end[-1]);
  if (size == 2) return static_cast<std::int16_t>(end[-2] | end[-1] << 8);
  return end[-4] | end[-3] << 8 | end[-2] << 16 | end[-1] << 24;
}

template <Mode mode>
StraightCode decode(Bytes code, std::span<std::uint8_t> lengths) {
  const std::uint8_t* at = code.data();
  const std::uint8_t* const end = at + code.size();
  const std::uint8_t* const near_end = end - std::min(code.size(), most_bytes_read);
  std::size_t count = 0, immediate_size = 0;
  Ending ending = Ending::none;
  std::uint8_t traits = 0;
  while (ending == Ending::none && count < lengths.size()) {
    const std::uint8_t* const start = at;
    // In 16-bit code even plain branches have a trait.
    const bool may_be_plain = mode != Mode::bits16 && at < near_end;
    if (const PlainOpcode* plain = may_be_plain ? skip_plain<mode>(at) : nullptr) [[likely]] {
      ending = plain->ending;
      immediate_size = plain->immediate_size;
      lengths[count++] = static_cast<std::uint8_t>(at - start);
      continue;
    }
    const Instruction instruction = decode_any<mode>(at, end);
    if (instruction.length == 0) break;
    ending = instruction.ending;
    immediate_size = instruction.immediate_size;
    lengths[count++] = instruction.length;
    at += instruction.length;
    traits |= instruction.traits;
    if ((traits & (trait::ptwrite | trait::writes_cr3)) != 0) break;
  }
  return {count, static_cast<std::size_t>(at - code.data()),
          is_direct_branch(ending) ? signed_before(at, immediate_size) : 0, ending, traits};
}

}  // namespace
}  // namespace x86

StraightCode decode_straight_code(Bytes code, Mode mode, std::span<std::uint8_t> lengths) {
  if (mode == Mode::bits64) return x86::decode<Mode::bits64>(code, lengths);
  if (mode == Mode::bits32) return x86::decode<Mode::bits32>(code, lengths);
  return x86::decode<Mode::bits16>(code, lengths);
}

}  // namespace ptsb::flow

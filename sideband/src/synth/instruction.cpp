#include "synth/instruction.hpp"

#include <Zydis/Decoder.h>

namespace ptsb::synth {
namespace {

Instruction::Kind classify(const ZydisDecodedInstruction& decoded) {
  using Kind = Instruction::Kind;
  const bool direct = decoded.raw.imm[0].is_relative != 0;
  const bool far = decoded.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
      return far ? Kind::far_branch : direct ? Kind::jump : Kind::indirect_jump;
    case ZYDIS_MNEMONIC_CALL:
      return far ? Kind::far_branch : direct ? Kind::call : Kind::indirect_call;
    case ZYDIS_MNEMONIC_RET:
      return far ? Kind::far_branch : Kind::ret;
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
      return Kind::system_call;
    case ZYDIS_MNEMONIC_SYSRET:
    case ZYDIS_MNEMONIC_SYSEXIT:
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
      return Kind::kernel_return;
    case ZYDIS_MNEMONIC_PTWRITE:
      return Kind::ptwrite;
    case ZYDIS_MNEMONIC_XBEGIN:
      return Kind::transaction_begin;
    case ZYDIS_MNEMONIC_XEND:
      return Kind::transaction_end;
    default:
      return direct ? Kind::conditional : Kind::plain;
  }
}

}  // namespace

bool Instruction::can_lead_to(pevent::Address destination) const {
  switch (kind) {
    case Kind::plain:
    case Kind::ptwrite:
    case Kind::transaction_end:
      return destination == next;
    case Kind::conditional:
    case Kind::transaction_begin:
      return destination == next || destination == target;
    case Kind::jump:
    case Kind::call:
      return destination == target;
    default:
      return true;
  }
}

std::optional<Instruction> decode_instruction(pevent::Bytes bytes, pevent::Address address,
                                              unsigned bits) {
  const bool long_mode = bits == 64;
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder,
                   long_mode ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LONG_COMPAT_32,
                   long_mode ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
  ZydisDecodedInstruction decoded;
  if (!ZYAN_SUCCESS(
          ZydisDecoderDecodeInstruction(&decoder, nullptr, bytes.data(), bytes.size(), &decoded))) {
    return {};
  }
  const pevent::Address next = address + decoded.length;
  const std::uint64_t target = raw(next + decoded.raw.imm[0].value.u);
  constexpr auto repeat = ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE;
  return Instruction{.kind = classify(decoded),
                     .address = address,
                     .next = next,
                     .target = pevent::Address{long_mode ? target : target & 0xffffffffU},
                     .repeats = (decoded.attributes & repeat) != 0,
                     .reads_tsc = decoded.mnemonic == ZYDIS_MNEMONIC_RDTSC ||
                                  decoded.mnemonic == ZYDIS_MNEMONIC_RDTSCP,
                     .wide = decoded.operand_width == 64};
}

}  // namespace ptsb::synth

#include "instruction.hpp"

#include <Zydis/Zydis.h>

namespace ptsb::vm {
namespace {

bool decode(std::span<const std::uint8_t> bytes, ZydisMachineMode mode, ZydisStackWidth width,
            ZydisDecodedInstruction& decoded) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, mode, width);
  return ZYAN_SUCCESS(
      ZydisDecoderDecodeInstruction(&decoder, nullptr, bytes.data(), bytes.size(), &decoded));
}

Branch branch_of(const ZydisDecodedInstruction& decoded) {
  if (decoded.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR) return Branch::far;
  const bool direct = decoded.raw.imm[0].is_relative != 0;
  switch (decoded.meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
      return Branch::conditional;
    case ZYDIS_CATEGORY_UNCOND_BR:
      return direct ? Branch::jump : Branch::indirect_jump;
    case ZYDIS_CATEGORY_CALL:
      return direct ? Branch::call : Branch::indirect_call;
    case ZYDIS_CATEGORY_RET:
      return decoded.mnemonic == ZYDIS_MNEMONIC_RET ? Branch::near_return : Branch::far;
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_SYSRET:
      return Branch::far;
    default:
      return Branch::none;
  }
}

bool writes_cr3(const ZydisDecodedInstruction& decoded) {
  return decoded.opcode_map == ZYDIS_OPCODE_MAP_0F && decoded.opcode == 0x22 &&
         decoded.raw.modrm.reg == 3;
}

}  // namespace

Instruction classify_for_boot(std::uint64_t ip, std::span<const std::uint8_t> bytes) {
  Instruction instruction{.ip = ip, .size = static_cast<std::uint8_t>(bytes.size())};
  if (bytes.size() != 2 || bytes[0] != 0x0f) return instruction;
  if (bytes[1] == 0xa2) instruction.special = Special::cpuid;
  if (bytes[1] == 0x32) instruction.special = Special::rdmsr;
  if (bytes[1] == 0x30) instruction.special = Special::wrmsr;
  return instruction;
}

Instruction classify(std::uint64_t ip, std::span<const std::uint8_t> bytes) {
  Instruction instruction = classify_for_boot(ip, bytes);
  // QEMU does not tell the mode. A branch that decodes in both is of the same kind in both.
  ZydisDecodedInstruction decoded;
  if (!decode(bytes, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64, decoded) &&
      !decode(bytes, ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32, decoded)) {
    return instruction;
  }
  instruction.branch = branch_of(decoded);
  if (decoded.meta.category == ZYDIS_CATEGORY_INTERRUPT) {
    instruction.special = Special::software_interrupt;
  }
  if (writes_cr3(decoded)) instruction.special = Special::write_cr3;
  return instruction;
}

}  // namespace ptsb::vm

#include "report/disassembly.hpp"

#include <Zydis/Zydis.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <csignal>

namespace ptsb::report {
namespace {

ZydisDecoder make_decoder(Mode mode) {
  // In the order of Mode.
  static constexpr std::array machines{ZYDIS_MACHINE_MODE_LONG_COMPAT_16,
                                       ZYDIS_MACHINE_MODE_LONG_COMPAT_32,
                                       ZYDIS_MACHINE_MODE_LONG_64};
  static constexpr std::array stacks{ZYDIS_STACK_WIDTH_16, ZYDIS_STACK_WIDTH_32,
                                     ZYDIS_STACK_WIDTH_64};
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, machines.at(raw(mode)), stacks.at(raw(mode)));
  return decoder;
}

ZydisFormatter make_formatter() {
  ZydisFormatter formatter;
  ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
  ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
  for (const auto padding : {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                             ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_FORMATTER_PROP_IMM_PADDING}) {
    ZydisFormatterSetProperty(&formatter, padding, ZYDIS_PADDING_DISABLED);
  }
  return formatter;
}

// That coprocessor has no Intel PT, and later processors use its encodings for other instructions.
bool is_of_knights_corner(const ZydisDecodedInstruction& decoded) {
  const ZydisISAExt extension = decoded.meta.isa_ext;
  return extension == ZYDIS_ISA_EXT_KNC || extension == ZYDIS_ISA_EXT_KNCE ||
         extension == ZYDIS_ISA_EXT_KNCV;
}

// One on the stack or in the program's file, which is mapped.
bool is_variable(const ZydisDecodedOperandMem& memory) {
  return memory.index == ZYDIS_REGISTER_NONE &&
         (memory.base == ZYDIS_REGISTER_RIP || memory.base == ZYDIS_REGISTER_RSP ||
          memory.base == ZYDIS_REGISTER_RBP);
}

}  // namespace

std::string disassemble(Bytes instruction, Address address, Mode mode) {
  static const ZydisFormatter formatter = make_formatter();
  const ZydisDecoder decoder = make_decoder(mode);
  ZydisDecodedInstruction decoded;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
  std::array<char, 256> text;
  const bool known =
      ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, instruction.data(), instruction.size(),
                                          &decoded, operands.data())) &&
      decoded.length == instruction.size() && !is_of_knights_corner(decoded) &&
      ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &decoded, operands.data(),
                                                   decoded.operand_count_visible, text.data(),
                                                   text.size(), raw(address), nullptr));
  return known ? text.data() : fmt::format("(bytes {:02x})", fmt::join(instruction, " "));
}

std::optional<std::size_t> length_of_first(Bytes code, Mode mode) {
  const ZydisDecoder decoder = make_decoder(mode);
  ZydisDecodedInstruction decoded;
  if (!ZYAN_SUCCESS(
          ZydisDecoderDecodeInstruction(&decoder, nullptr, code.data(), code.size(), &decoded)))
    return {};
  return decoded.length;
}

FaultRisk fault_risk_of(Bytes instruction, Mode mode) {
  const ZydisDecoder decoder = make_decoder(mode);
  ZydisDecodedInstruction decoded;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
  if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, instruction.data(), instruction.size(),
                                           &decoded, operands.data()))) {
    return {.is_possible = true};
  }
  // A global can always be read.
  const bool uses_memory = std::ranges::any_of(
      std::span(operands).first(decoded.operand_count), [](const ZydisDecodedOperand& operand) {
        return operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.actions != 0 &&
               (operand.mem.base != ZYDIS_REGISTER_RIP ||
                (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0);
      });
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
      return {true, true, SIGILL};
    case ZYDIS_MNEMONIC_INT3:
      return {true, true, SIGTRAP};
    case ZYDIS_MNEMONIC_DIV:
    case ZYDIS_MNEMONIC_IDIV:
      return {true, false, uses_memory && !is_variable(operands[0].mem) ? 0 : SIGFPE};
    case ZYDIS_MNEMONIC_NOP:
      return {};
    default:
      break;
  }
  if ((decoded.attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) != 0) return {true, true, SIGSEGV};
  // A processor may lack an extension, and a branch may lead to an address that is none.
  return {.is_possible = uses_memory ||
                         (decoded.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE &&
                          operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER) ||
                         (decoded.meta.isa_ext != ZYDIS_ISA_EXT_BASE &&
                          decoded.meta.isa_ext != ZYDIS_ISA_EXT_LONGMODE)};
}

}  // namespace ptsb::report

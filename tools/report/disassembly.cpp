#include "report/disassembly.hpp"

#include <Zydis/Zydis.h>
#include <fmt/format.h>

#include <array>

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

}  // namespace ptsb::report

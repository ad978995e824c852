#include "walk/instructions.hpp"

namespace ptsb::flow {

ZydisDecoder decoder_for(Mode mode) {
  ZydisDecoder decoder;
  if (mode == Mode::bits64) {
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  } else if (mode == Mode::bits32) {
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
  } else {
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_16, ZYDIS_STACK_WIDTH_16);
  }
  return decoder;
}

Ending ending_of(const ZydisDecodedInstruction& instruction) {
  const bool far = instruction.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
  const bool direct = instruction.raw.imm[0].is_relative != 0;
  switch (instruction.mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
      return far ? Ending::far_call : direct ? Ending::call : Ending::indirect_call;
    case ZYDIS_MNEMONIC_JMP:
      return far ? Ending::far_jump : direct ? Ending::jump : Ending::indirect_jump;
    case ZYDIS_MNEMONIC_RET:
      return far ? Ending::far_return : Ending::ret;
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_VMCALL:
      return Ending::far_call;
    case ZYDIS_MNEMONIC_SYSRET:
    case ZYDIS_MNEMONIC_SYSEXIT:
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_UIRET:
    case ZYDIS_MNEMONIC_VMLAUNCH:
    case ZYDIS_MNEMONIC_VMRESUME:
      return Ending::far_return;
    case ZYDIS_MNEMONIC_XBEGIN:  // its target is reached only by an abort, which is an event
      return Ending::none;
    default:
      return direct && instruction.meta.category == ZYDIS_CATEGORY_COND_BR ? Ending::conditional
                                                                           : Ending::none;
  }
}

bool libipt_misreads(const ZydisDecodedInstruction& instruction) {
  switch (instruction.mnemonic) {
    case ZYDIS_MNEMONIC_INTO:  // libipt wants a TIP even if there is no overflow
    case ZYDIS_MNEMONIC_UD0:   // libipt overlooks their operands
    case ZYDIS_MNEMONIC_UD1:
      return true;
    default:  // libipt does not know the instructions of processors that have no Intel PT
      return instruction.encoding == ZYDIS_INSTRUCTION_ENCODING_XOP ||
             instruction.meta.isa_ext == ZYDIS_ISA_EXT_PADLOCK ||
             instruction.meta.isa_ext == ZYDIS_ISA_EXT_KNCV;
  }
}

}  // namespace ptsb::flow

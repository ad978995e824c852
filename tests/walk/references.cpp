#include "references.hpp"

#include <Zydis/Zydis.h>
#include <fmt/format.h>

#include <algorithm>

namespace ptsb::test {
namespace {

namespace trait = flow::trait;

// In the order of Ending.
constexpr std::array ending_names{"none",          "conditional",   "jump", "call",
                                  "indirect_jump", "indirect_call", "ret",  "far_call",
                                  "far_return",    "far_jump"};
constexpr std::array libipt_classes{ptic_other,      ptic_cond_jump, ptic_jump,   ptic_call,
                                    ptic_jump,       ptic_call,      ptic_return, ptic_far_call,
                                    ptic_far_return, ptic_far_jump};

bool is_direct_branch(Ending ending) { return ending != Ending::none && ending <= Ending::call; }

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
    case ZYDIS_MNEMONIC_XBEGIN:
      return Ending::none;
    default:
      return direct && instruction.meta.category == ZYDIS_CATEGORY_COND_BR ? Ending::conditional
                                                                           : Ending::none;
  }
}

std::uint8_t traits_of(const ZydisDecoder& decoder, const ZydisDecoderContext& context,
                       const ZydisDecodedInstruction& instruction) {
  switch (instruction.mnemonic) {
    case ZYDIS_MNEMONIC_PTWRITE:
      return trait::ptwrite;
    case ZYDIS_MNEMONIC_VMLAUNCH:
    case ZYDIS_MNEMONIC_VMRESUME:
      return trait::enters_guest;
    case ZYDIS_MNEMONIC_XBEGIN:
    case ZYDIS_MNEMONIC_XEND:
      return trait::transactional;
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
      return trait::software_interrupt;
    case ZYDIS_MNEMONIC_MOV: {
      ZydisDecodedOperand to;
      ZydisDecoderDecodeOperands(&decoder, &context, &instruction, &to, 1);
      const bool is_cr3 =
          to.type == ZYDIS_OPERAND_TYPE_REGISTER && to.reg.value == ZYDIS_REGISTER_CR3;
      return is_cr3 ? trait::writes_cr3 : 0;
    }
    default:
      return is_direct_branch(ending_of(instruction)) && instruction.operand_width == 16
                 ? trait::has_16_bit_target
                 : 0;
  }
}

constexpr std::uint64_t libipt_address = 0x1000;

}  // namespace

std::string describe(const flow::StraightCode& instruction) {
  if (instruction.count == 0) return "refused";
  std::string text =
      fmt::format("{} {}", instruction.size, ending_names.at(raw(instruction.ending)));
  if (is_direct_branch(instruction.ending)) text += fmt::format(" {}", instruction.displacement);
  for (const auto& [bit, name] : {std::pair{trait::ptwrite, " ptwrite"},
                                  {trait::writes_cr3, " writes_cr3"},
                                  {trait::enters_guest, " enters_guest"},
                                  {trait::transactional, " transactional"},
                                  {trait::software_interrupt, " software_interrupt"},
                                  {trait::has_16_bit_target, " has_16_bit_target"}}) {
    if ((instruction.traits & bit) != 0) text += name;
  }
  return text;
}

std::string describe(Bytes code, Mode mode) {
  return fmt::format("{}-bit {:02x}", 16 << raw(mode),
                     fmt::join(code.first(std::min(code.size(), Block::longest_instruction)), ""));
}

std::optional<flow::StraightCode> decode_with_zydis(Bytes code, Mode mode) {
  ZydisDecoder decoder;
  if (mode == Mode::bits64) {
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  } else if (mode == Mode::bits32) {
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
  } else {
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_16, ZYDIS_STACK_WIDTH_16);
  }
  ZydisDecoderContext context;
  ZydisDecodedInstruction instruction;
  if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, &context, code.data(), code.size(),
                                                  &instruction))) {
    return std::nullopt;
  }
  // Knights Corner's branches on masks break the rules of VEX. It has no Intel PT.
  if (instruction.mnemonic == ZYDIS_MNEMONIC_JKZD || instruction.mnemonic == ZYDIS_MNEMONIC_JKNZD) {
    return std::nullopt;
  }
  flow::StraightCode result{.count = 1,
                            .size = instruction.length,
                            .ending = ending_of(instruction),
                            .traits = traits_of(decoder, context, instruction)};
  if (is_direct_branch(result.ending)) {
    result.displacement = static_cast<std::int32_t>(instruction.raw.imm[0].value.s);
  }
  return result;
}

bool agree(const flow::StraightCode& ours, const flow::StraightCode& reference) {
  return ours.count == reference.count && ours.size == reference.size &&
         ours.ending == reference.ending && ours.displacement == reference.displacement &&
         (ours.traits & ~trait::misread_by_libipt) == reference.traits;
}

LibiptLengths::LibiptLengths(Mode mode) : decoder_(nullptr, pt_insn_free_decoder) {
  pt_config config;
  pt_config_init(&config);
  config.begin = trace_.data();
  config.end = trace_.data() + trace_.size();
  pt_packet exec{.type = ppt_mode};
  exec.payload.mode = {pt_mol_exec, {.exec = {mode == Mode::bits64, mode == Mode::bits32}}};
  const pt_packet fup{.type = ppt_fup, .payload = {.ip = {pt_ipc_sext_48, libipt_address}}};
  const pt_packet tip{.type = ppt_tip, .payload = fup.payload};
  pt_encoder* encoder = pt_alloc_encoder(&config);
  for (const pt_packet& packet : {{.type = ppt_psb}, exec, fup, {.type = ppt_psbend}, tip}) {
    pt_enc_next(encoder, &packet);
  }
  config.end = config.begin + 34;  // the packets above
  pt_free_encoder(encoder);

  decoder_.reset(pt_insn_alloc_decoder(&config));
  const auto read = [](std::uint8_t* out, std::size_t size, const pt_asid* /*asid*/,
                       std::uint64_t ip, void* context) -> int {
    const Bytes code = *static_cast<Bytes*>(context);
    if (ip != libipt_address) return -pte_nomap;
    size = std::min(size, code.size());
    std::copy_n(code.begin(), size, out);
    return static_cast<int>(size);
  };
  pt_image_set_callback(pt_insn_get_image(decoder_.get()), read, &code_);
}

bool LibiptLengths::confirms(Bytes code, const flow::StraightCode& ours) {
  code_ = code;
  int status = pt_insn_sync_set(decoder_.get(), 0);
  for (pt_event event; status >= 0 && (status & pts_event_pending) != 0;) {
    status = pt_insn_event(decoder_.get(), &event, sizeof event);
  }
  // libipt describes the instruction even if the trace does not say where it leads.
  pt_insn instruction{};
  pt_insn_next(decoder_.get(), &instruction, sizeof instruction);
  const pt_insn_class found = instruction.iclass == ptic_ptwrite ? ptic_other : instruction.iclass;
  return instruction.size == ours.size && found == libipt_classes.at(raw(ours.ending));
}

}  // namespace ptsb::test

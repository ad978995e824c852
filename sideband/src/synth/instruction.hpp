// What an instruction does to the flow of control.
#pragma once

#include <optional>

#include "pevent/types.hpp"

namespace ptsb::synth {

struct Instruction {
  enum class Kind : std::uint8_t {
    plain,
    conditional,
    jump,
    call,
    indirect_jump,
    indirect_call,
    ret,
    system_call,  // software interrupts too
    kernel_return,
    far_branch,
    ptwrite,
    transaction_begin,
    transaction_end,
  };

  Kind kind = Kind::plain;
  pevent::Address address{};
  pevent::Address next{};    // the one after it in memory
  pevent::Address target{};  // of a direct branch; a transaction's fallback
  bool repeats = false;      // a string instruction with a REP prefix
  bool reads_tsc = false;
  bool wide = false;  // its operand has 64 bits

  // A call to the next instruction only fetches its address; processors expect no return.
  [[nodiscard]] bool expects_return() const {
    return kind == Kind::indirect_call || (kind == Kind::call && target != next);
  }
  [[nodiscard]] bool can_lead_to(pevent::Address destination) const;
};

inline constexpr std::size_t max_instruction_size = 15;

// Nothing if `bytes` do not start with a whole, valid instruction.
std::optional<Instruction> decode_instruction(pevent::Bytes bytes, pevent::Address address,
                                              unsigned bits);

}  // namespace ptsb::synth

// What other decoders make of an instruction, to compare ours with.
#pragma once

#include <intel-pt.h>

#include <array>
#include <memory>
#include <optional>
#include <string>

#include "walk/instructions.hpp"

namespace ptsb::test {

// Such as "5 call -16", "3 none writes_cr3" or "refused". Leaves out misread_by_libipt.
std::string describe(const flow::StraightCode& instruction);
// Such as "64-bit 0f05".
std::string describe(Bytes code, Mode mode);

// Nothing if Zydis knows no such instruction of a processor that can trace.
std::optional<flow::StraightCode> decode_with_zydis(Bytes code, Mode mode);

// Whether both are the same in all that `describe` shows.
bool agree(const flow::StraightCode& ours, const flow::StraightCode& reference);

// libipt's length decoder, which can only be reached through a trace.
class LibiptLengths {
 public:
  explicit LibiptLengths(Mode mode);

  // Whether libipt finds this length and this kind of branch.
  bool confirms(Bytes code, const flow::StraightCode& ours);

 private:
  std::array<std::uint8_t, 64> trace_{};
  Bytes code_;
  std::unique_ptr<pt_insn_decoder, decltype(&pt_insn_free_decoder)> decoder_;
};

}  // namespace ptsb::test

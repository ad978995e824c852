// Classifies single instructions, which Zydis decodes, by what they mean for the trace.
#pragma once

#include <Zydis/Zydis.h>

#include "sideband/items.hpp"

namespace ptsb::flow {

ZydisDecoder decoder_for(Mode mode);
// The kind of branch, or Ending::none.
Ending ending_of(const ZydisDecodedInstruction& instruction);
// Whether libipt gives the instruction another length, or another kind of ending.
bool libipt_misreads(const ZydisDecodedInstruction& instruction);

}  // namespace ptsb::flow

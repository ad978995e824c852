// What single instructions are to a walker, as Zydis reads them.
#pragma once

#include <Zydis/Zydis.h>

#include "sideband/items.hpp"

namespace ptsb::flow {

ZydisDecoder decoder_for(Mode mode);
Ending ending_of(const ZydisDecodedInstruction& instruction);
// Whether libipt gives the instruction another length, or another kind of ending.
bool libipt_misreads(const ZydisDecodedInstruction& instruction);

}  // namespace ptsb::flow

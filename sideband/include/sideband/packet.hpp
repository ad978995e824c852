// One Intel PT packet, as Intel's manual describes it.
#pragma once

#include <cstdint>
#include <string_view>

#include "sideband/items.hpp"

namespace ptsb {

struct RawPacket {
  // The comments say what `value` and `extra` hold. Later releases may add kinds at the end.
  enum class Kind : std::uint8_t {
    invalid,  // bytes that are no packet
    cut,      // the trace ends inside the packet
    pad,
    psb,
    psbend,
    ovf,
    stop,
    tnt,  // the TNT bits, the newest in bit 0; how many
    tip,  // for these four, the payload as it is compressed; the IPBytes field
    tip_pge,
    tip_pgd,
    fup,
    mode_exec,  // CS.L | CS.D << 1 | IF << 2
    mode_tsx,   // InTX | TXAbort << 1
    pip,        // CR3; 1 in a guest
    vmcs,       // the VMCS's address
    cbr,        // the core:bus ratio
    tsc,        // the low 56 bits of the TSC
    tma,        // the crystal clock; the fast counter
    bad_tma,    // erratum SKZ84 has garbled it
    mtc,        // eight bits of the crystal clock
    cyc,        // core cycles
    mnt,        // the payload
    ptw,        // the payload; its size in bytes
    exstop,
    mwait,  // hints | extensions << 32
    pwre,   // C-state | sub-state << 8 | hardware-initiated << 16
    pwrx,   // last C-state | deepest << 8 | wake reason << 16
    cfe,    // the vector; the type
    evd,    // the payload; the type
    bbp,    // the type; the size of the block's items
    bip,    // the item; its id
    bep,
    trig,  // the vector | several << 8; the instruction count, or 0 if it has none
  };

  Kind kind = Kind::invalid;
  std::uint8_t size = 0;  // in bytes
  bool has_fup = false;   // a FUP follows that says where it happened
  std::uint16_t extra = 0;
  std::uint64_t value = 0;
};

// As ptdump spells it, such as "tip.pge".
PTSB_EXPORT std::string_view name(RawPacket::Kind kind);

}  // namespace ptsb

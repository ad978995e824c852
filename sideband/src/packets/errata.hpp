// The errata of Intel PT, by processor model.
#pragma once

#include <intel-pt.h>

#include <cstdint>

namespace ptsb::flow {

// Each but the last has the bit that it has in libipt's pt_errata.
enum Erratum : std::uint32_t {
  bdm70 = 1U << 0,              // a PSB+ just before TIP.PGE has a FUP
  bdm64 = 1U << 1,              // the branch just before a transaction aborts has a wrong target
  skd007 = 1U << 2,             // OVF overwrites the later bytes of a CYC
  skd022 = 1U << 3,             // a VM entry that stops the trace gives FUP and TIP.PGD
  skd010 = 1U << 4,             // no FUP follows OVF
  skl014 = 1U << 5,             // TIP.PGD has no address after a direct branch out of the filters
  apl12 = 1U << 6,              // a FUP follows OVF though tracing is off
  apl11 = 1U << 7,              // a TIP.PGD follows OVF
  skl168 = 1U << 8,             // a CYC is lost just before a PSB
  skz84 = 1U << 9,              // in a guest, TMA is garbled and one byte too long
  fup_after_branch = 1U << 31,  // an interrupt's FUP names the address after an indirect branch
};

// Those of the model, and those that the config sets already. A model that is not known gets all
// whose handling does no harm to a sound trace.
std::uint32_t errata_of(const pt_config& config);
// Also sets those that only a later libipt has a field for.
void set_errata(std::uint32_t errata, pt_config& config);

}  // namespace ptsb::flow

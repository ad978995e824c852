#include "packets/errata.hpp"

#include <algorithm>
#include <cstring>
#include <initializer_list>

namespace ptsb::flow {
namespace {

constexpr std::uint32_t in_libipt = 2 * skz84 - 1;

std::uint32_t errata_of_model(const pt_cpu& cpu) {
  const auto is = [&](int family, std::initializer_list<int> models) {
    return cpu.vendor == pcv_intel && cpu.family == family &&
           std::ranges::find(models, cpu.model) != models.end();
  };
  // Broadwell
  if (is(6, {0x3d, 0x47, 0x4f, 0x56})) return bdm70 | bdm64;
  // Skylake to Comet Lake
  if (is(6, {0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6})) {
    return bdm70 | skd007 | skd010 | skd022 | skl014 | skl168;
  }
  // Xeons from Skylake to Ice Lake
  if (is(6, {0x55, 0x6a, 0x6c})) return bdm70 | skd022 | skl014 | skz84;
  // Cannon Lake to Rocket Lake
  if (is(6, {0x66, 0x7d, 0x7e, 0x8c, 0x8d, 0xa7, 0xa8})) return bdm70 | skd022 | skl014;
  // Xeons from Sapphire Rapids on
  if (is(6, {0x8f, 0xcf, 0xad, 0xae}) || is(19, {1})) return bdm70 | skd022 | skz84;
  // Hybrid processors, from Alder Lake on
  if (is(6, {0x97, 0x9a, 0xbf, 0xaa, 0xac, 0xb5, 0xb7, 0xba, 0xbd, 0xc5, 0xc6, 0xcc, 0xd5}) ||
      is(18, {1, 3})) {
    return bdm70 | skd022 | apl11;
  }
  // Goldmont
  if (is(6, {0x5c})) return apl11 | apl12 | fup_after_branch;
  if (is(6, {0x5f})) return apl11 | apl12;
  // Later Atoms
  if (is(6, {0x7a, 0x86, 0x96, 0x9c, 0xaf, 0xb6, 0xdd})) return apl11;
  // Handling BDM64 would hide a real mismatch.
  return in_libipt & ~bdm64;
}

}  // namespace

std::uint32_t errata_of(const pt_config& config) {
  std::uint32_t given = 0;
  std::memcpy(&given, &config.errata, sizeof given);
  return (given & in_libipt) | errata_of_model(config.cpu);
}

void set_errata(std::uint32_t errata, pt_config& config) {
  std::uint32_t all = 0;
  std::memcpy(&all, &config.errata, sizeof all);
  all |= errata & in_libipt;
  std::memcpy(&config.errata, &all, sizeof all);
}

}  // namespace ptsb::flow

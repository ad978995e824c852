// Asks the processor that this program runs on for its model and its clock ratios.
#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#endif
#include <intel-pt.h>

#include <fstream>

#include "sideband/recording_builder.hpp"

namespace ptsb {

pt_config own_pt_config(std::uint64_t event_config) {
  pt_config config;
  pt_config_init(&config);
#if defined(__x86_64__) || defined(__i386__)
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  if (__get_cpuid(0, &eax, &ebx, &ecx, &edx) != 0 && ebx == signature_INTEL_ebx &&
      __get_cpuid(1, &eax, &ebx, &ecx, &edx) != 0) {
    const unsigned family = (eax >> 8U) & 0xfU;
    config.cpu = {pcv_intel,
                  static_cast<std::uint16_t>(family + (family == 0xf ? (eax >> 20U) & 0xffU : 0)),
                  static_cast<std::uint8_t>(((eax >> 4U) & 0xfU) | ((eax >> 12U) & 0xf0U)),
                  static_cast<std::uint8_t>(eax & 0xfU)};
    if (__get_cpuid(0x15, &eax, &ebx, &ecx, &edx) != 0 && ebx != 0) {
      config.cpuid_0x15_eax = eax;
      config.cpuid_0x15_ebx = ebx;
    }
  }
#endif
  // This one is in a register that only the kernel may read.
  unsigned nominal_ratio = 0;
  std::ifstream("/sys/bus/event_source/devices/intel_pt/max_nonturbo_ratio") >> nominal_ratio;
  config.nom_freq = static_cast<std::uint8_t>(nominal_ratio);
  // The event's config has the layout of IA32_RTIT_CTL.
  constexpr unsigned mtc_period_shift = 14;
  config.mtc_freq = static_cast<std::uint8_t>((event_config >> mtc_period_shift) & 0xfU);
  return config;
}

}  // namespace ptsb

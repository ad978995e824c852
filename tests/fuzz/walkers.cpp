// The input is settings, a program, a library and one thread's trace. Both walkers must agree on
// it.
#include <intel-pt.h>

#include <cstring>

#include "fuzz/support/both_walkers.hpp"
#include "fuzz/support/parts.hpp"
#include "pevent/sideband_records.hpp"
#include "support/random/programs.hpp"
#include "support/scratch.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ptsb;
  static const test::Scratch sysroot;
  const auto parts = test::split_parts({data, size});
  test::WalkerSettings settings;
  if (parts.size() < 4 || parts[0].size() < sizeof settings) return 0;
  std::memcpy(&settings, parts[0].data(), sizeof settings);

  pt_config config;
  pt_config_init(&config);
  config.cpu = {.vendor = pcv_intel, .family = 6, .model = settings.cpu_model};
  pt_cpu_errata(&config.errata, &config.cpu);
  config.nom_freq = settings.nominal_ratio;
  config.mtc_freq = settings.mtc_period;
  config.cpuid_0x15_eax = 1;
  config.cpuid_0x15_ebx = settings.tsc_per_crystal_tick;

  std::vector<std::uint8_t> records;
  const auto map = [&](std::uint64_t address, std::string_view name, std::string_view code) {
    sysroot.write(name, code);
    append(records, pevent::Mmap{Pid{1}, Tid{1}, Address{address}, 0x1000, 0, name}, {}, {})
        .value();
  };
  const test::Layout layout{.bits = settings.bits};
  map(layout.program, "/program", parts[1]);
  map(layout.library, "/library", parts[2]);

  // A copy of its own, so that the sanitizer sees a read past either end.
  const std::vector<std::uint8_t> trace(parts[3].begin(), parts[3].end());
  const RawRecording raw{.buffers = {{.trace = trace, .tid = Tid{1}}},
                         .records = records,
                         .time_mult = 1,
                         .config = &config};
  test::compare_walkers(Recording::from_raw(raw, {.sysroot = sysroot.path()}).value());
  return 0;
}

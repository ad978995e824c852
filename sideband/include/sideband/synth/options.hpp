// How a story is recorded: what the arguments of `perf record` and the machine would decide.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "pevent/time.hpp"
#include "pevent/trace_records.hpp"

namespace ptsb::synth {

using pevent::Address;
using pevent::Cpu;
using pevent::Pid;
using pevent::raw;
using pevent::Tid;
using pevent::Time;

using Code = std::vector<std::uint8_t>;

// A synthetic recording has this as its version of perf, in pevent::Features::version.
inline constexpr const char* version_mark = "ptsb-synth";

// A strong type that a story may also spell as a plain number.
template <class Strong>
struct Given {
  constexpr Given(Strong strong) : value(strong) {}
  constexpr Given(std::underlying_type_t<Strong> number) : value{number} {}
  Strong value;
};

enum class Mode : std::uint8_t {
  per_cpu,     // a buffer for each CPU, traced while one of the story's threads runs
  per_thread,  // --per-thread
  cpu_wide,    // -a: a buffer for each CPU, traced all the time
};

// Each has the packets of the one before.
enum class Timing : std::uint8_t { none, tsc, mtc, cyc };

struct CpuModel {
  std::uint16_t family = 6;
  std::uint8_t model = 143, stepping = 8;
  std::uint8_t nominal_ratio = 24;  // of a 100 MHz bus
  std::uint32_t tsc_per_crystal_tick = 100;
};

struct Filter {
  std::string file{};       // empty for kernel code
  std::uint64_t start = 0;  // an offset in the file, or a kernel address
  std::uint64_t size = 0;
  bool stops = false;  // tracing stops on getting here, rather than happening only here
};

struct Options {
  Mode mode = Mode::per_cpu;
  std::uint32_t cpus = 4;
  // By default the kind that perf picks for the mode.
  std::optional<pevent::SwitchSource> switches{};
  std::optional<bool> timed_records{};  // by default, unless per thread
  bool kernel = false;                  // trace it too; needs Story::kernel()
  bool pipe = false;
  bool build_ids_in_mappings = true;  // a file has them in its header either way

  // Bytes of trace. With either, only the latest trace is kept.
  std::uint64_t snapshot_size = 0;  // -S
  std::uint32_t sample_size = 0;    // --aux-sample
  // Otherwise perf reads the trace whenever a buffer holds this much.
  std::uint64_t watermark = 0x10000;

  Timing timing = Timing::mtc;
  std::uint8_t mtc_period = 3;      // an MTC every 2^n crystal ticks
  std::uint64_t psb_period = 4096;  // bytes; may be less than any processor allows
  bool return_compression = true;
  bool tnt = true;
  bool long_tnt = false;
  bool ptwrite_addresses = true;  // a FUP after each PTW
  std::vector<Filter> filters{};  // up to four

  CpuModel cpu{};
  // A 2.4 GHz counter that started five seconds before perf's clock.
  pevent::TimeConv clock{
      .time_shift = 31, .time_mult = 894784853, .time_zero = 0 - 5'000'000'000ULL};
  // Nanoseconds to get into the kernel, and again to get out of it.
  std::uint64_t kernel_delay = 1000;
  std::uint64_t seed = 1;
};

}  // namespace ptsb::synth

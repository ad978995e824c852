// Traces from literal bytes, for what no story gives.
#pragma once

#include <fmt/format.h>

#include <functional>

#include "programs.hpp"

namespace ptsb::test {

inline const std::string psb = " 02820282028202820282028202820282 ";
inline const std::string psb_end = " 0223 ";
inline const std::string overflow = " 02f3 ";
// MODE.Exec, and TIP.PGE to 0x1000.
inline const std::string start = psb + psb_end + "9901 310010 ";

inline std::string tsc(std::uint64_t ticks) {
  return fmt::format(" 19{:014x} ", __builtin_bswap64(ticks) >> 8);
}

using Configure = std::function<void(pt_config&)>;

inline Configure on_model(std::uint8_t model, std::uint16_t family = 6) {
  return [=](pt_config& config) { config.cpu = {pcv_intel, family, model, 0}; };
}

// Decodes `trace` as thread 100's, with `code` at 0x1000. A tick of the TSC is a nanosecond.
inline Decoded decode_packets(
    std::string_view code, const std::string& trace,
    const Configure& configure = [](pt_config&) {}) {
  const synth::Output output = Launched(code, {.mode = synth::Mode::per_thread}).story.finish();
  const synth::Code bytes = hex(trace);
  pt_config config;
  pt_config_init(&config);
  configure(config);
  RawRecording raw = raw_recording(output);
  raw.buffers.at(0).trace = bytes;
  raw.config = &config;
  raw.time_shift = 0;
  raw.time_mult = 1;
  raw.time_zero = 0;
  return decode(Saved(output).open(raw));
}

}  // namespace ptsb::test

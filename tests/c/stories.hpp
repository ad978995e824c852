// Recordings for the tests of the C interface.
#pragma once

#include <boost/test/unit_test.hpp>
#include <memory>
#include <sstream>

#include "ptsb.h"
#include "sideband/synth.hpp"
#include "support/scratch.hpp"

namespace ptsb::test {

// A shell on CPU 0 whose child, first on CPU 1, runs another program at the same address.
inline synth::Output shell_story(const synth::Options& options = {}, bool save_child = true) {
  synth::Story story(options);
  const synth::Mapping shell{
      .address = 0x1000, .name = "/bin/sh", .code = synth::hex("90 75fd 0f05 ebf9")};
  const synth::Mapping child{.address = 0x1000,
                             .name = "/bin/it's ls",
                             .code = synth::hex("6690 90 74fb 0f05 ebf7"),
                             .saved = save_child};
  synth::Thread sh = story.launches(100, "sh").maps(shell).runs("TN");
  const auto later = [&](synth::Thread& thread) -> synth::Thread& {
    story.waits(50'000);
    return thread;
  };
  synth::Thread ls = later(sh).forks(101);
  later(ls).on(1).runs("N");
  later(ls).execs("ls").maps(child);
  later(ls).runs("TTN");
  later(sh).runs("N");
  later(ls).on(0).runs("TN");
  later(ls).exits();
  later(sh).runs("TTTN");
  later(sh).exits();
  return story.finish();
}

// The event of tracing being enabled at an instruction of the story.
inline pt_event enable_event(const synth::Output& output, const synth::Executed& step) {
  pt_event event{.type = ptev_enabled, .has_tsc = 1, .tsc = output.tsc(step.time)};
  event.variant.enabled.ip = raw(step.address);
  return event;
}

// As the examples print them.
inline std::string addresses_on(const synth::Output& output, pevent::Cpu cpu,
                                bool with_tid = false) {
  std::ostringstream text;
  for (const synth::Executed& step : output.executed) {
    if (step.cpu != cpu) continue;
    if (with_tid) text << std::dec << raw(step.tid) << ' ';
    text << std::hex << raw(step.address) << '\n';
  }
  return text.str();
}

// A story as ptsb_recording_from_raw() takes it, laid out as a later release might.
struct RawBuffers {
  struct Longer {
    ptsb_raw_buffer buffer;
    std::uint64_t unknown;
  };

  explicit RawBuffers(const synth::Output& output) : config(output.trace_config(0)) {
    for (const auto& buffer : output.buffers) {
      buffers.push_back(
          {{sizeof(Longer), buffer.trace.data(), buffer.trace.size(), buffer.records.data(),
            buffer.records.size(), raw(buffer.cpu), raw(buffer.tid)},
           ~0ULL});
    }
    const pevent::TimeConv& clock = output.options.clock;
    source = {sizeof source,
              &buffers[0].buffer,
              buffers.size(),
              output.initial_records.data(),
              output.initial_records.size(),
              &config,
              output.sample_type,
              clock.time_zero,
              static_cast<std::uint32_t>(clock.time_mult),
              static_cast<std::uint32_t>(clock.time_shift)};
  }

  pt_config config;
  std::vector<Longer> buffers;
  ptsb_raw source{};
};

using Opened = std::unique_ptr<ptsb_recording, void (*)(ptsb_recording*)>;

inline Opened open_saved(const synth::Output& output, const Scratch& scratch) {
  output.save(scratch.path());
  ptsb_recording* recording = nullptr;
  const int status = ptsb_recording_open(&recording, scratch.path().c_str(), nullptr);
  BOOST_REQUIRE_MESSAGE(status == 0, ptsb_last_error());
  return {recording, ptsb_recording_free};
}

}  // namespace ptsb::test

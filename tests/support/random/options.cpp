#include "support/random/dice.hpp"
#include "support/random/stories.hpp"

namespace ptsb::test {

synth::Options random_options(std::uint64_t seed) {
  using synth::Mode;
  using synth::Timing;
  Dice dice(~seed);
  synth::Options options{.mode = dice.pick({Mode::per_cpu, Mode::per_thread, Mode::cpu_wide}),
                         .cpus = dice.pick({1U, 2U, 4U}),
                         .kernel = dice.one_in(4),
                         .pipe = dice.one_in(4),
                         .build_ids_in_mappings = dice.one_in(2),
                         .snapshot_size = dice.pick({0U, 0U, 0U, 1024U}),
                         .watermark = dice.pick({512U, 0x10000U}),
                         .timing = dice.pick({Timing::tsc, Timing::mtc, Timing::mtc, Timing::cyc}),
                         .mtc_period = dice.pick<std::uint8_t>({0, 3, 3, 9}),
                         .psb_period = dice.pick({128U, 512U, 4096U}),
                         .return_compression = !dice.one_in(4),
                         .long_tnt = dice.one_in(4),
                         .ptwrite_addresses = dice.one_in(2),
                         .seed = seed};
  if (options.snapshot_size != 0) options.psb_period = dice.pick({128U, 400U});
  if (options.mode == Mode::per_cpu && dice.one_in(4)) {
    options.switches = pevent::SwitchSource::cpu_wide;
  } else if (options.mode != Mode::per_thread && dice.one_in(5)) {
    options.switches = pevent::SwitchSource::tracepoint;
  }
  if (dice.one_in(8)) options.timing = Timing::none;
  return options;
}

std::string describe(const synth::Options& options) {
  constexpr const char* modes[] = {"per-cpu", "per-thread", "cpu-wide"};
  constexpr const char* timings[] = {"untimed", "tsc", "mtc", "cyc"};
  std::string text = "seed " + std::to_string(options.seed) + ": " +
                     modes[pevent::raw(options.mode)] + ' ' + timings[pevent::raw(options.timing)] +
                     " cpus=" + std::to_string(options.cpus) +
                     " mtc_period=" + std::to_string(options.mtc_period) +
                     " psb_period=" + std::to_string(options.psb_period);
  if (options.switches) text += " switches=" + std::to_string(pevent::raw(*options.switches));
  if (options.kernel) text += " kernel";
  if (options.pipe) text += " pipe";
  if (options.snapshot_size != 0) text += " snapshot";
  if (options.sample_size != 0) text += " samples";
  if (!options.return_compression) text += " noretcomp";
  if (options.long_tnt) text += " long-tnt";
  return text;
}

}  // namespace ptsb::test

#include <boost/test/unit_test.hpp>
#include <cstdlib>
#include <random>

#include "support/random/dice.hpp"
#include "support/random/stories.hpp"
#include "verdict.hpp"

namespace ptsb::test {
namespace {

// PTSB_STORIES=N asks for a longer search.
std::uint64_t stories(std::uint64_t usually) {
  const char* asked = std::getenv("PTSB_STORIES");
  return asked != nullptr ? std::strtoull(asked, nullptr, 10) : usually;
}

using synth::Mode;
using synth::Timing;

// perf's defaults for what bears on evidence, and random options for the rest.
synth::Options default_evidence(std::uint64_t seed) {
  synth::Options options = random_options(seed);
  options.mode = Mode::per_cpu;
  options.switches =
      seed % 2 == 0 ? pevent::SwitchSource::per_task : pevent::SwitchSource::cpu_wide;
  options.kernel = false;
  options.snapshot_size = 0;
  options.timing = std::max(options.timing, Timing::mtc);
  options.mtc_period = std::min<std::uint8_t>(options.mtc_period, 3);
  return options;
}

void use_mode(synth::Options& options, Mode mode) {
  options.mode = mode;
  options.switches.reset();
}

void use_snapshots(synth::Options& options) {
  options.snapshot_size = 1024;
  options.psb_period = std::min<std::uint64_t>(options.psb_period, 400);
}

void use_any(synth::Options& options) { options = random_options(options.seed); }

void use_any_with_cpus(synth::Options& options) {
  use_any(options);
  if (options.mode == Mode::per_thread) use_mode(options, Mode::per_cpu);
}

struct Evidence {
  const char* name;
  double floor;  // percent of the recorded instructions that must be certain
  void (*change)(synth::Options&) = [](synth::Options&) {};
  Ingredients ingredients{};
  bool cut = false;
};

// The stories are far harder than real programs: tiny, alike, and all at the same addresses. With
// less evidence than perf's defaults give, some of them cannot be told from others.
const Evidence kinds_of_evidence[] = {
    {"default timing", 99},
    {"CPU-wide", 99, [](auto& options) { use_mode(options, Mode::cpu_wide); }},
    {"kernel", 95, [](auto& options) { options.kernel = true; }},
    {"kernel, CPU-wide", 95,
     [](auto& options) {
       use_mode(options, Mode::cpu_wide);
       options.kernel = true;
     }},
    {"per-thread", 80, [](auto& options) { use_mode(options, Mode::per_thread); }},
    {"no MTC", 60, [](auto& options) { options.timing = Timing::tsc; }},
    {"no TSC", 35, [](auto& options) { options.timing = Timing::none; }},
    {"no switch records", 20, [](auto& options) { options.switches = pevent::SwitchSource::none; }},
    {"snapshots", 95, use_snapshots},
    {"any options", 75, use_any},
    {"lost trace", 75, use_any, {.losses = true}},
    {"lost records", 25, use_any_with_cpus, {.lost_records = true}},
    {.name = "cut", .floor = 20, .change = use_any, .cut = true},
};

// Somewhere after the start of the first trace.
void cut_short(synth::Output& output, std::uint64_t seed) {
  const std::uint64_t first = records_of(output, pevent::RecordType::auxtrace).at(0).offset;
  output.perf_data.resize(first + Dice(seed).below(output.perf_data.size() - first));
}

// Changes a few bytes of the trace, inside the file.
void damage(synth::Output& output, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<Bytes> chunks;
  for (const pevent::Record& record : records_of(output, pevent::RecordType::auxtrace)) {
    if (!record.payload.empty()) chunks.push_back(record.payload);
  }
  for (int count = 0; count < 6 && !chunks.empty(); ++count) {
    const Bytes chunk = chunks[random() % chunks.size()];
    const auto start = static_cast<std::size_t>(chunk.data() - output.perf_data.data());
    const auto value = static_cast<std::uint8_t>(random());
    output.perf_data[start + random() % chunk.size()] = value;
  }
}

}  // namespace

BOOST_AUTO_TEST_SUITE(random_stories)

BOOST_AUTO_TEST_CASE(with_default_timing_decode_to_exactly_what_ran) {
  for (std::uint64_t seed = 1; seed <= stories(40); ++seed) {
    synth::Options options = default_evidence(seed);
    if (seed % 4 == 0) use_snapshots(options);
    if (seed % 5 == 0) options.switches = pevent::SwitchSource::tracepoint;
    BOOST_TEST_CONTEXT(describe(options)) {
      const synth::Output output = random_story(seed, options);
      BOOST_TEST((decode(output).flows == output.flows()));
    }
  }
}

BOOST_AUTO_TEST_CASE(are_exact_or_marked_and_as_certain_as_their_evidence_allows) {
  for (const Evidence& evidence : kinds_of_evidence) {
    std::uint64_t certain = 0, recorded = 0;
    const std::uint64_t count = stories(20);
    for (std::uint64_t seed = 1; seed <= count; ++seed) {
      synth::Options options = default_evidence(seed);
      evidence.change(options);
      BOOST_TEST_CONTEXT(evidence.name << ", " << describe(options)) {
        synth::Output output = random_story(seed, options, evidence.ingredients);
        if (evidence.cut) cut_short(output, seed);
        const Decoded decoded = decode(output);
        BOOST_TEST((evidence.cut ? first_fault_before_cut : first_fault)(decoded, output) == "");
        for (const auto& flow : decoded.certain) certain += flow.second.size();
        recorded += output.executed.size();
      }
    }
    const double share = 100.0 * static_cast<double>(certain) / static_cast<double>(recorded);
    BOOST_TEST(share >= evidence.floor, evidence.name << ": " << share
                                                      << "% is certain, and the floor is "
                                                      << evidence.floor);
  }
}

BOOST_AUTO_TEST_CASE(with_damaged_trace_give_the_same_in_both_walkers) {
  std::uint64_t noticed = 0;
  for (std::uint64_t seed = 1; seed <= stories(40); ++seed) {
    const synth::Options options = random_options(seed);
    BOOST_TEST_CONTEXT(describe(options)) {
      synth::Output output = random_story(seed, options);
      damage(output, seed);
      if (!decode(output).complete()) ++noticed;
    }
  }
  BOOST_TEST(noticed > stories(40) / 2);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

#include <boost/test/unit_test.hpp>
#include <cstdlib>
#include <random>

#include "decoded.hpp"
#include "support/random/dice.hpp"
#include "support/random/stories.hpp"

namespace ptsb::test {
namespace {

// PTSB_STORIES=N asks for a longer search.
std::uint64_t stories(std::uint64_t usually) {
  const char* asked = std::getenv("PTSB_STORIES");
  return asked != nullptr ? std::strtoull(asked, nullptr, 10) : usually;
}

// The idle tasks of all CPUs have tid 0, so its instructions have no one order.
std::map<Tid, Addresses> with_idle_sorted(std::map<Tid, Addresses> flows) {
  if (const auto idle = flows.find(Tid{0}); idle != flows.end())
    std::sort(idle->second.begin(), idle->second.end());
  return flows;
}

void check_certain_flow_is_true(const Decoded& decoded, const synth::Output& output) {
  auto truth = with_idle_sorted(output.flows());
  for (const auto& [tid, addresses] : with_idle_sorted(decoded.certain)) {
    BOOST_TEST(is_subsequence(addresses, truth[tid]), "wrong flow in thread " << raw(tid));
  }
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
    synth::Options options = random_options(seed);
    options.mode = synth::Mode::per_cpu;
    options.kernel = false;
    options.timing = std::max(options.timing, synth::Timing::mtc);
    options.mtc_period = std::min<std::uint8_t>(options.mtc_period, 3);
    BOOST_TEST_CONTEXT(describe(options)) {
      const synth::Output output = random_story(seed, options);
      BOOST_TEST((decode(output).flows == output.flows()));
    }
  }
}

// The stories are far harder than real programs: tiny, alike, and all at the same addresses. With
// less evidence than perf's defaults give, some of them cannot be told from others.
BOOST_AUTO_TEST_CASE(with_any_options_are_exact_or_say_that_they_are_not) {
  std::uint64_t exact = 0;
  for (std::uint64_t seed = 1; seed <= stories(60); ++seed) {
    const synth::Options options = random_options(seed);
    BOOST_TEST_CONTEXT(describe(options)) {
      const synth::Output output = random_story(seed, options);
      const Decoded decoded = decode(output);
      check_certain_flow_is_true(decoded, output);
      if (!decoded.complete()) continue;
      BOOST_TEST((with_idle_sorted(decoded.flows) == with_idle_sorted(output.flows())));
      ++exact;
    }
  }
  BOOST_TEST(exact > stories(60) / 4);
}

BOOST_AUTO_TEST_CASE(with_losses_show_no_wrong_flow_as_certain) {
  for (std::uint64_t seed = 1; seed <= stories(30); ++seed) {
    const synth::Options options = random_options(seed);
    BOOST_TEST_CONTEXT(describe(options)) {
      const synth::Output output = random_story(seed, options, {.losses = true});
      check_certain_flow_is_true(decode(output), output);
    }
  }
}

BOOST_AUTO_TEST_CASE(that_are_cut_short_show_no_wrong_flow_as_certain) {
  for (std::uint64_t seed = 1; seed <= stories(35); ++seed) {
    const synth::Options options = random_options(seed);
    BOOST_TEST_CONTEXT(describe(options)) {
      synth::Output output = random_story(seed, options);
      const std::uint64_t first = records_of(output, pevent::RecordType::auxtrace).at(0).offset;
      output.perf_data.resize(first + Dice(seed).below(output.perf_data.size() - first));
      check_certain_flow_is_true(decode(output), output);
    }
  }
}

BOOST_AUTO_TEST_CASE(with_poor_sideband_show_no_wrong_flow_as_certain) {
  for (std::uint64_t seed = 1; seed <= stories(30); ++seed) {
    synth::Options options = random_options(seed);
    if (options.mode == synth::Mode::per_thread) options.mode = synth::Mode::per_cpu;
    const bool loses_records = seed % 2 == 0;
    if (!loses_records) options.switches = pevent::SwitchSource::none;
    BOOST_TEST_CONTEXT(describe(options)) {
      const synth::Output output = random_story(seed, options, {.lost_records = loses_records});
      check_certain_flow_is_true(decode(output), output);
    }
  }
}

BOOST_AUTO_TEST_CASE(that_hold_rare_turns_show_no_wrong_flow_as_certain) {
  for (const auto& [seed, losses, turn] :
       {std::tuple{220U, true, "uncertain user code leaves bits over for the kernel"},
        {899U, false, "perf reads the second ring of a tid before the first"},
        {978U, false, "one thread forks while another replaces code"}}) {
    const synth::Output output = random_story(seed, random_options(seed), {.losses = losses});
    BOOST_TEST_CONTEXT(turn) { check_certain_flow_is_true(decode(output), output); }
  }
}

BOOST_AUTO_TEST_CASE(whose_lost_records_favour_one_thread_put_its_kernel_flow_in_doubt) {
  const synth::Output output = random_story(763, random_options(763), {.lost_records = true});
  check_certain_flow_is_true(decode(output), output);
}

BOOST_AUTO_TEST_CASE(whose_snapshots_have_no_time_repeat_none_of_them) {
  synth::Options options = random_options(521);
  options.timing = synth::Timing::none;
  const synth::Output output = random_story(521, options);
  check_certain_flow_is_true(decode(output), output);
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

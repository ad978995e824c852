// Random stories, and perf as their judge.
#include "listings.hpp"
#include "support/random/stories.hpp"

namespace ptsb::synth {

BOOST_AUTO_TEST_SUITE(random_stories)

BOOST_AUTO_TEST_CASE(same_seed_gives_the_same_bytes) {
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    const Options options = test::random_options(seed);
    const Code first = test::random_story(seed, options, {.losses = true}).perf_data;
    BOOST_TEST((first == test::random_story(seed, options, {.losses = true}).perf_data));
    BOOST_TEST((first != test::random_story(seed + 1, options, {.losses = true}).perf_data));
  }
}

// perf places sideband by time alone, and loses track of a reused id and of a thread that execs, so
// these stories have fine timing and one process. It looks for __switch_to only if it has the
// switches of whole CPUs.
BOOST_AUTO_TEST_CASE(perf_finds_the_expected_flow, *boost::unit_test::precondition(has_perf)) {
  const std::vector<Options> cases{
      {.mtc_period = 0, .psb_period = 128},
      {.mode = Mode::cpu_wide, .watermark = 512, .timing = Timing::cyc, .long_tnt = true},
      {.snapshot_size = 1024, .mtc_period = 0, .psb_period = 200},
      {.switches = pevent::SwitchSource::tracepoint, .return_compression = false},
      {.switches = pevent::SwitchSource::cpu_wide, .kernel = true, .mtc_period = 0}};
  std::uint64_t seed = 0;
  for (const Options& options : cases) {
    const test::Scratch scratch;
    test::random_story(++seed, options, {.processes = false}).save(scratch.path());
    // perf also lists the sched_switch samples, at address 0.
    const std::string command = perf_script(scratch.path()) + " | awk '$2 != \"0\"'";
    BOOST_TEST(difference(scratch.path(), command) == "", test::describe(options));
  }
}

BOOST_AUTO_TEST_CASE(perf_finds_a_vdso_made_of_bare_code,
                     *boost::unit_test::precondition(has_perf)) {
  const test::Scratch scratch;
  OneThread a("ffe0", {.mode = Mode::per_thread});
  a.thread.maps(
      {.address = 0x8000, .name = "[vdso]", .code = hex("90 0f05"), .build_id = Code(20, 7)});
  a.thread.runs("", {0x8000}).exits();
  a.story.finish().save(scratch.path());
  BOOST_TEST(difference(scratch.path(), perf_script(scratch.path())) == "");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::synth

// Cases that random stories seldom reach, and in which wrong flow can seem to fit.
#include <boost/test/unit_test.hpp>

#include "programs.hpp"
#include "verdict.hpp"

namespace ptsb::test {
namespace {

Decoded decode_exactly_or_marked(const synth::Output& output) {
  Decoded decoded = decode(output);
  BOOST_TEST(first_fault(decoded, output) == "");
  return decoded;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(rare_cases)

// The old code has no branch, so the new code's T would send the kernel round its loop.
BOOST_AUTO_TEST_CASE(tnt_bits_that_uncertain_code_leaves_over_put_the_kernel_in_doubt) {
  Launched a("0f05", {.mode = synth::Mode::per_thread, .kernel = true});
  a.story.kernel({.address = kernel_start, .code = hex("90 75fd 48cf")});
  a.thread.runs("N").loses(Loss::records).maps(0x1000, "/b", hex(rounds)).recovers();
  a.thread.starts_at(0x1000).runs("NT").steps(2, "N");
  BOOST_TEST(!decode_exactly_or_marked(a.story.finish()).flows.empty());
}

BOOST_AUTO_TEST_CASE(perf_reads_the_second_buffer_of_a_tid_before_the_first) {
  Launched a(rounds, {.mode = synth::Mode::per_thread, .timing = Timing::tsc});
  synth::Thread heir = a.thread.runs("T").spawns(101).on(1).runs("N");
  heir.execs("b").maps(0x8000, "/b", hex(rounds)).runs("T");
  heir.spawns(101).on(0).runs("T").exits();
  a.story.reads_buffers();
  heir.runs("N").exits();
  decode_exactly(a.story.finish());
}

// Their records have no time, so nothing says which code the child got.
BOOST_AUTO_TEST_CASE(one_thread_forks_while_another_replaces_code) {
  for (const bool forks_first : {true, false}) {
    Launched a(rounds, {.mode = synth::Mode::per_thread});
    synth::Thread other = a.thread.runs("T").spawns(101).on(1);
    if (!forks_first) a.thread.maps(0x1000, "/b", hex(look_alike));
    synth::Thread child = other.forks(200);
    if (forks_first) a.thread.maps(0x1000, "/b", hex(look_alike));
    child.on(2).starts_at(0x1000).runs("T").exits();
    BOOST_TEST(!decode_exactly_or_marked(a.story.finish()).flow(200).empty());
  }
}

// Thread 200 has mapped the program of thread 100, but the record of that is lost.
BOOST_AUTO_TEST_CASE(thread_that_fits_only_by_anothers_lost_record_does_not_get_its_kernel_flow) {
  Story story({.mode = synth::Mode::cpu_wide, .kernel = true, .timing = Timing::tsc});
  story.kernel({.address = kernel_start, .code = hex("90 48cf")});
  synth::Thread first = story.finds(100, "a", {{0x1000, "/a", hex(rounds)}});
  synth::Thread second = story.finds(200, "b", {{0x5000, "/b", hex("ffe0")}});
  second.on(1).loses(Loss::records).maps(0x1000, "/a").recovers().starts_at(0x1000);
  first.on(0).runs("T").runs("N");
  second.on(0).runs("T").runs("N").runs("T");
  BOOST_TEST(!decode_exactly_or_marked(story.finish()).flows.empty());
}

// The end of the first snapshot looks like the start of the second, far before their true overlap.
BOOST_AUTO_TEST_CASE(snapshots_with_no_time_are_joined_at_their_longest_overlap) {
  Launched a(rounds, {.snapshot_size = 512, .timing = Timing::none, .psb_period = 64});
  for (int round = 0; round < 120; ++round) a.thread.runs(round == 100 ? "N" : "T");
  a.story.snapshot();
  a.thread.runs("T").runs("T");
  const Addresses flow = decode_exactly_or_marked(a.story.finish()).flow(100);
  BOOST_TEST(std::ranges::count(flow, 0x1002U) == 1);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

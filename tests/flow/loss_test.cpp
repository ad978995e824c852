// Trace or records that are lost: each loss is a gap where it happened, and what follows is right.
#include <boost/test/unit_test.hpp>

#include "programs.hpp"

namespace ptsb::test {

BOOST_AUTO_TEST_SUITE(losses)

BOOST_AUTO_TEST_CASE(flow_resumes_where_an_overflow_ends) {
  Launched a("7400 90 90 7400 90 0f05");
  a.thread.steps(2, "N").loses(Loss::overflow).steps(2, "N").recovers().runs().exits();
  BOOST_TEST(decode(a.story.finish()).listing(100) == "1000 #overflow 1006 1007");
}

BOOST_AUTO_TEST_CASE(an_overflow_can_end_while_tracing_is_off) {
  Launched a(rounds);
  a.thread.steps(1, "T").loses(Loss::overflow).runs().recovers().runs("N").exits();
  BOOST_TEST(decode(a.story.finish()).listing(100) == "1000 #overflow 1005 1000 1002 1003");
}

BOOST_AUTO_TEST_CASE(a_return_to_a_call_before_an_overflow_is_followed) {
  Launched a("e802000000 0f05 7400 7400 c3");
  a.thread.steps(2, "N").loses(Loss::overflow).steps(1, "N").recovers().runs().exits();
  BOOST_TEST(decode(a.story.finish()).listing(100) == "1000 1007 #overflow 100b 1005");
}

BOOST_AUTO_TEST_CASE(truncated_trace_is_a_gap_in_every_mode) {
  for (const auto mode : {synth::Mode::per_cpu, synth::Mode::per_thread, synth::Mode::cpu_wide}) {
    Launched a(rounds, {.mode = mode});
    a.thread.runs("T").steps(2, "N").loses(Loss::truncated).runs().runs("T").recovers();
    a.thread.runs("N").exits();
    BOOST_TEST(decode(a.story.finish()).listing(100) ==
               "1000 1003 1005 1000 #trace_truncated 1005 1000 1002 1003");
  }
}

BOOST_AUTO_TEST_CASE(trace_restarts_after_a_truncation_with_no_psb) {
  for (const Loss loss : {Loss::truncated, Loss::truncated_in_packet}) {
    for (const unsigned bits : {64U, 32U}) {
      Story story;
      synth::Thread thread = story.launches(100, "a");
      // 40 is an instruction in 32-bit code, and a prefix in 64-bit code.
      thread.maps({.address = 0x1000, .name = "/a", .code = hex("ffe0 40 90 cd80"), .bits = bits});
      thread.steps(3, "", {0x1000, 0x1000, 0x1000}).loses(loss).runs("", {0x1004}).recovers();
      thread.starts_at(0x1002).steps(bits == 32 ? 2 : 1).interrupted().exits();
      const std::string listing = decode(story.finish()).listing(100);
      BOOST_TEST(
          listing.ends_with(bits == 32 ? "#trace_truncated 1002 1003" : "#trace_truncated 1002"),
          listing);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_pause_is_a_gap_in_the_thread_that_ran_meanwhile) {
  for (const Loss loss : {Loss::paused, Loss::trace_paused}) {
    Launched a(rounds);
    synth::Thread sleeper = a.thread.runs("T").forks(101);
    sleeper.on(1).runs("T").sleeps();
    a.thread.steps(2, "N").loses(loss).runs();
    a.story.waits(100'000);
    a.thread.runs("T").recovers().runs("N").exits();
    sleeper.runs("T").exits();
    const Decoded decoded = decode(a.story.finish());
    BOOST_TEST(decoded.listing(100) == "1000 1003 1005 1000 #trace_paused 1005 1000 1002 1003");
    BOOST_TEST(decoded.listing(101) == "1005 1000 1003 1005 1000 1003");
  }
}

BOOST_AUTO_TEST_CASE(a_pause_is_not_taken_for_the_update_of_a_filter) {
  Launched a(rounds, {.filters = {{"/a", 0, 7}}});
  a.thread.runs("T").loses(Loss::paused).runs("T");
  for (int round = 0; round < 30; ++round) a.thread.runs("T");
  a.thread.recovers().runs("N").exits();
  BOOST_TEST(decode(a.story.finish()).gap_list() == "trace_paused:100");
}

BOOST_AUTO_TEST_CASE(a_pause_shows_on_a_cpu_that_is_never_traced_again) {
  Launched a(rounds);
  synth::Thread other = a.thread.runs("T").spawns(101);
  other.runs("T").sleeps().loses(Loss::trace_paused);
  for (int round = 0; round < 30; ++round) other.runs("T");
  other.sleeps().recovers().on(1).runs("N").exits();
  BOOST_TEST(decode(a.story.finish()).listing(101) ==
             "1005 1000 1003 #trace_paused 1005 1000 1002 1003");
}

BOOST_AUTO_TEST_CASE(a_program_that_starts_after_a_pause_is_blamed_for_its_own_mismatch) {
  Launched a(rounds);
  a.thread.runs("T").loses(Loss::paused);
  for (int round = 0; round < 30; ++round) a.thread.runs("T");
  a.thread.recovers().runs("T").execs("b").maps(0x8000, "/b", hex("ffe0 0f05"));
  a.thread.writes_code(0x8000, hex("7400")).runs("T").exits();
  BOOST_TEST(decode(a.story.finish()).gap_list() == "trace_paused:100 mismatch:100");
}

BOOST_AUTO_TEST_CASE(after_a_lost_mapping_no_file_is_blamed) {
  Launched a(rounds);
  a.thread.runs("T").sleeps().renames("b").loses(Loss::records);
  a.thread.maps(0x1000, "/b", hex("ffe0 90 90 90 ffe0")).maps(0x5000, "/c", hex("90 0f05"));
  a.thread.recovers().renames("c").runs("", {0x1000, 0x5000}).exits();
  const Decoded decoded = decode(a.story.finish());
  BOOST_TEST(decoded.gaps.size() >= 2U);
  for (const Gap& gap : decoded.gaps) {
    BOOST_TEST(name(gap.cause) == "sideband_lost");
    BOOST_TEST(gap.file == "");
  }
}

// As when it is born after perf has listed the processes, and before it has enabled its events.
BOOST_AUTO_TEST_CASE(a_child_with_no_fork_record_has_its_parents_code_in_doubt) {
  Launched a(rounds, {.mode = synth::Mode::cpu_wide});
  a.thread.runs("T").forks(101).runs("N").exits();
  synth::Output output = a.story.finish();
  constexpr std::uint8_t unknown_type = 60;
  output.perf_data.at(records_of(output, pevent::RecordType::fork).back().offset) = unknown_type;
  BOOST_TEST(decode(output).listing(101) == "[sideband_lost 1005 1000 1002 1003 ]");
}

// The lost record is an EXIT, so the exec seems to have a thread left to end.
BOOST_AUTO_TEST_CASE(an_exec_after_a_lost_exit_does_not_move_earlier_flow) {
  Launched a(rounds);
  synth::Thread other = a.thread.runs("T").spawns(101);
  other.on(1).loses(Loss::records).exits();
  const Time first_round = a.story.now();
  a.story.waits(100'000);
  a.thread.on(1).recovers().execs("b").maps(0x8000, "/b", hex(rounds)).runs("T");
  Decoded decoded = decode(a.story.finish());
  BOOST_TEST(raw(decoded.times[Tid{100}].at(0)) < raw(first_round));
}

BOOST_AUTO_TEST_CASE(partial_trace_is_uncertain_only_as_far_as_its_record_reaches) {
  Launched a(rounds);
  a.thread.runs("T").sleeps().runs("T").loses(Loss::partial).runs("T").recovers().runs("N");
  a.thread.sleeps().runs("T").exits();
  BOOST_TEST(decode(a.story.finish()).listing(100) ==
             "1000 1003 [partial_trace 1005 1000 1003 ] [partial_trace 1005 1000 1002 1003 ] "
             "#trace_partial 1005 1000 1003");
}

BOOST_AUTO_TEST_CASE(flow_is_certain_before_lost_records_and_uncertain_after) {
  for (const auto mode : {synth::Mode::per_cpu, synth::Mode::per_thread}) {
    Launched a(rounds, {.mode = mode});
    a.thread.runs("T").sleeps().renames("b").loses(Loss::records);
    a.thread.maps(0x1000, "/b", hex(look_alike)).recovers().renames("c").sleeps();
    a.thread.runs("T").exits();
    // The truth is 1005 1000 1001 1003.
    BOOST_TEST(decode(a.story.finish()).listing(100) ==
               "1000 1003 #sideband_lost [sideband_lost 1005 1000 1002 1003 ]");
  }
}

BOOST_AUTO_TEST_CASE(an_exec_after_lost_records_ends_the_doubt) {
  Launched a(rounds);
  a.thread.runs("T").sleeps().loses(Loss::records).renames("b").recovers().renames("c");
  a.thread.execs("d").maps(0x1000, "/d", hex(look_alike)).runs("T").exits();
  BOOST_TEST(decode(a.story.finish()).listing(100) == "1000 1003 #sideband_lost 1000 1001 1003");
}

BOOST_AUTO_TEST_CASE(records_lost_on_one_cpu_put_the_threads_on_others_in_doubt) {
  Launched a(rounds);
  synth::Thread other = a.thread.runs("T").spawns(101).on(1);
  a.thread.loses(Loss::records).maps(0x1000, "/b", hex(look_alike)).recovers().renames("b");
  other.runs("T").exits();
  BOOST_TEST(decode(a.story.finish()).listing(101) == "[sideband_lost 1005 1000 1002 1003 ]");
}

BOOST_AUTO_TEST_CASE(a_loss_on_one_cpu_shows_in_every_thread_that_it_hit) {
  Launched a(rounds, {.mode = synth::Mode::cpu_wide});
  synth::Thread hit = a.thread.runs("T").forks(101);
  synth::Thread gone = a.thread.forks(102);
  synth::Thread spared = a.thread.forks(103);
  hit.runs("T");
  gone.runs("T");
  spared.on(1).runs("T");
  a.thread.steps(2, "T").loses(Loss::truncated).runs();
  hit.runs("N");
  gone.runs("N").exits();
  a.thread.runs("N").recovers().runs("T").exits();
  hit.on(2).runs("T").exits();
  spared.runs("T").exits();
  const Saved saved(a.story.finish());
  const Decoded decoded = decode(saved.open());
  BOOST_TEST(decode(saved.open(), {.tids = {Tid{102}}}).listing(102) == decoded.listing(102));
  BOOST_TEST(decoded.listing(100) == "1000 1003 1005 1000 #trace_truncated 1005 1000 1003");
  BOOST_TEST(decoded.listing(101) == "1005 1000 1003 #trace_truncated 1005 1000 1003");
  BOOST_TEST(decoded.listing(102) == "1005 1000 1003 #trace_truncated");
  BOOST_TEST(decoded.listing(103) == "1005 1000 1003 1005 1000 1003");
}

BOOST_AUTO_TEST_CASE(a_loss_is_shown_once_in_a_thread_that_runs_again) {
  Launched a(rounds);
  a.thread.steps(1, "T").loses(Loss::overflow).runs().recovers().runs("T").sleeps().runs("T");
  BOOST_TEST(decode(a.story.finish()).gap_list() == "overflow:100");
}

BOOST_AUTO_TEST_CASE(a_selected_thread_that_ran_only_in_lost_trace_has_its_gap) {
  Launched a(rounds);
  synth::Thread child = a.thread.runs("T").forks(101);
  a.thread.steps(2, "T").loses(Loss::truncated).runs().sleeps().runs("N");
  child.runs("N").exits();
  a.thread.runs("N").sleeps().runs("N").recovers().runs("T").exits();
  BOOST_TEST(decode(Saved(a.story.finish()).open(), {.tids = {Tid{101}}}).listing(101) ==
             "#trace_truncated");
}

BOOST_AUTO_TEST_CASE(a_long_run_of_zeros_is_damage_and_a_short_one_is_padding) {
  for (const std::size_t zeros : {512U, 4096U}) {
    Launched a(rounds, {.psb_period = 128});
    a.thread.runs("T").emits(synth::Code(zeros));
    for (int round = 0; round < 40; ++round) a.thread.runs("T");
    BOOST_TEST(decode(a.story.finish()).gap_list() == (zeros == 512 ? "" : "trace_damaged:100"));
  }
}

BOOST_AUTO_TEST_CASE(flow_resumes_at_the_psb_after_damaged_bytes) {
  Launched a("ffe0", {.timing = Timing::tsc, .psb_period = 128});
  a.thread.wanders(100, {0x1000}).emits(hex("02ff")).wanders(200, {0x1000}).exits();
  const Decoded decoded = decode(a.story.finish());
  BOOST_TEST(decoded.gap_list() == "trace_damaged:100");
  BOOST_TEST(decoded.listing(100).find("1000 ] #trace_damaged 1000") != std::string::npos);
  // At most one PSB period is lost or in doubt, and a jump takes three bytes.
  BOOST_TEST(decoded.certain.at(Tid{100}).size() >= 300 - 128 / 3);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

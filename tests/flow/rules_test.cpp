// One story for each rule of placement. Each has too little other evidence to do without its rule.
#include <boost/test/unit_test.hpp>

#include "programs.hpp"

namespace ptsb::test {
namespace {

const synth::Options no_time{.timing = Timing::none};
const synth::Options untimed_thread{.mode = synth::Mode::per_thread, .timing = Timing::none};

// Each explanation up to its colon, after the thread that it is about.
Words explanations(const synth::Output& output) {
  Words found;
  const Decoded decoded = decode(Saved(output).open(), {.explanations = true});
  for (const Event& event : decoded.events_of(Event::Kind::explanation)) {
    found.push_back(std::to_string(raw(event.place.thread.tid)) + " " +
                    event.text.substr(0, event.text.find(':')));
  }
  return found;
}

Words explain_exact(const synth::Output& output) {
  decode_exactly(output);
  return explanations(output);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(rules)

BOOST_AUTO_TEST_CASE(a_per_thread_buffer_has_one_thread) {
  Launched a(rounds, untimed_thread);
  a.thread.runs("T").spawns(101).runs("N").exits();
  BOOST_TEST(explain_exact(a.story.finish()) ==
                 (Words{"100 decided by own_buffer", "101 decided by own_buffer"}),
             boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE(a_thread_that_has_exited_is_no_candidate) {
  Launched a(rounds, {.mode = synth::Mode::cpu_wide, .switches = pevent::SwitchSource::none});
  synth::Thread child = a.thread.runs("T").forks(101);
  a.thread.exits();
  a.story.waits(20'000);
  child.runs("N");
  BOOST_TEST(explain_exact(a.story.finish()).back() == "101 decided by only_thread");
}

BOOST_AUTO_TEST_CASE(an_aux_record_separates_threads_that_run_alike) {
  Launched a(rounds, no_time);
  synth::Thread other = a.thread.runs("T").spawns(101);
  a.thread.sleeps();
  other.runs("T").sleeps();
  a.thread.runs("T");
  BOOST_TEST(explain_exact(a.story.finish()).at(1) == "101 decided by aux_record");
}

BOOST_AUTO_TEST_CASE(time_separates_threads_that_share_one_aux_record) {
  Launched a(rounds);
  synth::Thread other = a.thread.runs("T").spawns(101);
  other.runs("T");
  a.thread.runs("T");
  const synth::Output output = a.story.finish();
  BOOST_TEST(records_of(output, pevent::RecordType::aux).size() == 1U);
  BOOST_TEST(explain_exact(output).at(1) == "101 decided by time");
}

BOOST_AUTO_TEST_CASE(a_thread_does_not_come_back_without_a_switch) {
  Launched a(rounds, no_time);
  synth::Thread child = a.thread.runs("T").forks(101);
  child.execs("b").maps(0x8000, "/b", hex("0f05")).maps(0x1000, "/a").runs();
  // Just where the parent would resume.
  child.starts_at(0x1005).runs("N");
  BOOST_TEST(decode(a.story.finish()).certain[Tid{101}] ==
             (Addresses{0x8000, 0x1005, 0x1000, 0x1002, 0x1003}));
}

BOOST_AUTO_TEST_CASE(kernel_trace_that_runs_through_a_switch_is_cut_at_switch_to) {
  constexpr std::uint64_t switch_to = kernel_start + 8;
  for (const Timing timing : {Timing::none, Timing::mtc}) {
    Launched a(rounds, {.kernel = true, .timing = timing});
    // A branch chooses whether a system call jumps to __switch_to.
    a.story.kernel({.address = kernel_start,
                    .code = hex("90 7402 eb03 480f07  90 90 ebf9"),
                    .symbols = {{"entry", 0}, {"__switch_to", 8}}});
    synth::Thread other = a.thread.runs_to(0x1003, "TT").runs_to(kernel_start + 1).spawns(101);
    a.thread.runs_to(switch_to, "N").hands_cpu_to(other);
    other.runs_to(0x1005).runs_to(switch_to, "TN").hands_cpu_to(a.thread);
    a.thread.runs_to(0x1003, "N");
    BOOST_TEST(explain_exact(a.story.finish()).at(1) == "101 decided against tid 100 by switch_to");
  }
}

BOOST_AUTO_TEST_CASE(threads_are_known_by_where_they_resume) {
  Launched a(three_calls, no_time);
  synth::Thread other = a.thread.runs("", {0x1002}).spawns(101);
  a.thread.runs("", {0x1007}).sleeps();
  other.runs("", {0x100c}).sleeps();
  for (int round = 0; round < 3; ++round) {
    a.thread.runs("", {0x1007}).runs("", {0x1007}).hands_cpu_to(other);
    other.runs("", {0x100c}).hands_cpu_to(a.thread);
  }
  BOOST_TEST(explain_exact(a.story.finish()).at(3) == "101 decided against tid 100 by resumption");
}

BOOST_AUTO_TEST_CASE(threads_that_stop_at_one_address_are_known_by_their_callers) {
  // Two loops, at 1002 and 1009, call one function that makes a system call.
  Launched a("ffe0 e809000000 ebf9 e802000000 ebf9 90 0f05 c3", no_time);
  synth::Thread other = a.thread.runs("", {0x1002}).spawns(101);
  a.thread.sleeps();
  other.starts_at(0x1009).runs().sleeps();
  for (int round = 0; round < 3; ++round) {
    a.thread.runs().runs().hands_cpu_to(other);
    other.runs().hands_cpu_to(a.thread);
  }
  BOOST_TEST(explain_exact(a.story.finish()).at(3) == "101 decided against tid 100 by callers");
}

BOOST_AUTO_TEST_CASE(a_child_starts_after_the_system_call_that_made_it) {
  Launched a(three_calls, no_time);
  a.thread.runs("", {0x1002}).sleeps();
  synth::Thread child = a.thread.runs("", {0x1002}).spawns(101);
  a.thread.runs("", {0x1007}).sleeps().runs("", {0x1007}).hands_cpu_to(child);
  child.runs("", {0x100c});
  BOOST_TEST(explain_exact(a.story.finish()).back() ==
             "101 decided against tid 100 by child_start");
}

BOOST_AUTO_TEST_CASE(a_thread_does_not_replace_its_code_in_an_interrupt) {
  // Calls twice, then makes a system call.
  Launched a("ffd0 ffd0 0f05 ebf8", untimed_thread);
  a.thread.maps(0x5000, "/one", hex("7400 c3 90 90 90 90 90  90 90 c3"));
  a.thread.runs_to(0x1002, "T", {0x5000}).interrupted().runs("", {0x5008});
  a.thread.maps(0x5000, "/two", hex("ffe0 90 90 90 90 90 90  6690 c3"));
  decode_exactly(a.story.finish());
}

BOOST_AUTO_TEST_CASE(code_that_has_been_replaced_does_not_come_back) {
  Launched a(plugin_host, untimed_thread);
  a.thread.maps(0x5000, "/one", hex("ffe0 90 90 90 90 90 90  90 90 c3"));
  a.thread.maps(0x5000, "/two", hex("7400 c3 90 90 90 90 90  6690 c3"));
  a.thread.runs("T", {0x5000}).runs("", {0x5008});
  decode_exactly(a.story.finish());
}

BOOST_AUTO_TEST_CASE(code_is_not_replaced_under_a_thread_that_is_running_it) {
  Launched a(plugin_host, {.timing = Timing::tsc});
  synth::Thread user = a.thread.maps(0x5000, "/one", hex("7400 7400 90 90 c3")).spawns(101);
  user.on(1).starts_at(0x1000).runs("NN", {0x5000}).steps(3, "N", {0x5000}).interrupted();
  // From here on, the other version fits as well.
  user.runs("N");
  a.thread.maps(0x5000, "/two", hex("ffe0 7400 6690 c3"));
  user.runs("N", {0x5000, 0x5002}).exits();
  decode_exactly(a.story.finish());
}

BOOST_AUTO_TEST_CASE(only_the_right_threads_code_fits) {
  Story story(no_time);
  synth::Thread parent = story.launches(100, "a").maps(0x1000, "/a", hex(three_calls));
  synth::Thread child = parent.runs("", {0x1002}).forks(101);
  parent.sleeps();
  child.on(1).execs("b").maps(0x1000, "/b", hex("0f05 90 90 90 7400 0f05")).runs().sleeps();
  // Both come from elsewhere, so nothing is known of where they resume.
  parent.on(2).runs("", {0x1007}).hands_cpu_to(child);
  child.runs("T");
  BOOST_TEST(explain_exact(story.finish()).back() == "101 decided against tid 100 by code");
}

BOOST_AUTO_TEST_CASE(what_no_rule_settles_is_a_tie) {
  Launched a(rounds, no_time);
  synth::Thread other = a.thread.runs("T").spawns(101);
  a.thread.sleeps().runs("T").runs("T").hands_cpu_to(other);
  other.runs("T");
  const Words found = explanations(a.story.finish());
  BOOST_TEST(found.at(1).find(" left open against tid 10") != std::string::npos, found.at(1));
  BOOST_TEST(found.at(1).ends_with(", tie"), found.at(1));
}

// The worked example in docs/architecture.md.
BOOST_AUTO_TEST_CASE(a_later_segment_decides_who_ran_the_earlier_ones) {
  const auto story = [](bool parent_runs_again) {
    // After clone, the parent makes system calls in a loop at 1005, and the child in one at 1010.
    Launched a("90 0f05 740b  90 0f05 ebfb  909090909090  90 0f05 ebfb", {.timing = Timing::tsc});
    synth::Thread child = a.thread.runs().spawns(101);
    a.thread.runs("N").hands_cpu_to(child);
    child.runs("T").hands_cpu_to(a.thread);
    if (parent_runs_again) a.thread.runs();
    return a.story.finish();
  };
  BOOST_TEST(explain_exact(story(true)) == (Words{"100 decided against tid 101 by resumption",
                                                  "101 decided against tid 100 by child_start",
                                                  "100 decided against tid 101 by resumption"}),
             boost::test_tools::per_element());

  const Decoded shorter = decode(story(false));
  BOOST_TEST(shorter.listing(100) == "[thread 1000 1001 ] [thread 1003 1005 1006 ]");
  BOOST_TEST(shorter.listing(101) == "[thread 1003 1010 1011 ]");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

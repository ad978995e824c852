// Code that is hard to follow, or that does not fit its trace.
#include <boost/test/unit_test.hpp>

#include "programs.hpp"

namespace ptsb::test {

BOOST_AUTO_TEST_SUITE(walking)

BOOST_AUTO_TEST_CASE(code_that_loops_for_ever_while_the_trace_goes_on_is_a_gap) {
  Launched a("ebfe");
  a.thread.writes_code(0x1000, hex("7400 0f05 90 0f05")).runs("T");
  a.thread.maps(0x2000, "/b", hex("90 0f05")).starts_at(0x2000).runs().exits();
  BOOST_TEST(decode(a.story.finish()).listing(100) == "#endless_loop 2000 2001");
}

BOOST_AUTO_TEST_CASE(after_a_mismatch_flow_resumes_at_the_next_address) {
  Launched a("ffe0 7400 90 90 90 90 0f05 0f05");
  a.thread.writes_code(0x1002, hex("ffe0")).runs("", {0x1002, 0x1007}).runs().exits();
  BOOST_TEST(decode(a.story.finish()).listing(100) ==
             "[mismatch 1000 ] #mismatch [mismatch 1007 1008 ] [mismatch 100a ]");
}

BOOST_AUTO_TEST_CASE(a_file_that_does_not_fit_at_one_address_is_uncertain_at_the_others) {
  Launched a("0f05 ffe0 0f05");
  a.thread.maps(0x5000, "/lib", hex("90 0f05 7400 ffe0 0f05"));
  // The build that ran has an indirect branch for a conditional one.
  a.thread.writes_code(0x5000, hex("90 0f05 ffe0")).runs().runs("", {0x5000});
  a.thread.runs("", {0x5007}).starts_at(0x1004).runs().exits();
  const Decoded decoded = decode(a.story.finish());
  BOOST_TEST(decoded.listing(100) ==
             "1000 [mismatch 1002 5000 5001 ] #mismatch [mismatch 5007 ] 1004");
  BOOST_TEST(decoded.gaps.at(0).file == "/lib");
}

BOOST_AUTO_TEST_CASE(code_that_runs_off_the_end_of_its_mapping_is_uncertain) {
  Story story;
  synth::Thread thread = story.launches(100, "a").maps(0x1000, "/zeroed", synth::Code(0x1000));
  thread.writes_code(0x1ffc, hex("90 90 0f05")).starts_at(0x1ffc).runs().exits();
  BOOST_TEST(decode(story.finish()).listing(100) == "[mismatch 1ffc 1ffe ] #no_mapping");
}

BOOST_AUTO_TEST_CASE(both_walkers_get_past_instructions_that_libipt_misreads) {
  // INTO, UD1, UD0, XSTORE and an XOP instruction, each after a branch that libipt has followed.
  for (const std::string odd : {"ce", "0fb9c0", "0fffc0", "0fa7c0", "8fe97880c0"}) {
    Story story;
    const synth::Code code = hex("7400" + odd + "7401 90 ffe0 cd80");
    synth::Thread thread = story.launches(100, "a");
    thread.maps({.address = 0x1000, .name = "/a", .code = code, .bits = 32});
    thread.runs("TN", {0x1000 + code.size() - 2}).exits();
    BOOST_TEST_CONTEXT(odd) { decode_exactly(story.finish()); }
  }
}

BOOST_AUTO_TEST_CASE(a_return_from_missing_code_is_uncertain_up_to_the_next_address) {
  Launched a("ffd0 ffe0 0f05");
  a.thread.maps({.address = 0x5000, .name = "/lib", .code = hex("c3"), .saved = false});
  a.thread.runs("", {0x5000, 0x1004}).exits();
  const Decoded decoded = decode(a.story.finish());
  BOOST_TEST(decoded.listing(100) == "1000 #file_missing [guessed_return 1002 ] 1004");
  BOOST_TEST(decoded.gaps.at(0).file == "/lib");
}

BOOST_AUTO_TEST_CASE(deep_stacks_survive_switches) {
  // Recurses while it is given N, and makes a system call at the bottom.
  constexpr std::string_view recursion = "e802000000 0f05 7406 e8f9ffffff c3 0f05 c3";
  for (const std::size_t depth : {3U, 63U, 64U, 100U}) {
    for (const auto mode : {synth::Mode::per_cpu, synth::Mode::per_thread, synth::Mode::cpu_wide}) {
      Launched a(recursion, {.mode = mode});
      synth::Thread other = a.thread.spawns(101).starts_at(0x1000);
      a.thread.runs(std::string(depth, 'N') + 'T');
      other.runs(std::string(depth / 2, 'N') + 'T');
      a.thread.runs().exits();
      other.on(1).runs().exits();
      decode_exactly(a.story.finish());
    }
  }
}

BOOST_AUTO_TEST_CASE(a_retpoline_returns_elsewhere_and_its_caller_still_gets_back) {
  // main calls f, which calls a thunk whose return goes to g; g returns to f's caller.
  Launched a("e802000000 0f05 e802000000 ebfe c3 90 c3");
  a.thread.steps(2).steps_to(0x100f).runs().exits();
  BOOST_TEST(decode_exactly(a.story.finish()).listing(100) == "1000 1007 100e 100f 1010 1005");
}

BOOST_AUTO_TEST_CASE(an_instruction_straddles_two_mappings) {
  Story story;
  synth::Code first(0x1000, 0x90);
  first[0xffe] = 0xb8;  // mov eax, with three bytes of its operand in the next page
  synth::Thread thread = story.launches(100, "a").maps(0x1000, "/a", first);
  thread.maps(0x2000, "/b", hex("000000 0f05")).starts_at(0x1ffd).runs().exits();
  BOOST_TEST(decode_exactly(story.finish()).listing(100) == "1ffd 1ffe 2003");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

#include <elf.h>

#include <boost/test/unit_test.hpp>

#include "replay.hpp"

namespace ptsb::test {

BOOST_FIXTURE_TEST_SUITE(process_flow, Replay)

// The trace of one fits the other, so only the right code gives the right addresses.
const synth::Code one_program = synth::hex("90 90 7501 90 0f05 ebf7");
const synth::Code other_program = synth::hex("6690 7501 90 0f05 ebf7");
// With poor timing, a new program whose trace fits the old one could be a signal handler of that.
const synth::Code unlike_program = synth::hex("7500 7500 0f05 ebf8 ffe0");

auto all_modes() {
  auto modes = timed_modes(true);
  modes.emplace_back("no MTC", synth::Options{.timing = synth::Timing::tsc});
  modes.emplace_back("pipe", synth::Options{.pipe = true});
  return modes;
}

void expect_exact_in_modes(Replay& replay, const std::function<void(synth::Story&)>& tell,
                           const decltype(all_modes())& modes = all_modes()) {
  for (const auto& [mode, options] : modes) BOOST_TEST_CONTEXT(mode) {
      synth::Story story(options);
      tell(story);
      replay.record(story);
      replay.expect_exact();
    }
}

BOOST_AUTO_TEST_CASE(a_32_bit_process_has_its_own_vdso) {
  expect_exact_in_modes(*this, [](synth::Story& story) {
    // 40 is an instruction in 32-bit code, and a prefix in 64-bit code.
    const synth::Code caller = synth::hex("40 90 ffd0 cd80");
    synth::Thread wide = story.launches(7, "wide").maps(0x1000, "/bin/wide", caller);
    ElfBuilder x64(ET_DYN);
    x64.code(0x1000, "\x66\x90\xc3").build_id(build_a);
    wide.maps(0x7fff00000000, "[vdso]", code_of(x64.bytes()));
    synth::Thread narrow = wide.runs("", {0x7fff00001000}).forks(8);
    wide.sleeps();
    narrow.execs("narrow");
    narrow.maps({.address = 0x1000, .name = "/bin/narrow", .code = caller, .bits = 32});
    ElfBuilder ia32(ET_DYN);
    ia32.narrow().code(0x1000, "\x40\x90\xc3").build_id(build_b);
    narrow.maps(
        {.address = 0xf7f00000, .name = "[vdso]", .code = code_of(ia32.bytes()), .bits = 32});
    narrow.runs("", {0xf7f01000}).exits();
  });
}

BOOST_AUTO_TEST_CASE(processes_were_running_before_the_recording) {
  expect_exact_in_modes(*this, [](synth::Story& story) {
    synth::Thread one = story.finds(7, "one", {{0x1000, "/bin/one", one_program}}, {8});
    synth::Thread other = story.finds(9, "other", {{0x1000, "/bin/other", other_program}});
    one.runs("T");
    other.runs("N");
    story.thread(8).runs("N");
    one.on(1).runs("N");
  });
}

// perf opens buffers for threads only at the start, so none is ever for a reused id.
BOOST_AUTO_TEST_CASE(a_pid_is_used_again) {
  expect_exact_in_modes(
      *this,
      [](synth::Story& story) {
        synth::Thread parent = story.launches(7, "one").maps(0x1000, "/bin/one", one_program);
        synth::Thread first = parent.runs("T").forks(8).execs("other");
        first.maps(0x1000, "/bin/other", other_program).runs("T").exits();
        parent.runs("N").forks(8).runs("N").exits();
      },
      timed_modes(false));
}

BOOST_AUTO_TEST_CASE(a_vforked_child_borrows_the_code_until_it_execs) {
  expect_exact_in_modes(*this, [](synth::Story& story) {
    synth::Thread parent = story.launches(7, "one").maps(0x1000, "/bin/one", one_program);
    synth::Thread child = parent.runs("T").vforks(8).runs("N");
    child.execs("other").maps(0x1000, "/bin/other", unlike_program).runs("TT");
    parent.runs("N");
    child.runs("NN").exits();
  });
}

BOOST_AUTO_TEST_CASE(a_thread_that_execs_takes_the_leaders_place) {
  expect_exact_in_modes(*this, [](synth::Story& story) {
    synth::Thread leader = story.launches(7, "one").maps(0x1000, "/bin/one", one_program);
    synth::Thread worker = leader.runs("T").spawns(8).on(1).runs("N");
    leader.runs("N");
    worker.execs("other").maps(0x1000, "/bin/other", unlike_program).runs("TT").runs("NN").exits();
  });
}

BOOST_AUTO_TEST_CASE(two_builds_of_one_path_run_in_turn) {
  expect_exact_in_modes(*this, [](synth::Story& story) {
    synth::Thread app = story.launches(7, "app");
    app.maps({0x1000, "/bin/app", one_program, 0, 0, code_of(build_a)}).runs("T");
    app.execs("app").maps({0x1000, "/bin/app", unlike_program, 0, 0, code_of(build_b)}).runs("TT");
  });
}

BOOST_AUTO_TEST_CASE(a_deleted_file_is_found_by_its_build_id) {
  const std::string file =
      ElfBuilder(ET_DYN).code(0x1000, text_of(one_program)).build_id(build_a).bytes();
  synth::Story story;
  synth::Thread app = story.launches(7, "app");
  app.maps({0x1000, "/bin/app (deleted)", code_of(file), 0x1000, 0x1000}).runs("T");
  record(story);
  BOOST_TEST(decode().gaps == std::set<std::string>{"file_missing /bin/app (deleted)"});
  cache("/bin/app", build_a, file);
  expect_exact();
}

BOOST_AUTO_TEST_CASE(another_build_gives_no_address_unless_it_is_forced) {
  synth::Story story({.build_ids_in_mappings = false});
  synth::Thread app = story.launches(7, "app").maps(0x1000, "/bin/app", synth::hex("ffe0 0f05"));
  app.maps({0x2000, "/lib/x.so", synth::hex("90 90 ffe0"), 0, 0, code_of(build_a)});
  app.runs("", {0x2000, 0x1002});
  record(story);
  put("/lib/x.so",
      ElfBuilder(ET_DYN).code(0x1000, text_of(synth::hex("6690 ffe0"))).build_id(build_b).bytes());
  const Replayed refused = decode();
  BOOST_TEST(flows_text(refused.sure) == "\n7: 1000 1002");
  BOOST_TEST(refused.gaps == std::set<std::string>{"wrong_build /lib/x.so"});

  search.ignore_build_ids = true;
  const Replayed forced = decode();
  BOOST_TEST(flows_text(forced.sure) == "\n7: 1000 2000 2002 1002");
  BOOST_TEST(mentions(forced.warnings.at(0), "/lib/x.so"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

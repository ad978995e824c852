// The first line of `ptsb last`, where it rests on more than a thread's own flow.
#include <elf.h>

#include <boost/test/unit_test.hpp>
#include <csignal>

#include "file_builders.hpp"
#include "replay.hpp"

namespace ptsb::test {
namespace {

struct Dying : Replay {
  // nop; mov eax, [rdi]; syscall. It is interrupted before the MOV.
  static synth::Thread stops_before_load(synth::Story& story) {
    return story.launches(7, "app")
        .maps(0x1000, "/app", synth::hex("90 8b07 0f05"))
        .steps(1)
        .interrupted();
  }
  [[nodiscard]] std::string headline() {
    const std::string text = run("last").out;
    return text.substr(0, text.find('\n'));
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(headline_of_last, Dying)

BOOST_AUTO_TEST_CASE(a_core_file_gives_the_signal_and_the_address) {
  synth::Story story;
  stops_before_load(story).exits();
  record(story);
  BOOST_TEST(headline().starts_with("Thread 7 (app) crashed or was killed in "));

  std::string status(336, '\0'), info(128, '\0');
  status.replace(12, 4, u32(SIGBUS)).replace(32, 4, u32(7));
  info.replace(8, 4, u32(BUS_ADRERR)).replace(16, 4, u32(0xbad));
  search.core = scratch.write("core", ElfBuilder::core_of(7)
                                          .note("CORE", NT_PRSTATUS, status)
                                          .note("CORE", NT_SIGINFO, info)
                                          .bytes());
  BOOST_TEST(headline().starts_with("Thread 7 (app) crashed with SIGBUS in "));
  BOOST_TEST(headline().ends_with("`mov eax, [rdi]` at 0x1001, for the address 0xbad."));
}

BOOST_AUTO_TEST_CASE(a_thread_is_not_blamed_when_the_others_are_left_out) {
  synth::Story story;
  synth::Thread main = story.launches(7, "app").maps(0x1000, "/app", synth::hex("90 8b07 0f05"));
  synth::Thread other = main.steps(1).spawns(8);
  main.interrupted();
  other.runs().exits();
  main.exits();
  record(story);
  BOOST_TEST(run("last --tid 7").out.starts_with("Thread 7 (app) was running in "));
}

BOOST_AUTO_TEST_CASE(reading_a_global_is_no_fault) {
  synth::Story story;
  story.launches(7, "app")
      .maps(0x1000, "/app", synth::hex("90 8b0500000000 0f05"))
      .steps(1)
      .interrupted()
      .exits();
  record(story);
  BOOST_TEST(headline().starts_with("Thread 7 (app) was running in "));
}

BOOST_AUTO_TEST_CASE(a_thread_that_outlives_the_recording_has_not_crashed) {
  synth::Story story;
  stops_before_load(story);
  record(story);
  BOOST_TEST(headline().starts_with("Thread 7 (app) was running in "));
}

BOOST_AUTO_TEST_CASE(the_instruction_with_which_the_kernel_stops_tracing_is_no_fault) {
  constexpr std::uint64_t kernel = 0xffffffff81000000;
  synth::Story story({.kernel = true});
  story.kernel({.address = kernel, .code = synth::hex("90 0f30 480f07")});
  story.launches(7, "app").maps(0x1000, "/app", synth::hex("0f05")).steps(1).exits();
  record(story);
  const std::string text = run("last").out;
  BOOST_TEST(text.find("before `wrmsr`") != std::string::npos, text);
  BOOST_TEST(headline().find("crashed") == std::string::npos);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test

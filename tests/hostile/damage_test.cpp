// What the commands do with a recording that is cut, changed or odd, and when they are interrupted.
#include "crafted.hpp"
#include "support/random/dice.hpp"
#include "support/random/stories.hpp"

namespace ptsb::test {

BOOST_AUTO_TEST_SUITE(damage)

BOOST_FIXTURE_TEST_CASE(changed_bytes_give_status_0_1_or_3, Workplace) {
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    const synth::Options options = random_options(seed);
    const std::string whole = read_file(random_story(seed, options, {.turns = 10}).save(path()));
    Dice dice(seed);
    for (const std::string command : {"decode", "stat", "calls", "last", "check", "info", "dump"}) {
      std::string changed = whole;
      for (int count = 0; count < 8; ++count) {
        changed[dice.below(changed.size())] =
            static_cast<char>(dice.pick<std::uint64_t>({0, 0x80, 0xff, dice.below(256)}));
      }
      write("perf.data", changed);
      const Outcome outcome = run_capped(
          *this, command + " perf.data" +
                     (command == "info" || command == "dump" ? "" : " --sysroot sysroot"));
      BOOST_TEST_CONTEXT(command << ", " << describe(options) << ": " << outcome.err) {
        BOOST_TEST((outcome.status == 0 || outcome.status == 3 ||
                    (outcome.status == 1 && outcome.err.starts_with("ptsb: perf.data: "))));
      }
    }
  }
}

BOOST_FIXTURE_TEST_CASE(a_folder_serves_every_command_unless_its_recording_is_a_fifo,
                        TwoProcesses) {
  BOOST_TEST(run("mkdir odd && mkfifo odd/perf.data").status == 0);
  for (const std::string command : {"stat", "info", "dump"}) {
    BOOST_TEST(run("ptsb " + command + " .").status == 0, command);
    const Outcome outcome = run("ptsb " + command + " odd");
    BOOST_TEST(outcome.status == 1, command);
    BOOST_TEST(contains(outcome.err, "odd: is a folder, and holds no recording"));
  }
}

BOOST_AUTO_TEST_CASE(ctrl_c_leaves_no_output) {
  // Each bit of trace stands for 2,000 instructions, so there is time to interrupt.
  Crafted recording({.code = repeated("90", 2000) + "0f85 2af8ffff"});
  recording.trace(repeated(packet::psb(10, 0x1000) + std::string(4000, '\xfe'), 2));
  recording.stat();
  const Outcome outcome = recording.run(
      "mkdir out; timeout --preserve-status -s INT 0.2 ptsb decode . -o out/flow; echo $?; ls -A "
      "out");
  BOOST_TEST(outcome.out == "130\n");
}

BOOST_FIXTURE_TEST_CASE(the_later_the_cut_the_more_is_decoded, Workplace) {
  synth::Story story({.cpus = 1, .watermark = 64, .psb_period = 128});
  story.launches(1, "cut").maps(small_program()).runs(std::string(3000, 'T') + 'N').exits();
  const std::string file = read_file(story.finish().save(path()));
  const std::string whole = output("ptsb decode . -F ip");

  std::string before;
  for (std::size_t size = 0; size < file.size(); size += file.size() / 40) {
    write("perf.data", file.substr(0, size));
    const Outcome outcome = run_capped(*this, "decode . -F ip");
    const std::string flow = outcome.out.substr(0, outcome.out.find('#'));
    BOOST_TEST_CONTEXT("cut at " << size << ": " << outcome.err) {
      BOOST_TEST((outcome.status == 3 || (outcome.status == 1 && before.empty())));
      BOOST_TEST((whole.starts_with(flow) && flow.starts_with(before)));
    }
    before = flow;
  }
  BOOST_TEST((before == whole));
}

BOOST_AUTO_TEST_CASE(a_branch_in_32_bit_code_wraps_around_in_both_walkers) {
  Crafted recording({.code = "e9 fbeffff6"});
  recording.write("sysroot/high", packet::spelled("90 75fd cd80"));
  recording.map(1, 0xf700'0000, 0x1000, "/high", 1);
  recording.trace(packet::psb(10) + packet::spelled("9902") + packet::visit());
  BOOST_TEST(recording.stat().status == 0);
  for (const std::string walker : {"graph", "libipt"}) {
    BOOST_TEST(recording.output("ptsb decode . -F ip --walker " + walker) ==
               "1000\nf7000000\nf7000001\nf7000000\nf7000001\nf7000003\n");
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

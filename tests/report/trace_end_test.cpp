#include "sideband/trace_end.hpp"

#include <boost/test/unit_test.hpp>

#include "report/end/end_report.hpp"
#include "sideband/synth.hpp"
#include "support/scratch.hpp"

namespace ptsb::test {
BOOST_AUTO_TEST_SUITE(trace_end)

BOOST_AUTO_TEST_CASE(decoding_only_the_end_says_that_outer_frames_may_be_missing) {
  // main: call spin. spin: jnz spin; syscall.
  synth::Story story({.psb_period = 256});
  synth::Thread thread = story.launches(100, "spin")
                             .maps({.address = 0x1000,
                                    .name = "/spin",
                                    .code = synth::hex("e800000000 75fe 0f05"),
                                    .symbols = {{"main", 0, 5}, {"spin", 5, 4}}});
  thread.runs(std::string(600'000, 'T') + 'N').exits();
  const Scratch folder;
  story.finish().save(folder.path());
  const Recording recording = Recording::open(folder.path()).value();
  const Symbols symbols(recording);

  const ThreadEnd whole = trace_ends(recording, symbols).at(0);
  BOOST_TEST(!whole.skipped_start);
  BOOST_TEST(whole.stack.at(0).function->name == "main");

  const ThreadEnd end = trace_ends(recording, symbols, {.flow = {.last_bytes = 1000}}).at(0);
  BOOST_TEST(end.skipped_start);
  BOOST_TEST(end.stack.at(0).function->name == "spin");
  BOOST_TEST(raw(end.instructions.back().at.address) == 0x1007U);
  BOOST_TEST(report::end_text(end, symbols, {}).find("--full") != std::string::npos);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test

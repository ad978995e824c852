#include "sideband/trace_end.hpp"

#include <boost/test/unit_test.hpp>

#include "report/end/end_report.hpp"
#include "sideband/synth.hpp"
#include "support/scratch.hpp"

namespace ptsb::test {
namespace {

// main: call spin. spin: jnz spin; syscall.
Recording spinning(std::size_t turns, const Scratch& folder) {
  synth::Story story({.psb_period = 256});
  synth::Thread thread = story.launches(100, "spin")
                             .maps({.address = 0x1000,
                                    .name = "/spin",
                                    .code = synth::hex("e800000000 75fe 0f05"),
                                    .symbols = {{"main", 0, 5}, {"spin", 5, 4}}});
  thread.runs(std::string(turns, 'T') + 'N').exits();
  story.finish().save(folder.path());
  return Recording::open(folder.path()).value();
}

}  // namespace

BOOST_AUTO_TEST_SUITE(trace_end)

BOOST_AUTO_TEST_CASE(counts_alone_give_no_stack) {
  const Scratch folder;
  const Recording recording = spinning(3, folder);
  const Symbols symbols(recording);
  const FlowOptions counting{.counts_only = true};
  BOOST_TEST(trace_ends(recording, symbols, {counting}).at(0).stack.size() == 2U);

  Flow flow(recording, counting);
  CallStacks stacks(symbols);
  BOOST_CHECK_THROW(while (const Item* item = flow.next()) stacks.add(*item),
                    std::invalid_argument);
}

BOOST_AUTO_TEST_CASE(decoding_only_the_end_says_that_outer_frames_may_be_missing) {
  const Scratch folder;
  const Recording recording = spinning(600'000, folder);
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

#include "sideband/trace_end.hpp"

#include <boost/test/unit_test.hpp>

#include "report/end/end_report.hpp"
#include "sideband/recording_builder.hpp"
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
  BOOST_TEST(report::end_report({&end, 1}, symbols).find("--full") != std::string::npos);
}

BOOST_AUTO_TEST_CASE(a_thread_that_ends_in_the_kernels_switch_is_not_running) {
  const Scratch folder;
  const Recording recording = spinning(1, folder);
  const Function switch_to{"__switch_to_asm", true};
  ThreadEnd end;
  end.stack.push_back({.function = &switch_to, .at = {.address = Address{0xffffffff81000000}}});
  const std::string text = report::end_report({&end, 1}, Symbols(recording));
  BOOST_TEST(text.find(" was switched out.") != std::string::npos, text);
}

BOOST_AUTO_TEST_CASE(a_last_psb_with_a_new_frequency_makes_no_thread_of_its_own) {
  constexpr Cpu cpu{0};
  constexpr Tid thread{1};
  const std::string psb = "02820282028202820282028202820282 ";
  const synth::Code trace =
      synth::hex(psb + "1964000000000000 0203 1800 0223 9901 310010 01" + "1996000000000000" + psb +
                 "192c010000000000 0203 0800 0223");
  const Scratch folder;
  RecordingBuilder builder;
  builder.add_trace(builder.add_cpu_buffer(cpu), {.bytes = trace, .snapshot = true});
  builder.add_thread(Pid{1}, thread);
  builder.map(at_start, Pid{1},
              {Address{0x1000}, Address{0x1002}, folder.write("code", "\x0f\x05")});
  builder.switch_to(Time{50}, cpu, thread);
  builder.switch_to(Time{200}, cpu, no_tid);
  const Recording recording = builder.build().value();

  const std::vector<ThreadEnd> ends = trace_ends(recording, Symbols(recording));
  BOOST_TEST_REQUIRE(ends.size() == 1U);
  BOOST_TEST(raw(ends[0].place.thread.tid) == 1U);
  BOOST_TEST(raw(ends[0].place.time) == 100U);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test

// What a trace holds besides branches.
#include <boost/test/unit_test.hpp>

#include "programs.hpp"

namespace ptsb::test {
namespace {

// The most by which an instruction's time is early. None may be late.
std::uint64_t worst_lag(const synth::Options& options, std::uint8_t core_ratio = 24) {
  Launched a(spinner, options);
  a.thread.runs(turns(3000)).sleeps().steps(1).changes_frequency(core_ratio).runs(turns(3000));
  const synth::Output output = a.story.finish();
  const std::vector<Time> times = decode_exactly(output).times[Tid{100}];
  BOOST_REQUIRE(times.size() == output.executed.size());
  std::uint64_t worst = 0;
  std::size_t late = 0;
  for (std::size_t i = 0; i < times.size(); ++i) {
    const Time truth = output.executed[i].time;
    if (times[i] > truth) {
      ++late;
    } else {
      worst = std::max(worst, raw(truth) - raw(times[i]));
    }
  }
  BOOST_TEST(late == 0U);
  BOOST_TEST(std::is_sorted(times.begin(), times.end()));
  return worst;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(events)

BOOST_AUTO_TEST_CASE(times_are_lower_bounds_as_close_as_the_packets_allow) {
  constexpr std::uint64_t mtc_period_ns = 334;
  BOOST_TEST(worst_lag({.timing = Timing::mtc}) < mtc_period_ns + 20);
  BOOST_TEST(worst_lag({.timing = Timing::mtc, .mtc_period = 0}) < mtc_period_ns / 8 + 20);
  BOOST_TEST(worst_lag({.timing = Timing::cyc}) < 30U);
  BOOST_TEST(worst_lag({.timing = Timing::cyc, .mtc_period = 9}, 40) < 100U);
  BOOST_TEST(worst_lag({.timing = Timing::cyc, .psb_period = 128}, 8) < 100U);
}

BOOST_AUTO_TEST_CASE(ptwrite_gives_its_value_and_address_with_or_without_a_fup) {
  for (const bool with_fup : {true, false}) {
    Launched a("90 f30faee0 f3480faee0 7400 f30faee0 0f05", {.ptwrite_addresses = with_fup});
    a.thread.steps(1).ptwrites(7).ptwrites(0x3'0000'0004).steps(1, "T").ptwrites(9).runs();
    BOOST_TEST(decode_exactly(a.story.finish()).event_list() ==
               "ptwrite:1001=7 ptwrite:1005=300000004 ptwrite:100c=9");
  }
}

BOOST_AUTO_TEST_CASE(a_ptwrite_in_missing_code_keeps_its_value) {
  Story story({.ptwrite_addresses = false});
  synth::Thread thread = story.launches(100, "a");
  thread.maps({.address = 0x1000, .name = "/a", .code = hex("f30faee0 0f05"), .saved = false});
  thread.ptwrites(7).runs();
  const Decoded decoded = decode(story.finish());
  BOOST_TEST(decoded.listing(100) == "#file_missing");
  BOOST_TEST(decoded.event_list() == "ptwrite=7");
}

BOOST_AUTO_TEST_CASE(sleep_and_a_new_frequency_are_events) {
  Launched a("90 7400 0f05");
  a.thread.steps(1).naps(6, 1000).steps(1, "T").changes_frequency(30).runs();
  BOOST_TEST(decode_exactly(a.story.finish()).event_list() ==
             "mwait:1001=100000050 power_entry:1001=5 execution_stopped:1001 power_exit=10505 "
             "frequency=1e");
}

BOOST_AUTO_TEST_CASE(a_transaction_commits_or_aborts_to_its_fallback) {
  Launched a("c7f806000000 90 0f01d5 ebf4 0f05");
  a.thread.steps(6).aborts().runs();
  const Decoded decoded = decode_exactly(a.story.finish());
  BOOST_TEST(decoded.listing(100) == "1000 1006 1007 100a 1000 1006 100c");
  BOOST_TEST(decoded.event_list() ==
             "transaction_begin:1000 transaction_commit:1007 transaction_begin:1000 "
             "transaction_abort:1007>100c");
}

BOOST_AUTO_TEST_CASE(a_signal_is_an_interrupt_and_its_handler_runs_in_between) {
  Launched a("90 90 0f05 c3 0f05");
  a.thread.steps(1).takes_signal(0x1004, 0x1005).runs().returns_from_signal().runs();
  const Decoded decoded = decode_exactly(a.story.finish());
  BOOST_TEST(decoded.listing(100) == "1000 1004 1005 1001 1002");
  BOOST_TEST(decoded.event_list() == "interrupt:1001");
}

BOOST_AUTO_TEST_CASE(filters_hide_code_and_stop_tracing) {
  Launched a("90 e806000000 90 90 eb03 90 90 c3 0f05",
             {.filters = {{"/a", 1, 9}, {"/a", 13, 2, true}}});
  a.thread.runs();
  const Decoded decoded = decode_exactly(a.story.finish());
  BOOST_TEST(decoded.listing(100) == "1001 1006 1007 1008");
  BOOST_TEST(decoded.event_list() == "trace_stopped");
}

BOOST_AUTO_TEST_CASE(flow_leaves_a_filter_by_any_kind_of_branch_or_by_none) {
  // In the filter: a conditional branch, an indirect jump, and a no-op that runs off its end.
  Launched a("7403 ffe0 90 90 ffe0 0f05", {.filters = {{"/a", 0, 5}}});
  a.thread.runs("TN", {0x1000, 0x1005, 0x1004, 0x1008});
  BOOST_TEST(decode_exactly(a.story.finish()).listing(100) == "1000 1000 1002 1004");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

// Long segments, whose middle is counted by superblocks. decode() compares those counts, and the
// edges, with the runs.
#include <boost/test/unit_test.hpp>

#include "literal_trace.hpp"
#include "sideband/edge_counts.hpp"

namespace ptsb::test {
namespace {

std::string repeated(std::string_view text, std::size_t count) {
  std::string all;
  while (count-- != 0) all += text;
  return all;
}

// Either recurses or calls through a register, and then does so once more or returns.
constexpr std::string_view wanderer = "e802000000 ebf9  7405 e8f9ffffff 7402 ffd0 75f3 c3";

}  // namespace

BOOST_AUTO_TEST_SUITE(superblocks)

BOOST_AUTO_TEST_CASE(follow_calls_returns_and_tips_under_any_options) {
  for (std::uint64_t seed = 1; seed <= 8; ++seed) BOOST_TEST_CONTEXT("seed " << seed) {
      Launched a(wanderer, {.timing = static_cast<Timing>(seed % 4),
                            .psb_period = 256U << seed % 5,
                            .return_compression = seed % 3 != 0,
                            .long_tnt = seed > 5,
                            .seed = seed});
      a.thread.maps(0x7000, "/leaf", hex("7401 90 c3"));
      for (int turn = 0; turn < 3; ++turn) a.thread.wanders(4000, {0x7000, 0x7003}).interrupted();
      decode_exactly(a.story.finish());
    }
}

BOOST_AUTO_TEST_CASE(follow_direct_branches_between_mappings) {
  // The first file ends in a call, so the second holds both its target and where it returns to.
  Story story;
  synth::Thread thread = story.launches(100, "a");
  thread.maps(0x1000, "/a", hex(repeated("90", 0xff5) + "0f8405000000 e809000000"))
      .maps(0x2000, "/b", hex("7400 7400 e9ecffffff  7400 c3"))
      .starts_at(0x1ff5)
      .wanders(5000)
      .exits();
  decode_exactly(story.finish());
}

BOOST_AUTO_TEST_CASE(return_from_deeper_than_the_processor_remembers) {
  constexpr std::string_view recursion =
      "e802000000 ebf9  e80d000000 740a e8f4ffffff e801000000 c3  c3";
  Launched a(recursion);
  for (const std::size_t depth : {55U, 56U, 57U, 62U, 63U, 64U, 65U, 130U, 3U})
    a.thread.runs(std::string(depth, 'N') + 'T');
  a.thread.exits();
  decode_exactly(a.story.finish());
}

BOOST_AUTO_TEST_CASE(take_deferred_tips) {
  // Each TNT packet has three rounds, and the TIPs of all of them come after it.
  const Decoded decoded =
      decode_packets("7400 ffe0 7400 ebf8 0f05",
                     start + repeated("d4 2d0410 2d0410 2d0410", 100) + "04 2d0810 01");
  BOOST_TEST(decoded.listing(100) == repeated("1000 1002 1004 1006 ", 300) + "1000 1002 1008");
}

BOOST_AUTO_TEST_CASE(stop_where_code_is_missing_or_wrong) {
  const std::string laps = repeated("06 2d0010", 50), flow = repeated("1000 1002 ", 50);
  const auto listing = [&](const std::string& oddity) {
    return decode_packets("7400 ffe0 0f05 ebfe", start + laps + oddity + laps + "06 2d0410 01")
        .listing(100);
  };
  BOOST_TEST(listing("06 2d0090 2d0010") ==
             flow + "1000 1002 #no_mapping " + flow + "1000 1002 1004");
  BOOST_TEST(listing("fe 06 2d0010").find("#mismatch") != std::string::npos);
  BOOST_TEST(listing("06 2d0610").find("#endless_loop") != std::string::npos);
}

BOOST_AUTO_TEST_CASE(leave_out_the_edges_of_threads_that_are_not_selected) {
  Launched a(spinner, {.cpus = 1, .timing = Timing::cyc});
  synth::Thread other = a.thread.runs(turns(500)).spawns(101);
  other.runs(turns(700));
  a.thread.runs(turns(900));
  other.runs(turns(1100));
  const Saved saved(a.story.finish());
  Flow flow(saved.open(), {.tids = {Tid{101}}});
  BOOST_TEST(flow.fold<EdgeCounts>().edges().at(0).count.certain == 1800U);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

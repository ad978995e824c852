// The comparer judges the decoder, so each of its ways to fail is tried here, with no emulator.
#include <boost/test/unit_test.hpp>
#include <sstream>

#include "compare/goal.hpp"

namespace ptsb::vm {
namespace {

std::string block(std::uint32_t cpu, std::uint32_t tid, const std::vector<std::uint64_t>& ips) {
  const BlockHeader header{.steps = static_cast<std::uint32_t>(ips.size()), .cpu = cpu};
  std::string bytes(reinterpret_cast<const char*>(&header), sizeof header);
  for (const std::uint64_t ip : ips) {
    const Step step(tid, ip);
    bytes.append(reinterpret_cast<const char*>(&step), sizeof step);
  }
  return bytes;
}

// As ptsb lists them on CPU 0.
std::string ran(std::uint32_t tid, const std::vector<std::uint64_t>& ips) {
  std::ostringstream lines;
  for (const std::uint64_t ip : ips)
    lines << "[000] " << std::dec << tid << ' ' << std::hex << ip << '\n';
  return lines.str();
}

const std::string gap = "# gap overflow (tid 7, cpu 0)\n";
const std::string seven_then_eight = block(0, 7, {1, 2, 3}) + block(0, 8, {1, 2, 4});

Tally tally_of(const std::string& listed, const std::string& truth = seven_then_eight) {
  std::istringstream text(listed), blocks(truth);
  const Listing listing = read_listing(text);
  return compare(listing, read_truth(blocks, listing.by_cpu));
}

std::string verdict(const std::string& listed, const std::string& truth = seven_then_eight) {
  const std::string summary = tally_of(listed, truth).summary();
  return summary.substr(0, summary.find(':'));
}

std::string shortfall(const std::string& goal, const std::string& listed) {
  return Goal(goal).shortfall(tally_of(listed)).value_or("none");
}

}  // namespace

BOOST_AUTO_TEST_CASE(the_whole_truth_is_exact) {
  BOOST_TEST(verdict(ran(7, {1, 2, 3}) + ran(8, {1, 2, 4})) == "exact");
}

BOOST_AUTO_TEST_CASE(perfs_lines_and_lines_without_a_cpu_are_read) {
  const std::string truth = block(1, 7, {0xffffffff81000000}) + block(0, 7, {0x10});
  BOOST_TEST(verdict("    7 [000]   10\n    7 [001]  ffffffff81000000\n", truth) == "exact");
  BOOST_TEST(verdict("7 ffffffff81000000\n7 10\n", truth) == "exact");
  BOOST_TEST(verdict("7 10\n7 ffffffff81000000\n", truth) == "WRONG");
}

BOOST_AUTO_TEST_CASE(a_late_switch_is_wrong) {
  const Tally tally = tally_of(ran(7, {1, 2, 3, 1}) + ran(8, {2, 4}));
  BOOST_TEST(tally.in_wrong_thread == 1U);
  BOOST_TEST((tally.verdict() == Verdict::wrong));
}

BOOST_AUTO_TEST_CASE(missing_flow_needs_a_mark_at_its_place) {
  BOOST_TEST(verdict("") == "WRONG");
  BOOST_TEST(verdict(ran(7, {1}) + gap + ran(8, {2, 4})) == "marked");
  BOOST_TEST(verdict(gap + ran(7, {1}) + ran(8, {2, 4}) + gap) == "WRONG");
  BOOST_TEST(verdict(gap + ran(8, {1, 2, 4})) == "marked");
  BOOST_TEST(verdict(ran(8, {1, 2, 4}) + gap) == "WRONG");
  BOOST_TEST(verdict(ran(7, {1, 2, 3}) + gap) == "marked");
  BOOST_TEST(verdict(gap + ran(7, {1, 2, 3})) == "WRONG");
}

BOOST_AUTO_TEST_CASE(a_whole_cpu_must_not_be_missing_or_made_up) {
  BOOST_TEST(verdict(ran(7, {1}), block(0, 7, {1}) + block(1, 8, {2})) == "WRONG");
  BOOST_TEST(verdict(ran(7, {1}) + "[001] 8 2\n", block(0, 7, {1})) == "WRONG");
}

BOOST_AUTO_TEST_CASE(a_mark_excuses_no_flow_that_never_ran) {
  BOOST_TEST(verdict(gap + ran(7, {9}) + gap) == "WRONG");
  BOOST_TEST(verdict(gap + ran(7, {3}) + gap + ran(7, {3}) + gap) == "WRONG");
  BOOST_TEST(verdict(gap + ran(8, {3}) + gap) == "WRONG");
}

BOOST_AUTO_TEST_CASE(a_stretch_is_found_behind_one_that_looks_alike) {
  BOOST_TEST(verdict(gap + ran(8, {1, 2}) + gap) == "marked");
  BOOST_TEST(verdict(gap + ran(7, {1, 2, 1, 3}), block(0, 7, {1, 2, 1, 2, 1, 3})) == "marked");
}

BOOST_AUTO_TEST_CASE(uncertain_flow_is_neither_right_nor_wrong) {
  const Tally tally = tally_of(ran(7, {1, 2}) + "# uncertain thread (tid 9)\n" + ran(9, {3, 1}) +
                               "# end of uncertain flow (tid 9)\n" + ran(8, {2, 4}));
  BOOST_TEST(tally.summary() == "marked: 6 traced, 66.666% right, 2 uncertain");
}

BOOST_AUTO_TEST_CASE(an_empty_or_cut_truth_is_an_error) {
  BOOST_CHECK_THROW(tally_of("", ""), std::runtime_error);
  BOOST_CHECK_THROW(tally_of("", seven_then_eight.substr(0, 12)), std::runtime_error);
  BOOST_CHECK_THROW(tally_of("", seven_then_eight + "cut"), std::runtime_error);
}

BOOST_AUTO_TEST_CASE(a_goal_bounds_the_share_and_the_causes) {
  const std::string half = ran(7, {1, 2, 3}) + gap;
  BOOST_TEST(shortfall("50%,no_thread,overflow", half) == "none");
  BOOST_TEST(shortfall("50.5%,overflow", half) == "must have 50.5% right");
  BOOST_TEST(shortfall("50%", half) == "must not blame overflow");
  BOOST_TEST(shortfall("exact", half) == "must be exact");
  BOOST_TEST(shortfall("0%,overflow", gap) == "must have something right");
  BOOST_TEST(shortfall("0%", ran(7, {1, 2, 3})) == "must not be wrong");
  BOOST_TEST(shortfall("exact", ran(7, {1, 2, 3}) + ran(8, {1, 2, 4})) == "none");
}

BOOST_AUTO_TEST_CASE(a_mistyped_goal_is_an_error) {
  for (const char* text : {"", "exakt", "90", "90%overflow"}) {
    BOOST_CHECK_THROW(Goal{text}, std::runtime_error);
  }
}

}  // namespace ptsb::vm

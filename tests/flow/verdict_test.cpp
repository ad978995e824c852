// The property tests are only as strict as their judge.
#include "verdict.hpp"

#include <boost/test/unit_test.hpp>

#include "programs.hpp"

namespace ptsb::test {
namespace {

// Thread 100 runs 1000, loses 1002 and runs 1003. Then thread 101 runs 1004, and 100 does too.
std::string fault_in(std::vector<Decoded::Part> parts) {
  Launched a("7400 90 90 90 90");
  a.thread.steps(1, "N").loses(Loss::overflow).steps(1).recovers().steps(1).spawns(101).steps(1);
  a.thread.steps(1);
  return first_fault({.parts = std::move(parts)}, a.story.finish());
}

Decoded::Part part(std::uint32_t tid, Addresses certain = {}) {
  return {Tid{tid}, Cpu{0}, std::move(certain)};
}

}  // namespace

BOOST_AUTO_TEST_SUITE(verdict)

BOOST_AUTO_TEST_CASE(flow_must_be_unbroken_between_marks_and_in_its_thread) {
  const Decoded::Part start = part(100, {0x1000}), mark = part(100);
  const Decoded::Part middle = part(100, {0x1003}), end = part(100, {0x1004});
  BOOST_TEST(fault_in({start, mark, middle, part(101, {0x1004}), end}) == "");
  BOOST_TEST(fault_in({}) == "CPU 0: the flow ends with no mark before 1000 in thread 100");
  BOOST_TEST(fault_in({start, middle}).ends_with("the truth has 1002 in thread 100 (unseen)"));
  BOOST_TEST(
      fault_in({start, mark, middle, end, end}).ends_with("the truth has 1004 in thread 101"));
}

BOOST_AUTO_TEST_CASE(mark_stands_for_another_thread_only_if_its_own_is_unknown) {
  BOOST_TEST(fault_in({part(100)}) ==
             "thread 101: the flow ends with no mark before 1004 in thread 101");
  BOOST_TEST(fault_in({{.tid = Tid{100}, .cpu = Cpu{0}, .thread_unknown = true}}) == "");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

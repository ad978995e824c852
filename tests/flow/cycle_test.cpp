// Code that goes round with no packets: the trace cannot say how often.
#include <boost/test/unit_test.hpp>

#include "programs.hpp"

namespace ptsb::test {

BOOST_AUTO_TEST_SUITE(cycles)

BOOST_AUTO_TEST_CASE(a_spin_loop_that_a_signal_ends_is_marked) {
  Launched a("7400 90 90 ebfc 0f05");
  a.thread.steps(1 + 3 * 20 + 1, "T").takes_signal(0x1006).runs().exits();
  const Decoded decoded = decode(a.story.finish());
  BOOST_TEST(decoded.listing(100) == "1000 1002 #uncounted_cycle 1006");
  BOOST_TEST(raw(decoded.gaps.at(0).address.value()) == 0x1003U);
}

BOOST_AUTO_TEST_CASE(endless_recursion_is_marked) {
  for (const std::string_view code :
       {"7400 e8fbffffff", "7400 e800000000 e8f6ffffff", "7400 e900000000 e8f6ffffff"}) {
    Launched a(code);
    a.thread.steps(1 + 80, "T").interrupted().exits();
    BOOST_TEST(decode(a.story.finish()).listing(100) == "1000 #uncounted_cycle");
  }
}

BOOST_AUTO_TEST_CASE(an_interrupt_on_the_way_into_a_cycle_is_exact) {
  Launched a("7400 90 90 ebfe");
  a.thread.steps(2, "T").interrupted().exits();
  decode_exactly(a.story.finish());
}

BOOST_AUTO_TEST_CASE(a_loop_with_a_conditional_branch_is_counted) {
  Launched a(spinner);
  a.thread.steps(41, std::string(20, 'T')).interrupted().exits();
  decode_exactly(a.story.finish());
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

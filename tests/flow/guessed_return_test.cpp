// The callers of code that is missing.
#include <boost/test/unit_test.hpp>

#include "programs.hpp"

namespace ptsb::test {
namespace {

// 1000 calls 1007, which calls the missing code at 5000, and then a leaf at 100c, through pointers.
struct CallsMissingCode : Launched {
  explicit CallsMissingCode(std::string_view missing)
      : Launched("e802000000 0f05 ffd0 ffd0 c3 c3") {
    thread.maps({.address = 0x5000, .name = "/missing", .code = hex(missing), .saved = false});
  }
};

}  // namespace

BOOST_AUTO_TEST_SUITE(guessed_returns)

BOOST_AUTO_TEST_CASE(a_gap_in_a_callee_does_not_cost_its_callers_returns) {
  CallsMissingCode a("75fe c3");
  a.thread.runs("TTTN", {0x5000, 0x100c});
  BOOST_TEST(decode(a.story.finish()).listing(100) ==
             "1000 1007 #file_missing [guessed_return 1009 ] 100c [guessed_return 100b 1005 ]");
}

BOOST_AUTO_TEST_CASE(the_callers_are_kept_while_the_missing_code_calls_back) {
  CallsMissingCode a("ffd0 c3");
  a.thread.runs("", {0x5000, 0x100c, 0x100c});
  BOOST_TEST((decode(a.story.finish()).flow(100) ==
              Addresses{0x1000, 0x1007, 0x100c, 0x1009, 0x100c, 0x100b, 0x1005}));
}

BOOST_AUTO_TEST_CASE(nothing_is_guessed_if_more_than_one_return_fits) {
  // The caller's loop takes any number of bits.
  Launched a("ffd0 75fe 0f05");
  a.thread.maps({.address = 0x5000, .name = "/missing", .code = hex("c3"), .saved = false});
  a.thread.runs("TTN", {0x5000});
  BOOST_TEST(decode(a.story.finish()).listing(100) == "1000 #file_missing");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

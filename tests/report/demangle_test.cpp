#include "symbols/demangle.hpp"

#include <boost/test/unit_test.hpp>

namespace ptsb::test {
namespace {

// Pair<T, T> around int, `depth` times over, as g++ mangles it. `first` is the number of Pair's own
// substitution, counted from S_.
std::string nested_pairs(int depth, int first) {
  const auto substitution = [](int number) {
    const char* digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    if (number-- == 0) return std::string("S_");
    return 'S' + std::string(number >= 36 ? 1 : 0, digits[number / 36]) + digits[number % 36] + '_';
  };
  std::string name = "4PairI";
  for (int level = 1; level < depth; ++level) name += substitution(first) + 'I';
  name += "iiE";
  for (int level = 1; level < depth; ++level) name += substitution(first + level) + 'E';
  return name;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(demangling)

BOOST_AUTO_TEST_CASE(cpp_names_read_as_in_the_source) {
  BOOST_TEST(ptsb::symbols::demangle("_ZN2ns3BoxIiE3getEPKc") == "ns::Box<int>::get(char const*)");
  BOOST_TEST(ptsb::symbols::demangle("_Z1fv.cold") == "f() [clone .cold]");
  BOOST_TEST(ptsb::symbols::demangle("_Z1f" + nested_pairs(2, 0)) ==
             "f(Pair<Pair<int, int>, Pair<int, int> >)");
  for (const char* plain : {"main", "i", "_Z", "_Zjunk", "_Rest"}) {
    BOOST_TEST(ptsb::symbols::demangle(plain) == plain);
  }
}

BOOST_AUTO_TEST_CASE(rust_names_lose_their_hash) {
  BOOST_TEST(ptsb::symbols::demangle("_ZN4shop4cart5total17h0123456789abcdefE") ==
             "shop::cart::total");
  BOOST_TEST(ptsb::symbols::demangle("_RNvNtCs1a2b3c_4shop4cart5total") == "shop::cart::total");
}

BOOST_AUTO_TEST_CASE(a_name_that_would_be_huge_stays_mangled) {
  const std::string empty_pack = "_Z1fIJEEvDp5TupleI" + nested_pairs(60, 2) + "T_E";
  for (const std::string& name : {"_Z1f" + nested_pairs(12, 0), "_Z1f" + nested_pairs(60, 0),
                                  empty_pack, std::string("_RNvC1a1bIC1cFGzzzzzzzzzz_EuE")}) {
    BOOST_TEST(ptsb::symbols::demangle(name) == name);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

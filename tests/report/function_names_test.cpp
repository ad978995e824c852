#include "sideband/function_names.hpp"

#include <boost/test/unit_test.hpp>

#include "report/calls/function_filter.hpp"

namespace ptsb::test {
namespace {

bool finds(const char* typed, const char* name) { return FunctionPattern(typed).matches(name); }

}  // namespace

BOOST_AUTO_TEST_SUITE(function_names)

BOOST_AUTO_TEST_CASE(a_short_name_has_no_types) {
  BOOST_TEST(short_name("int ns::W<int>::run<char>(char) const [clone .isra.0]") == "ns::W::run");
  BOOST_TEST(short_name("std::vector<int, std::allocator<int> >::~vector()") ==
             "std::vector::~vector");
  BOOST_TEST(short_name("bool operator< <int>(A<int> const&, A<int> const&)") == "operator<");
  BOOST_TEST(short_name("W::operator()(int)") == "W::operator()");
  BOOST_TEST(short_name("operator new(unsigned long)") == "operator new");
  BOOST_TEST(short_name("main::{lambda(int)#2}::operator()(int) const") ==
             "main::{lambda#2}::operator()");
  BOOST_TEST(short_name("name[abi:cxx11](int)") == "name");
  for (const char* other : {"memcpy", "puts@plt", "libc.so.6@0x1234", "[unknown]", "main.(*T).run",
                            "JS:~fib /app/a.js:1:13"})
    BOOST_TEST(short_name(other) == other);
}

BOOST_AUTO_TEST_CASE(a_pattern_matches_what_people_type) {
  for (const char* typed : {"run", "W::run", "*::run", "ns::W::run", "::ns::W::run", "run(int)",
                            "ru?", "_ZN2ns1W3runEi"})
    BOOST_TEST(finds(typed, "ns::W::run(int)"), typed);
  for (const char* typed : {"un", "W", "::run", "V::run", "run(char)", "running"})
    BOOST_TEST(!finds(typed, "ns::W::run(int)"), typed);
  BOOST_TEST(finds("twice", "int twice<int>(int)"));
  BOOST_TEST(finds("twice<int>", "int twice<int>(int)"));
  BOOST_TEST(!finds("twice<long>", "int twice<int>(int)"));
  BOOST_TEST(finds("ns::hidden", "ns::(anonymous namespace)::hidden(int)"));
  BOOST_TEST(finds("parse", "parse.constprop.0"));
  BOOST_TEST(!finds("run", "call(W::run)"));
}

BOOST_AUTO_TEST_CASE(a_name_may_be_written_as_in_the_source) {
  BOOST_TEST(finds("put(const char *)", "W::put(char const*)"));
  BOOST_TEST(!finds("put(const char *)", "W::put(char*)"));
  BOOST_TEST(finds("twice<unsigned>", "unsigned int twice<unsigned int>(unsigned int)"));
  BOOST_TEST(finds("run(void)", "W::run()"));
  BOOST_TEST(finds("main()", "main"));
  BOOST_TEST(finds("run() const", "W::run() const"));
  BOOST_TEST(!finds("run() const", "W::run()"));
  BOOST_TEST(finds("operator*", "W::operator*()"));
  BOOST_TEST(!finds("operator*", "W::operator[](int)"));
  BOOST_TEST(finds("pick", "void (*pick<int>(int))(int)"));
}

BOOST_AUTO_TEST_CASE(a_name_that_matches_nothing_gets_the_nearest) {
  report::FunctionFilter filter({"prase", "main", "zzzz"});
  const std::array<Function, 3> functions{
      {{"main", true}, {"json::parse(char const*)", true}, {"exit", true}}};
  for (const Function& function : functions)
    BOOST_TEST(filter.matches(function) == (function.name == "main"));
  const std::vector<std::string> expected{
      "no function in the flow goes by the name prase; nearest: json::parse",
      "no function in the flow goes by the name zzzz"};
  BOOST_TEST(filter.remarks() == expected, boost::test_tools::per_element());
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test

// Compiled clients depend on all that the two lists hold. Entries may be added, but never changed.
#include <boost/test/unit_test.hpp>

#include "support/scratch.hpp"

namespace ptsb::test {
namespace {

std::string listed(const std::string& name) {
  return read_file(PTSB_SOURCE_DIR "/tests/c/" + name);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(abi)

BOOST_AUTO_TEST_CASE(layouts_and_values_are_as_listed) {
  BOOST_TEST(shell("'" PTSB_PROGRAMS "/c_layouts'").out == listed("layouts.txt"));
}

BOOST_AUTO_TEST_CASE(the_c_functions_are_as_listed) {
  // Shared libraries may export nothing else but the C++ names of their own namespace.
  const std::string script = PTSB_SHARED ? R"(
      names() { nm -D --defined-only lib$1.so | awk '{print $3}' | grep -Ev "^_Z(NK?|T[ISV]N)$2"; })"
                                         : R"(
      names() { nm --defined-only lib$1.a | awk '$2 == "T" && $3 !~ /^_/ {print $3}'; })";
  const Outcome outcome = shell("cd '" PTSB_LIBRARIES "';" + script + R"(
      list() { names $1 $2 | LC_ALL=C sort | sed "s/^/lib$1 /"; }
      list pevent 6pevent; list ipt-sb none; list ptsb 4ptsb; list ptsb-synth 4ptsb)");
  BOOST_TEST(outcome.err == "");
  BOOST_TEST(outcome.out == listed("symbols.txt"));
}

BOOST_AUTO_TEST_CASE(the_lists_leave_out_nothing_that_the_headers_declare) {
  const Outcome outcome = shell("cd '" PTSB_SOURCE_DIR "';" + std::string(R"(
      cat pevent/include/*.h sideband/include/*.h | tr '\n' ' ' | perl -ne '
        s{/\*.*?\*/}{}g;
        print "$1 layouts.txt\n" while /struct (\w+) \{/g;
        print "$_ layouts.txt\n" for map { /([a-z]\w+)/g } /enum \w+ \{(.*?)\}/g;
        print "$1 signatures.c\n" while /pt_sb_export [\w *]+ (\w+)\(/g' |
      while read name list; do grep -qw $name tests/c/$list && echo listed || echo $name; done |
      uniq)"));
  BOOST_TEST(outcome.out == "listed\n");
}

BOOST_AUTO_TEST_CASE(only_the_soname_of_libipt_sb_is_fixed,
                     *boost::unit_test::enable_if<PTSB_SHARED != 0>()) {
  BOOST_TEST(shell("cd '" PTSB_LIBRARIES "' && objdump -p libpevent.so libipt-sb.so libptsb.so "
                   "libptsb-synth.so | awk '$1 == \"SONAME\" {print $2}'")
                 .out == "libpevent.so." PTSB_SOVERSION
                         "\nlibipt-sb.so.2\nlibptsb.so." PTSB_SOVERSION
                         "\nlibptsb-synth.so." PTSB_SOVERSION "\n");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test

#define BOOST_TEST_MODULE ptsb
#include <boost/test/unit_test.hpp>

#include <cstdlib>

#include "support/scratch.hpp"

namespace ptsb::test {
namespace {

// Code that a test has removed must not be found in the user's ~/.debug.
struct EmptyHome : Scratch {
  EmptyHome() { ::setenv("HOME", path().c_str(), 1); }
};

BOOST_TEST_GLOBAL_FIXTURE(EmptyHome);

}  // namespace
}  // namespace ptsb::test

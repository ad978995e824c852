#define BOOST_TEST_MODULE ptsb
#include <boost/test/unit_test.hpp>

#include <cstdlib>

#include "support/scratch.hpp"

namespace ptsb::test {
namespace {

// Code that a test has removed must not be found in the user's caches, or be asked of a server.
struct EmptyHome : Scratch {
  EmptyHome() {
    ::setenv("HOME", path().c_str(), 1);
    for (const char* name : {"DEBUGINFOD_URLS", "DEBUGINFOD_CACHE_PATH", "XDG_CACHE_HOME",
                             "PERF_BUILDID_DIR", "PERF_CONFIG"})
      ::unsetenv(name);
  }
};

BOOST_TEST_GLOBAL_FIXTURE(EmptyHome);

}  // namespace
}  // namespace ptsb::test

#define BOOST_TEST_MODULE ptsb
#include <boost/test/unit_test.hpp>

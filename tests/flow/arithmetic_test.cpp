// The scanner's quick ways to divide and to search, against the plain ones.
#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <random>

#include "packets/clock.hpp"
#include "packets/psb.hpp"

namespace ptsb::test {

BOOST_AUTO_TEST_SUITE(arithmetic)

BOOST_AUTO_TEST_CASE(a_divisor_divides_exactly) {
  std::mt19937_64 random(1);
  for (const std::uint32_t by : {1U, 2U, 3U, 7U, 24U, 255U, 0x8000'0001U, ~0U}) {
    for (unsigned bits = 0; bits < 64; ++bits) {
      const std::uint64_t multiple = (random() >> bits) / by * by;
      for (const std::uint64_t number : {multiple - 1, multiple, multiple + 1})
        BOOST_TEST((number / flow::Divisor(by)) == number / by);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_psb_is_found_at_any_offset_and_none_of_its_parts_is) {
  const auto put_pattern = [](std::vector<std::uint8_t>& trace, std::size_t size) {
    for (std::size_t at = 0; at < size; ++at) trace.push_back(at % 2 == 0 ? 0x02 : 0x82);
  };
  for (std::size_t before = 0; before < 17; ++before) {
    std::vector<std::uint8_t> trace(before, 0x06);
    put_pattern(trace, 15);
    trace.push_back(0x06);
    const std::size_t psb = trace.size();
    put_pattern(trace, 16);
    for (std::size_t from = 0; from <= trace.size(); ++from)
      BOOST_TEST(flow::find_psb(trace, from) == (from <= psb ? psb : trace.size()));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

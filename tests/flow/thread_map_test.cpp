#include "sideband/thread_map.hpp"

#include <boost/test/unit_test.hpp>
#include <cstdint>
#include <vector>

namespace ptsb::test {

BOOST_AUTO_TEST_SUITE(thread_map)

BOOST_AUTO_TEST_CASE(threads_keep_their_own_values_whatever_their_serials) {
  const std::vector<Thread> threads{{Pid{1}, Tid{9}, 1},
                                    {Pid{1}, Tid{7}, 1 + (1U << 20)},
                                    {Pid{1}, Tid{7}, 1 + (1U << 21)},
                                    {Pid{1}, Tid{8}, 1}};
  ThreadMap<std::uint32_t> sums;
  for (int round = 0; round < 2; ++round) {
    std::uint32_t step = 0;
    for (const Thread& thread : threads) sums.of(thread) += ++step;
  }
  std::vector<std::uint32_t> by_tid;
  sums.for_each([&](std::uint32_t sum) { by_tid.push_back(sum); });
  BOOST_TEST(by_tid == (std::vector<std::uint32_t>{4, 6, 8, 2}));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

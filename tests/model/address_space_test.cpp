#include "model/address_space.hpp"

#include <array>
#include <boost/test/unit_test.hpp>
#include <random>

namespace ptsb::model {
namespace {

constexpr std::uint64_t space_size = 96;

// An address space beside the plainest map that can do its job.
struct Modelled {
  AddressSpace space;
  std::array<const Origin*, space_size> owners{};
};

bool finds_each_owner(const Modelled& version) {
  for (std::uint64_t at = 0; at < space_size; ++at) {
    const Mapping* found = version.space.find(Address{at});
    if ((found != nullptr ? found->origin.get() : nullptr) != version.owners[at]) return false;
    if (found != nullptr) continue;
    std::uint64_t begin = at;
    std::uint64_t end = at;
    while (begin > 0 && version.owners[begin - 1] == nullptr) --begin;
    while (end < space_size && version.owners[end] == nullptr) ++end;
    const std::pair hole{Address{begin}, Address{end == space_size ? ~0ULL : end}};
    if (version.space.hole_around(Address{at}) != hole) return false;
  }
  return true;
}

bool lists_in_order(const Modelled& version, std::uint64_t begin, std::uint64_t end) {
  std::vector<const Mapping*> expected;
  for (std::uint64_t at = begin; at < end; ++at) {
    const Mapping* found = version.space.find(Address{at});
    if (found != nullptr && (expected.empty() || expected.back() != found)) {
      expected.push_back(found);
    }
  }
  std::vector<const Mapping*> listed;
  version.space.for_each([&](const Mapping& mapping) { listed.push_back(&mapping); },
                         Address{begin}, Address{end});
  return listed == expected;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(address_space)

BOOST_AUTO_TEST_CASE(the_tail_of_a_split_mapping_keeps_its_place_in_the_file) {
  const AddressSpace space =
      AddressSpace()
          .with(std::make_shared<Origin>(
              Origin{.begin = Address{0x1000}, .end = Address{0x5000}, .offset = 0x100}))
          .without(Address{0x2000}, Address{0x3000});
  const Mapping* tail = space.find(Address{0x3010});
  BOOST_REQUIRE(tail != nullptr);
  BOOST_TEST(raw(tail->begin) == 0x3000U);
  BOOST_TEST(tail->offset_of(Address{0x3010}) == 0x2110U);
}

BOOST_AUTO_TEST_CASE(every_version_agrees_with_a_plain_map) {
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    std::mt19937_64 random(seed);
    const auto range = [&](std::uint64_t shortest) {
      const std::uint64_t begin = random() % space_size;
      return std::pair{begin, std::min(space_size, begin + shortest + random() % 12)};
    };
    std::vector<Modelled> versions(1);
    for (int step = 0; step < 150; ++step) {
      // Now and then an old version changes, as after a fork.
      Modelled next =
          versions[random() % 8 == 0 ? random() % versions.size() : versions.size() - 1];
      const auto [begin, end] = range(0);
      std::shared_ptr<const Origin> origin;
      if (random() % 4 != 0) {
        origin = std::make_shared<Origin>(Origin{.begin = Address{begin}, .end = Address{end}});
      }
      next.space =
          origin ? next.space.with(origin) : next.space.without(Address{begin}, Address{end});
      std::fill(next.owners.begin() + begin, next.owners.begin() + end, origin.get());
      versions.push_back(next);
    }
    for (const Modelled& version : versions) {
      const auto [begin, end] = range(1);
      BOOST_TEST(finds_each_owner(version), "seed " << seed);
      BOOST_TEST(lists_in_order(version, begin, end), "seed " << seed);
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::model

#include <linux/perf_event.h>

#include "builders.hpp"
#include "pevent/clock.hpp"

namespace pevent::test {
namespace {

// Two ticks a nanosecond, from time 1000.
constexpr TimeConv two_gigahertz{.time_shift = 1, .time_mult = 1, .time_zero = 1000};

}  // namespace

BOOST_AUTO_TEST_SUITE(clocks)

BOOST_AUTO_TEST_CASE(the_product_is_wide_and_the_zero_may_be_negative) {
  constexpr TimeConv conversion{31, 1'789'569'706, 0 - std::uint64_t{5'000'000'000}};
  BOOST_TEST(raw(conversion.to_time(Tsc{1ULL << 55})) ==
             (1ULL << 24) * 1'789'569'706 - 5'000'000'000);
  BOOST_TEST(raw(conversion.to_tsc(Time{(1ULL << 24) * 1'789'569'706 - 5'000'000'000})) ==
             1ULL << 55);
}

BOOST_AUTO_TEST_CASE(a_short_counter_is_extended_from_the_last_known_cycles) {
  constexpr TimeConv conversion{0, 1, 0, 0x1f0, 0xff, true, true};
  BOOST_TEST(raw(conversion.to_time(Tsc{0x05})) == 0x205);
}

BOOST_AUTO_TEST_CASE(samples_trailers_and_bodies_are_rewritten_in_place_or_into_a_copy) {
  const TscClock clock{two_gigahertz, -3};
  for (const ByteOrder order : {ByteOrder::little, ByteOrder::big}) {
    const Layout layout{
        .sample_type = sample_bit::identifier | sample_bit::ip | tid_and_time | sample_bit::cpu,
        .order = order};
    const auto sample_at = [&](std::uint64_t time) {
      return encoded(Sample{.id = {.time = Time{time}}}, {}, layout);
    };
    const auto fork_at = [&](std::uint64_t time) {
      return encoded(Fork{.time = Time{time}}, {.time = Time{time}}, layout);
    };
    Buffer sample = sample_at(1010);
    clock.rewrite(frame(sample, 0, layout).value(), sample).value();
    BOOST_TEST(hex(sample) == hex(sample_at(17)));
    for (const auto& [before, after] : {std::pair{1010U, 17U}, {0U, 0U}}) {
      const Buffer fork = fork_at(before);
      Buffer copy(fork.size());
      clock.rewrite(frame(fork, 0, layout).value(), copy).value();
      BOOST_TEST(hex(copy) == hex(fork_at(after)));
    }
  }
}

BOOST_AUTO_TEST_CASE(rewriting_refuses_rather_than_guesses) {
  const Buffer original = encoded(Switch{}, {.time = Time{1010}}, {sample_bit::time});
  Buffer bytes = original;
  Record record = frame(bytes, 0, {sample_bit::time}).value();
  BOOST_TEST((TscClock{}.rewrite(record, bytes).error().code == ErrorCode::no_clock));
  BOOST_TEST(
      contains(TscClock{two_gigahertz, -21}.rewrite(record, bytes).error().cause, "below 1"));
  record.layout_known = false;
  BOOST_TEST(
      (TscClock{two_gigahertz}.rewrite(record, bytes).error().code == ErrorCode::unknown_event));
  BOOST_TEST(hex(bytes) == hex(original));
}

BOOST_AUTO_TEST_CASE(a_recording_gives_its_conversion_or_says_why_not) {
  const auto conversion = [](std::uint64_t flags, const auto& record) {
    const Buffer bytes = recording([&](Writer& writer) {
      writer.add_event({{.flags = flags}});
      writer.write(record);
    });
    return Reader::from_bytes(bytes).value().time_conv();
  };
  BOOST_TEST(conversion(0, two_gigahertz).value().time_zero == 1000);
  BOOST_TEST(conversion(0, IntelPtInfo{8, 1, 2, 3, 1}).value().time_zero == 3);
  BOOST_TEST(
      contains(conversion(0, IntelPtInfo{8, 1, 2, 3, 0}).error().cause, "no usable TIME_CONV"));
  BOOST_TEST(
      contains(conversion(attr_flag::use_clockid, two_gigahertz).error().cause, "another clock"));
}

BOOST_AUTO_TEST_CASE(a_live_page_is_read_only_while_it_is_not_being_written) {
  perf_event_mmap_page page{};
  page.time_shift = 1, page.time_mult = 2, page.time_zero = 3, page.time_cycles = 4,
  page.time_mask = 5;
  BOOST_TEST(contains(read_time_conv(page).error().cause, "offers no conversion"));
  page.cap_user_time_zero = page.cap_user_time_short = 1;
  const TimeConv read = read_time_conv(page).value();
  BOOST_TEST(hex(encoded(read)) == hex(encoded(TimeConv{1, 2, 3, 4, 5, true, true})));
  page.lock = 1;
  BOOST_TEST(contains(read_time_conv(page).error().cause, "never stopped changing"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace pevent::test

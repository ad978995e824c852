// Selecting a time or the last bytes reads little of a long trace, even if no record helps.
#include <sys/mman.h>

#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <memory>
#include <numeric>
#include <vector>

#include "literal_trace.hpp"
#include "sideband/recording_builder.hpp"

namespace ptsb::test {
namespace {

using Periods = std::vector<std::size_t>;

Periods periods_from(std::size_t first, std::size_t count) {
  Periods periods(count);
  std::iota(periods.begin(), periods.end(), first);
  return periods;
}

// One thread's trace, with no records. Period N is at time_of(N). It turns tracing on and off, and
// is padding after that.
class PaddedTrace {
 public:
  static constexpr std::size_t page = 4096, size = 32 << 20;

  static Time time_of(std::size_t period) { return Time{1'000'000 + 1000 * period}; }

  explicit PaddedTrace(std::size_t period_size = 16 << 10) : period_size_(period_size) {
    BOOST_REQUIRE(bytes_.get() != MAP_FAILED);
    ::madvise(bytes_.get(), size, MADV_NOHUGEPAGE);
    for (std::size_t period = 0; period < count(); ++period) set_time(period, time_of(period));
  }

  [[nodiscard]] std::size_t count() const { return size / period_size_; }

  void set_time(std::size_t period, Time time) {
    std::ranges::copy(hex(psb + tsc(raw(time)) + psb_end + "9901 310010 01"),
                      bytes_.get() + period * period_size_);
  }

  // The periods in which the selection has the enable.
  [[nodiscard]] Periods select(FlowOptions options, bool is_snapshot = false) const {
    RecordingBuilder builder;
    builder.add_thread(Pid{100}, Tid{100});
    builder.add_trace(builder.add_thread_buffer(Tid{100}),
                      {.bytes = {bytes_.get(), size}, .snapshot = is_snapshot, .borrowed = true});
    options.jobs = 1;
    Flow flow(builder.build().value(), options);
    Periods periods;
    while (const Item* item = flow.next()) {
      const auto* event = std::get_if<Event>(item);
      if (event != nullptr && event->kind == Event::Kind::enabled) {
        periods.push_back(event->place.offset / period_size_);
      }
    }
    return periods;
  }
  [[nodiscard]] Periods select(std::size_t first, std::size_t last) const {
    return select({.from = time_of(first), .to = time_of(last)});
  }

  // Of the 2,048 pieces. A piece's second page is in memory only if something has read it.
  [[nodiscard]] std::size_t pieces_read() const {
    std::vector<unsigned char> in_memory(size / page);
    BOOST_REQUIRE(::mincore(bytes_.get(), size, in_memory.data()) == 0);
    std::size_t read = 0;
    for (std::size_t at = 1; at < in_memory.size(); at += 4) read += in_memory[at] & 1U;
    return read;
  }

 private:
  struct Unmap {
    void operator()(std::uint8_t* bytes) const { ::munmap(bytes, size); }
  };

  std::size_t period_size_;
  std::unique_ptr<std::uint8_t, Unmap> bytes_{static_cast<std::uint8_t*>(
      ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))};
};

}  // namespace

BOOST_AUTO_TEST_SUITE(seeking)

BOOST_AUTO_TEST_CASE(a_time_is_found_without_reading_the_rest) {
  for (const bool is_snapshot : {false, true}) {
    const PaddedTrace trace;
    const FlowOptions options{.from = PaddedTrace::time_of(700), .to = PaddedTrace::time_of(704)};
    BOOST_TEST(trace.select(options, is_snapshot) == periods_from(700, 5));
    BOOST_TEST(trace.pieces_read() < 500U);
  }
}

BOOST_AUTO_TEST_CASE(a_time_is_found_where_most_pieces_have_no_psb) {
  const PaddedTrace trace(64 << 10);
  BOOST_TEST(trace.select(200, 202) == periods_from(200, 3));
  BOOST_TEST(trace.pieces_read() < 1000U);
}

BOOST_AUTO_TEST_CASE(the_last_bytes_are_found_without_reading_the_rest) {
  const PaddedTrace trace;
  BOOST_TEST(trace.select({.last_bytes = 3 * (16 << 10)}) == periods_from(trace.count() - 3, 3));
  BOOST_TEST(trace.pieces_read() < 500U);
}

BOOST_AUTO_TEST_CASE(no_damaged_timestamp_leads_the_search_astray) {
  PaddedTrace trace;
  // More periods in a row than lie between two of the first that are read.
  for (std::size_t damaged = 1000; damaged < 1066; ++damaged) {
    // A small error leaves the first times that are read in order.
    for (const std::size_t wrong :
         {std::size_t{0}, damaged - 20, damaged + 20, std::size_t{9999}}) {
      trace.set_time(damaged, PaddedTrace::time_of(wrong));
      const std::size_t wanted = wrong < damaged ? damaged - 10 : damaged + 10;
      BOOST_TEST(std::ranges::count(trace.select(wanted, wanted), wanted) == 1);
    }
    trace.set_time(damaged, PaddedTrace::time_of(damaged));
  }
}

BOOST_AUTO_TEST_CASE(a_clock_that_starts_again_gives_a_time_twice) {
  PaddedTrace trace;
  for (std::size_t period = 1200; period < trace.count(); ++period) {
    trace.set_time(period, PaddedTrace::time_of(period - 1200));
  }
  for (const std::size_t first : {5U, 500U}) {
    BOOST_TEST(trace.select(first, first) == (Periods{first, first + 1200}));
  }
  BOOST_TEST(trace.select(1195, 1195) == Periods{1195});
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

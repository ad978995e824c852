// A trace of many pieces: decoded by several jobs, or only in part.
#include <boost/test/unit_test.hpp>

#include "programs.hpp"

namespace ptsb::test {
namespace {

// 100 and 101 are threads of "a", which take turns on CPU 0. 200 is "b" and then "c", on CPU 1 and
// then on CPU 2. Targets far apart make much trace from few instructions.
synth::Output long_story() {
  constexpr std::uint64_t far = 0x7f00'0000'0000;
  const synth::Thread::Addresses targets{0x1000, far};
  Launched a("7400 ffe0", {.psb_period = 1024, .seed = 5});
  synth::Thread sibling = a.thread.maps(far, "/lib", hex("ffe0")).spawns(101).starts_at(0x1000);
  synth::Thread other = a.thread.forks(200).on(1).starts_at(0x1000).renames("b");
  for (int round = 0; round < 8; ++round) {
    a.thread.wanders(1500, targets);
    sibling.wanders(1000, targets);
    if (round == 3) other.on(2).renames("c");
    other.wanders(2000, targets);
    if (round == 5) other.loses(Loss::overflow).wanders(10, targets).recovers();
  }
  return a.story.finish();
}

std::string filtered(Flow& flow, const std::function<bool(const Place&)>& wanted) {
  std::string text;
  while (const Item* item = flow.next()) {
    if (const auto* batch = std::get_if<Batch>(item)) {
      for (const Run& run : batch->runs) {
        Batch one = *batch;
        one.runs = {&run, 1};
        one.place.time = run.time;
        if (wanted(one.place)) transcribe(one, text);
      }
    } else if (const auto* event = std::get_if<Event>(item)) {
      // A selection states the frequency where it starts, even if that is no news.
      if (event->kind != Event::Kind::frequency && wanted(event->place)) transcribe(*item, text);
    } else if (wanted(std::get<Gap>(*item).place)) {
      transcribe(*item, text);
    }
  }
  return text;
}

struct LongTrace {
  static const Recording& recording() {
    static const Saved saved(long_story());
    static const Recording opened = saved.open();
    return opened;
  }
  static const Decoded& whole() {
    static const Decoded decoded = decode(recording(), {.jobs = 1});
    return decoded;
  }

  // Checks that selecting gives the same as filtering. Gives the share of the trace that it read.
  static double check_selection(const FlowOptions& options,
                                const std::function<bool(const Place&)>& wanted) {
    Flow all(recording());
    Flow selected(recording(), options);
    const std::string expected = filtered(all, wanted);
    BOOST_TEST(expected.size() > 1000U);
    BOOST_TEST((filtered(selected, [](const Place&) { return true; }) == expected));
    const FlowProgress progress = selected.progress();
    BOOST_TEST(progress.done_bytes == progress.total_bytes);
    return static_cast<double>(progress.decoded_bytes) / static_cast<double>(progress.total_bytes);
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(long_trace, LongTrace)

BOOST_AUTO_TEST_CASE(any_number_of_jobs_gives_the_same_items_and_text) {
  BOOST_TEST(whole().progress.total_bytes > 6U * (16 << 10));
  BOOST_TEST(whole().gap_list() == "overflow:200");
  for (const unsigned jobs : {1U, 2U, 5U}) {
    BOOST_TEST((decode(recording(), {.jobs = jobs}).transcript == whole().transcript));
    std::string text;
    Flow(recording(), {.jobs = jobs})
        .render([] { return transcribe; }, [&](std::string_view part) { text += part; });
    BOOST_TEST((text == whole().transcript));
  }
}

BOOST_AUTO_TEST_CASE(a_flow_can_be_dropped_while_its_jobs_work) {
  Flow flow(recording(), {.jobs = 5});
  BOOST_TEST(flow.next() != nullptr);
  BOOST_TEST(flow.progress().done_bytes < flow.progress().total_bytes);
}

BOOST_AUTO_TEST_CASE(selecting_threads_or_cpus_filters_and_skips_work) {
  BOOST_TEST(check_selection({.pids = {Pid{100}}},
                             [](const Place& at) { return at.thread.pid == Pid{100}; }) < 0.7);
  BOOST_TEST(check_selection({.tids = {Tid{101}}},
                             [](const Place& at) { return at.thread.tid == Tid{101}; }) < 0.7);
  BOOST_TEST(check_selection({.cpus = {Cpu{2}}}, [](const Place& at) { return at.cpu == Cpu{2}; }) <
             0.4);
  BOOST_TEST(check_selection({.comms = {"b"}},
                             [](const Place& at) { return at.thread.comm == "b"; }) < 0.6);
}

BOOST_AUTO_TEST_CASE(selecting_a_time_filters_and_skips_work) {
  const std::vector<Time>& times = whole().times.at(Tid{100});
  for (const std::size_t first : {0U, 5000U, 10500U}) {
    const Time from = times.at(first);
    const Time to = times.at(first + 1400);
    BOOST_TEST(check_selection({.from = from, .to = to}, [&](const Place& at) {
                 return at.time >= from && at.time <= to;
               }) < 0.6);
  }
}

BOOST_AUTO_TEST_CASE(last_bytes_gives_the_end_of_each_thread) {
  const Decoded ends = decode(recording(), {.last_bytes = 1000});
  const Flow flow(recording(), {.last_bytes = 1000});
  BOOST_TEST(ends.progress.decoded_bytes < whole().progress.decoded_bytes);
  for (const Thread& thread : recording().threads()) {
    const Addresses all = whole().flow(raw(thread.tid));
    const Addresses end = ends.flow(raw(thread.tid));
    BOOST_TEST(end.size() > 200U);
    BOOST_REQUIRE(end.size() < all.size());
    BOOST_TEST(std::equal(end.rbegin(), end.rend(), all.rbegin()));
    BOOST_TEST(flow.skipped_start(thread));
  }
  BOOST_TEST((decode(recording(), {.last_bytes = 1 << 30}).flows == whole().flows));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

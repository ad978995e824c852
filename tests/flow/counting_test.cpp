#include <boost/test/unit_test.hpp>

#include "programs.hpp"
#include "support/random/stories.hpp"

namespace ptsb::test {
namespace {

// Each batch's thread, time, count and doubt, and each gap's cause.
Words tally_of(const Recording& recording, bool counts_only) {
  Words tally;
  for (Flow flow(recording, {.counts_only = counts_only}); const Item* item = flow.next();) {
    if (const auto* gap = std::get_if<Gap>(item)) tally.emplace_back(name(gap->cause));
    if (const auto* batch = std::get_if<Batch>(item)) {
      if (batch->runs.empty() != counts_only) BOOST_ERROR("runs come only where they are wanted");
      tally.push_back(std::to_string(raw(batch->place.thread.tid)) + ' ' +
                      std::to_string(raw(batch->place.time)) + ' ' +
                      std::to_string(batch->instructions) + ' ' + std::string(name(batch->doubt)));
    }
  }
  return tally;
}

}  // namespace

BOOST_AUTO_TEST_CASE(counting_gives_what_listing_does) {
  for (std::uint64_t seed = 1; seed <= 12; ++seed) {
    const Saved saved(random_story(seed, random_options(seed), {.rare_packets = false}));
    const Recording recording = saved.open();
    BOOST_TEST(tally_of(recording, true) == tally_of(recording, false));
  }
}

BOOST_AUTO_TEST_CASE(counting_long_segments_that_placement_has_walked_gives_the_true_counts) {
  // It calls a function that jumps through a register to itself, or to a system call and its
  // return.
  constexpr std::string_view jumper = "e802000000 ebf9  ffe0 0f05 c3";
  Launched a(jumper, {.timing = Timing::tsc});
  synth::Thread threads[] = {a.thread,
                             a.thread.forks(101).execs("b").maps(0x2000, "/b", hex(jumper))};
  for (std::size_t turn = 0; turn < 12; ++turn) {
    const std::uint64_t base = turn % 2 == 0 ? 0x1000 : 0x2000;
    synth::Thread::Addresses targets(20 + turn, base + 7);
    targets.push_back(base + 9);
    threads[turn % 2].runs("", targets).hands_cpu_to(threads[1 - turn % 2]);
  }
  for (synth::Thread& thread : threads) thread.exits();
  const synth::Output output = a.story.finish();
  const Saved saved(output);

  std::map<Tid, std::uint64_t> counts;
  for (Flow flow(saved.open(), {.counts_only = true}); const Item* item = flow.next();) {
    BOOST_TEST(!std::holds_alternative<Gap>(*item));
    if (const auto* batch = std::get_if<Batch>(item))
      counts[batch->place.thread.tid] += batch->instructions;
  }
  for (const auto& [tid, flow] : output.flows()) BOOST_TEST(counts[tid] == flow.size());
}

BOOST_AUTO_TEST_CASE(counting_gives_a_loss_the_time_that_listing_does) {
  const auto times_of_gaps = [](const Recording& recording, bool counts_only) {
    std::vector<std::uint64_t> times;
    for (Flow flow(recording, {.counts_only = counts_only}); const Item* item = flow.next();) {
      if (const auto* gap = std::get_if<Gap>(item)) times.push_back(raw(gap->place.time));
    }
    return times;
  };
  for (std::uint64_t seed = 1; seed <= 8; ++seed) {
    const Saved saved(random_story(seed, {.timing = Timing::cyc}, {.losses = true}));
    const Recording recording = saved.open();
    BOOST_TEST(times_of_gaps(recording, true) == times_of_gaps(recording, false));
  }
}

BOOST_AUTO_TEST_CASE(counting_keeps_all_that_fits_on_the_return_stack) {
  // Recurses while it is given N, and calls a leaf at each depth, on the way down and up.
  constexpr std::string_view recursion =
      "e802000000 0f05  e80d000000 740a e8f4ffffff e801000000 c3  c3";
  for (const std::size_t depth : {3U, 62U, 63U, 64U, 200U}) BOOST_TEST_CONTEXT(depth) {
      Launched a(recursion);
      a.thread.runs(std::string(depth, 'N') + 'T').exits();
      const synth::Output output = a.story.finish();
      const Saved saved(output);
      Flow flow(saved.open(), {.counts_only = true});
      while (flow.next() != nullptr) {
      }
      BOOST_TEST(flow.completeness().is_complete());
      BOOST_TEST(flow.completeness().instructions == output.flows().at(Tid{100}).size());
    }
}

BOOST_AUTO_TEST_CASE(a_few_bytes_of_trace_can_hold_millions_of_runs) {
  // Each round of the loop is 3,000 jumps, and one TNT bit.
  constexpr std::uint64_t jumps = 3000, rounds_run = 200;
  std::string loop;
  for (std::uint64_t jump = 0; jump < jumps; ++jump) loop += "eb00";
  Launched a(loop + "0f858ae8ffff 0f05", {.timing = Timing::tsc});
  a.thread.runs(turns(rounds_run - 1)).exits();
  const synth::Output output = a.story.finish();
  const Saved saved(output);

  std::vector<Address> ran;
  std::optional<Address> next;
  for (Flow flow(saved.open()); const Item* item = flow.next();) {
    const auto* batch = std::get_if<Batch>(item);
    if (batch == nullptr) continue;
    BOOST_TEST(batch->runs.size() < 100'000U);
    BOOST_TEST(batch->instructions == batch->runs.size());
    BOOST_TEST((!next || next == batch->runs.front().address));
    next = batch->next;
    for (const Run& run : batch->runs) ran.push_back(run.address);
  }
  BOOST_TEST(ran.size() == (jumps + 1) * rounds_run + 1);
  BOOST_TEST(
      std::ranges::equal(ran, output.flows().at(Tid{100}), {}, [](Address at) { return raw(at); }));
}

BOOST_AUTO_TEST_CASE(a_batch_that_render_splits_says_where_each_part_leads) {
  Launched a(spinner, {.psb_period = 1 << 16});
  a.thread.runs(turns(100'000)).exits();
  const Saved saved(a.story.finish());
  Flow::Format next_in_file = [](const Item& item, std::string& out) {
    const auto* batch = std::get_if<Batch>(&item);
    if (batch == nullptr || !batch->next) return;
    const bool is_right = batch->next_file == batch->runs.back().block->file &&
                          batch->next_offset == raw(*batch->next) % 0x1000;
    out += is_right ? '+' : '-';
  };
  std::string verdicts;
  Flow(saved.open()).render([&] { return next_in_file; }, [&](auto text) { verdicts += text; });
  BOOST_TEST(verdicts.size() > 5U);
  BOOST_TEST(verdicts == std::string(verdicts.size(), '+'));
}

BOOST_AUTO_TEST_CASE(counting_takes_back_flow_that_the_trace_contradicts) {
  synth::Story story;
  const synth::Code loop = synth::hex("90 75fd 0f05");
  story.launches(100, "sh").maps(0x1000, "/bin/sh", loop).runs("TTTTTTN").exits();
  const Saved saved(story.finish());
  saved.folder().write("sysroot/bin/sh", "\x90\x75\xfd\xeb\xfe");  // spins where it should leave
  const Words tally = tally_of(saved.open(), true);
  BOOST_TEST(tally == Words{"endless_loop"});
}

}  // namespace ptsb::test

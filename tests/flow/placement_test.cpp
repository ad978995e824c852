// Whose trace it is, and of which code, when time says little.
#include <boost/test/unit_test.hpp>

#include "programs.hpp"

namespace ptsb::test {
namespace {

const std::vector<synth::Options> poor_timing{
    {.timing = Timing::tsc},
    {.mode = synth::Mode::per_thread},
    {.mode = synth::Mode::cpu_wide, .timing = Timing::tsc},
    {.mode = synth::Mode::per_thread, .timing = Timing::none, .return_compression = false}};

const synth::Options no_switches_or_time{.switches = pevent::SwitchSource::none,
                                         .timing = Timing::none};

}  // namespace

BOOST_AUTO_TEST_SUITE(placement)

BOOST_AUTO_TEST_CASE(only_one_version_of_replaced_code_fits_each_call) {
  for (const synth::Options& options : poor_timing) {
    Launched a(plugin_host, options);
    a.thread.maps(0x5000, "/one", hex("7400 c3")).runs("N", {0x5000});
    a.thread.maps(0x5000, "/two", hex("90 7400 7400 c3")).runs("NN", {0x5000}).runs("TN", {0x5000});
    a.thread.maps(0x5000, "/one").runs("N", {0x5000}).exits();
    decode_exactly(a.story.finish());
  }
}

BOOST_AUTO_TEST_CASE(versions_that_both_fit_are_uncertain) {
  for (const synth::Options& options : poor_timing) {
    Launched a(plugin_host, options);
    a.thread.maps(0x5000, "/one", hex("7400 c3")).runs("N", {0x5000}).runs("N", {0x5000});
    a.thread.maps(0x5000, "/two", hex("90 7400 c3")).runs("N", {0x5000}).runs("N", {0x5000});
    const synth::Output output = a.story.finish();
    Decoded decoded = decode(output);
    BOOST_TEST(decoded.gaps.empty());
    BOOST_TEST(std::count(decoded.doubts.begin(), decoded.doubts.end(), Doubt::code) >= 2);
    BOOST_TEST(is_subsequence(decoded.certain[Tid{100}], output.flow(100)));
  }
}

BOOST_AUTO_TEST_CASE(code_can_change_among_many_system_calls_of_one_slice) {
  Launched a(plugin_host, {.psb_period = 1 << 16});
  const auto call_often = [&] {
    for (int call = 0; call < 10; ++call) a.thread.runs("N", {0x5000});
  };
  a.thread.maps(0x5000, "/one", hex("7400 c3"));
  call_often();
  a.thread.maps(0x5000, "/two", hex("90 7400 c3"));
  call_often();
  decode_exactly(a.story.finish());
}

BOOST_AUTO_TEST_CASE(good_timing_tells_the_same_versions_apart) {
  Launched a(plugin_host);
  a.thread.maps(0x5000, "/one", hex("7400 c3")).runs("N", {0x5000}).runs("N", {0x5000});
  a.thread.maps(0x5000, "/two", hex("90 7400 c3")).runs("N", {0x5000}).runs("N", {0x5000});
  decode_exactly(a.story.finish());
}

BOOST_AUTO_TEST_CASE(a_thread_runs_code_that_another_replaces) {
  for (const synth::Options& options : poor_timing) {
    Launched a(plugin_host, options);
    synth::Thread user =
        a.thread.maps(0x5000, "/one", hex("7400 c3")).runs("N", {0x5000}).spawns(101);
    user.on(1).runs("N", {0x5000});
    a.thread.maps(0x5000, "/two", hex("90 7400 7400 c3"));
    user.runs("NN", {0x5000});
    a.thread.maps(0x5000, "/one");
    user.runs("N", {0x5000}).exits();
    decode_exactly(a.story.finish());
  }
}

BOOST_AUTO_TEST_CASE(remappings_elsewhere_raise_no_doubt) {
  for (const synth::Options& options : poor_timing) {
    Launched a(rounds, options);
    for (int round = 0; round < 300; ++round) {
      a.thread.runs("T").maps(0x5000, round % 2 == 0 ? "/one" : "/two",
                              hex(round % 2 == 0 ? rounds : look_alike));
    }
    decode_exactly(a.story.finish());
  }
}

// No timestamp comes between its start and the switch that hands it the CPU.
BOOST_AUTO_TEST_CASE(a_timestamp_in_the_middle_of_a_segment_rules_out_the_thread_before) {
  Launched a(spinner, {.mtc_period = 9});
  synth::Thread other = a.thread.runs("N").spawns(101);
  a.thread.sleeps().runs("N").hands_cpu_to(other);
  other.runs(turns(50'000));
  BOOST_TEST(decode(a.story.finish()).certain[Tid{101}].size() > 100'000U);
}

BOOST_AUTO_TEST_CASE(without_return_compression_a_version_that_needs_it_does_not_fit) {
  Launched a("ffd0 ffe0 0f05 ebf8", {.timing = Timing::tsc, .return_compression = false});
  a.thread.maps(0x5000, "/one", hex("7400 ffe0")).runs("T", {0x5000, 0x1004});
  a.thread.runs("T", {0x5000, 0x1004}).maps(0x5000, "/two", hex("c3"));
  a.thread.runs("", {0x5000, 0x1004}).exits();
  decode_exactly(a.story.finish());
}

BOOST_AUTO_TEST_CASE(code_that_is_replaced_between_two_branch_packets_is_uncertain) {
  // Direct jumps lead to either version and back to 1006.
  Launched a("90 e9fa3f0000 90 ffe0 0f05", {.timing = Timing::tsc});
  synth::Thread user = a.thread.maps(0x5000, "/one", hex("90 90 e9ffbfffff")).spawns(101);
  user.on(1).starts_at(0x1000).runs_to(0x1007);
  a.thread.maps(0x5000, "/two", hex("6690 e9ffbfffff"));
  user.runs("", {0x1009}).exits();
  const std::string listing = decode(a.story.finish()).listing(101);
  BOOST_TEST(listing.starts_with("[code 1000 1001 5000 "), listing);
  BOOST_TEST(listing.ends_with(" 1006 ] 1007 1009"), listing);
}

BOOST_AUTO_TEST_CASE(a_program_that_fits_only_since_a_record_was_lost_is_uncertain) {
  Launched a("ffe0 0f05", {.mode = synth::Mode::per_thread});
  a.thread.loses(Loss::records).maps(0x5000, "/lost", hex("90 0f05")).recovers();
  a.thread.starts_at(0x5000).runs();
  a.thread.execs("b").maps(0x5000, "/b", hex("0f05")).runs().exits();
  const synth::Output output = a.story.finish();
  BOOST_TEST(decode(output).certain[Tid{100}].empty());
}

BOOST_AUTO_TEST_CASE(a_thread_that_takes_its_leaders_tid_comes_after_the_leader) {
  Launched a(rounds, {.mode = synth::Mode::per_thread, .timing = Timing::tsc});
  synth::Thread heir = a.thread.runs("T").spawns(101).on(1).runs("T");
  a.thread.sleeps().runs("N");
  heir.execs("b").maps(0x8000, "/b", hex("90 0f05")).runs().exits();
  decode_exactly(a.story.finish());
}

BOOST_AUTO_TEST_CASE(a_new_program_at_the_old_addresses_starts_after_the_exec) {
  for (const synth::Options& options : poor_timing) {
    Launched a(rounds, options);
    a.thread.runs("N").runs("N").execs("b").maps(0x1000, "/b",
                                                 hex("7400 7400 0f05 ebf8 9090 ffe0"));
    a.thread.runs("NN").runs("TN").exits();
    decode_exactly(a.story.finish());
  }
}

BOOST_AUTO_TEST_CASE(a_new_program_that_could_be_a_signal_handler_of_the_old_is_uncertain) {
  Launched a(rounds, {.mode = synth::Mode::per_thread});
  a.thread.runs("N").sleeps().runs("N").execs("b").maps(0x1000, "/b", hex(look_alike)).runs("N");
  BOOST_TEST(decode(a.story.finish()).listing(100).ends_with("[code 1000 1001 1003 ]"));
}

BOOST_AUTO_TEST_CASE(threads_that_run_alike_are_told_apart_by_any_kind_of_switch_record) {
  using enum pevent::SwitchSource;
  for (const auto& [mode, switches] : {std::pair{synth::Mode::per_cpu, per_task},
                                       {synth::Mode::per_cpu, tracepoint},
                                       {synth::Mode::cpu_wide, cpu_wide},
                                       {synth::Mode::cpu_wide, tracepoint}}) {
    Launched a(rounds, {.mode = mode, .switches = switches});
    synth::Thread child = a.thread.runs("T").forks(101).execs("b");
    child.maps(0x1000, "/b", hex(look_alike)).runs("T");
    a.thread.runs("N");
    child.runs("N").on(1).runs("T");
    a.thread.on(1).runs("T").exits();
    child.on(0).runs("N").exits();
    decode_exactly(a.story.finish());
  }
}

// The trace runs on from one to the other, and both go on after the same system call.
BOOST_AUTO_TEST_CASE(without_switch_records_parent_and_child_are_uncertain_until_they_differ) {
  for (const std::uint64_t snapshot_size : {0U, 4096U}) {
    Launched a(rounds, {.switches = pevent::SwitchSource::none, .snapshot_size = snapshot_size});
    synth::Thread child = a.thread.runs("T").forks(101);
    child.runs("N").execs("b").maps(0x8000, "/b", hex(look_alike)).runs("T").exits();
    Decoded decoded = decode(a.story.finish());
    BOOST_TEST(decoded.certain[Tid{100}] == (Addresses{0x1000, 0x1003}));
    BOOST_TEST(decoded.certain[Tid{101}] == (Addresses{0x8000, 0x8001, 0x8003}));
    BOOST_TEST((decoded.doubts == std::vector{Doubt::thread}));
  }
}

BOOST_AUTO_TEST_CASE(aux_records_alone_keep_a_thread_in_order_across_cpus) {
  Launched a(three_calls, no_switches_or_time);
  for (std::uint32_t round = 0; round < 6; ++round) {
    a.thread.on(round % 2).runs("", {0x1002 + round % 3 * 5}).sleeps();
  }
  decode_exactly(a.story.finish());
}

BOOST_AUTO_TEST_CASE(trace_that_is_older_than_any_switch_record_goes_to_no_thread) {
  Story story({.mode = synth::Mode::cpu_wide});
  synth::Thread early = story.finds(100, "a", {{0x1000, "/a", hex(rounds)}});
  synth::Thread late = story.finds(200, "b", {{0x1000, "/b", hex(look_alike)}});
  early.runs("T");
  const Time wrapped = story.now();
  late.runs("T").exits();
  const synth::Output output = story.finish();

  RawRecording raw = raw_recording(output);
  const pt_config config = output.trace_config(0);
  raw.config = &config;
  Bytes& records = raw.buffers[0].records;
  for (;;) {
    const pevent::Record record = pevent::frame(records, 0, {output.sample_type}).value();
    if (pevent::sample_id(record).value().time > wrapped) break;
    records = records.subspan(record.size());
  }
  const Decoded decoded = decode(Saved(output).open(raw));
  BOOST_TEST(decoded.gap_list() == "no_thread:-1");
  BOOST_TEST(decoded.listing(100) == "");
  BOOST_TEST(decoded.listing(200) == "1000 1001 1003");
}

// The threads run alike, so each piece is placed again with the trace around it. After the missing
// library, flow resumes at a TIP inside a segment.
BOOST_AUTO_TEST_CASE(offsets_stay_right_in_a_piece_that_is_placed_with_its_neighbours) {
  Launched a("ffd0 ffe0 0f05 ebf8", {.timing = Timing::none, .psb_period = 1024});
  a.thread.maps({.address = 0x5000, .name = "/lib", .code = hex("c3"), .saved = false});
  const synth::Thread::Addresses targets{0x5000, 0x1004};
  synth::Thread other = a.thread.runs("", targets).spawns(101);
  for (int round = 0; round < 20; ++round) {
    for (int call = 0; call < 100; ++call) a.thread.runs("", targets);
    for (int call = 0; call < 100; ++call) other.runs("", targets);
  }
  const Saved saved(a.story.finish());
  Flow flow(saved.open());
  std::vector<std::uint64_t> offsets;
  while (const Item* item = flow.next()) {
    if (const auto* batch = std::get_if<Batch>(item)) offsets.push_back(batch->place.offset);
  }
  BOOST_TEST_REQUIRE(flow.progress().total_bytes > 32U << 10);
  BOOST_TEST(std::ranges::is_sorted(offsets));
  BOOST_TEST(offsets.back() < flow.progress().total_bytes);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

// What the library publishes for clients such as the command.
#include <boost/test/unit_test.hpp>
#include <filesystem>

#include "sideband/pack.hpp"
#include "sideband/raw_trace.hpp"
#include "sideband/synth.hpp"
#include "support/scratch.hpp"

namespace ptsb::test {
namespace {

struct Client : Scratch {
  // Process 1 runs /one, which has a build id. Then process 2 runs /two, which has none, on
  // another CPU. /idle is mapped and never runs.
  void record_two_programs() const {
    const synth::Code system_call = synth::hex("90 0f05");
    synth::Story story;
    synth::Thread one = story.launches(1, "one");
    one.maps({.address = 0x1000, .name = "/one", .code = system_call, .build_id = {0xaa, 0xbb}});
    one.maps(0x9000, "/idle", system_call);
    synth::Thread two = one.forks(2).on(1).execs("two").maps(0x1000, "/two", system_call);
    one.at(2'000'000'000).runs().exits();
    two.at(3'000'000'000).runs().exits();
    story.finish().save(path());
  }

  // One thread spins, and if there is a `loss`, suffers it half way.
  synth::Output record_spinning(const synth::Options& options,
                                std::optional<synth::Loss> loss = {}) const {
    synth::Story story(options);
    synth::Thread spin = story.launches(1, "spin").maps(0x1000, "/spin", synth::hex("75fe 0f05"));
    spin.runs(std::string(10'000, 'T'));
    if (loss) spin.loses(*loss).runs("TT").recovers();
    spin.runs("TN").exits();
    synth::Output output = story.finish();
    output.save(path());
    return output;
  }

  [[nodiscard]] Recording open() const { return Recording::open(path()).value(); }

  static Flow decoded(const Recording& recording, const FlowOptions& options = {}) {
    Flow flow(recording, options);
    while (flow.next() != nullptr) continue;
    return flow;
  }

  static std::string names_in(const CodeNeeded& code) {
    std::string names;
    for (const CodeSource& source : code.found) names += source.file->name;
    return names;
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(client, Client)

BOOST_AUTO_TEST_CASE(a_missing_file_makes_incomplete_only_the_flow_that_needs_it) {
  record_two_programs();
  std::filesystem::remove(path() / "sysroot/one");
  const Recording recording = open();
  const Completeness all = decoded(recording).completeness();
  BOOST_TEST(!all.is_complete());
  BOOST_TEST(all.instructions == 2U);
  BOOST_TEST(all.losses() == 1U);
  BOOST_TEST(all.gaps.at({GapCause::file_missing, "/one"}).by_tid.at(Tid{1}) == 1U);
  BOOST_TEST(decoded(recording, {.pids = {Pid{2}}}).completeness().is_complete());
}

BOOST_AUTO_TEST_CASE(the_edges_of_a_snapshot_are_gaps_but_no_loss) {
  record_spinning({.snapshot_size = 1024, .psb_period = 256});
  const Completeness result = decoded(open()).completeness();
  BOOST_TEST(result.gaps.contains({GapCause::snapshot_edge, ""}));
  BOOST_TEST(result.is_complete());
}

BOOST_AUTO_TEST_CASE(doubt_alone_or_damage_alone_makes_a_result_incomplete) {
  record_two_programs();
  Completeness doubted(open());
  doubted.add(Batch{.instructions = 5});
  BOOST_TEST(doubted.is_complete());
  doubted.add(Batch{.instructions = 3, .doubt = Doubt::code});
  BOOST_TEST(!doubted.is_complete());
  BOOST_TEST(doubted.uncertain() == 3U);

  std::filesystem::resize_file(path() / "perf.data", file_size(path() / "perf.data") - 8);
  BOOST_TEST(!Completeness(open()).is_complete());
}

BOOST_AUTO_TEST_CASE(a_flow_that_failed_does_not_call_itself_complete) {
  record_two_programs();
  Flow flow(open());
  const auto failing = [](const Item&) { throw std::range_error("the disk is full"); };
  BOOST_CHECK_THROW(flow.render([] { return [](const Item&, std::string&) {}; },
                                [](std::string_view) {}, failing),
                    std::range_error);
  BOOST_CHECK_THROW(static_cast<void>(flow.completeness()), std::range_error);
}

BOOST_AUTO_TEST_CASE(a_flow_names_its_own_code_whatever_was_looked_up_before) {
  record_two_programs();
  const Recording recording = open();
  std::string mapped;
  for (const MappedCode& code : find_mapped_code(recording)) mapped += code.name;
  BOOST_TEST(mapped == "/idle/one/two");

  const CodeNeeded all = decoded(recording, {.counts_only = true}).code_needed();
  BOOST_TEST_REQUIRE(names_in(all) == "/one/two");
  BOOST_TEST((all.found[0].proof == Proof::build_id && all.found[1].proof == Proof::unverified));
  BOOST_TEST(all.found[0].path == canonical(path() / "sysroot/one").string());
  BOOST_TEST(names_in(decoded(recording, {.cpus = {Cpu{1}}}).code_needed()) == "/two");
}

BOOST_AUTO_TEST_CASE(missing_code_has_the_build_id_to_fetch) {
  record_two_programs();
  std::filesystem::remove(path() / "sysroot/one");
  const CodeNeeded code = decoded(open()).code_needed();
  BOOST_TEST_REQUIRE(code.missing.size() == 1U);
  BOOST_TEST(code.missing[0].file == "/one");
  BOOST_TEST(code.missing[0].build_id == "aabb");
}

BOOST_AUTO_TEST_CASE(a_file_that_ends_too_early_is_still_packed) {
  synth::Story story;
  synth::Thread app = story.launches(1, "app").maps(0x1000, "/app", synth::hex("9090 0f05"));
  app.starts_at(0x1002).runs().exits();
  story.finish().save(path());
  std::filesystem::resize_file(path() / "sysroot/app", 2);

  BOOST_TEST(ptsb::pack(open(), {.folder = *this / "pack"}).files == 1U);
  const Recording packed = Recording::open(*this / "pack").value();
  BOOST_TEST(decoded(packed).completeness().gaps.contains({GapCause::no_code_in_file, "/app"}));
}

BOOST_AUTO_TEST_CASE(inputs_are_known_without_having_been_read) {
  record_two_programs();
  const Recording recording = open();
  for (const char* input : {"tmp/perf-2.map", "proc/kallsyms", "proc/modules"}) {
    BOOST_TEST(is_input(recording, {}, write(std::string("sysroot/") + input, "text\n")), input);
  }
  BOOST_TEST(!is_input(recording, {}, write("sysroot/tmp/perf-3.map", "text\n")));

  const std::string emptied = write("sysroot/one", "");
  const CodeNeeded code = decoded(recording).code_needed();
  BOOST_TEST(is_input(recording, code, emptied));
  BOOST_TEST(is_input(recording, code, *this / "sysroot/two"));
  BOOST_TEST(!is_input(recording, code, *this / "expected.txt"));
}

BOOST_AUTO_TEST_CASE(a_full_buffer_splits_the_raw_trace_in_two) {
  const synth::Output output = record_spinning({.cpus = 1}, synth::Loss::truncated);
  const Recording recording = open();
  const std::vector<TraceRange> ranges = unbroken_ranges(recording, 0);
  BOOST_TEST_REQUIRE(ranges.size() == 2U);
  BOOST_TEST((ranges[0].after == GapCause::trace_truncated));
  BOOST_TEST(ranges[0].end == ranges[1].begin);
  const std::vector<std::uint8_t> bytes = trace_bytes(recording, 0);
  BOOST_TEST(ranges[1].end == bytes.size());
  BOOST_TEST(pevent::as_text(bytes).starts_with(pevent::as_text(output.buffers[0].trace)));
  BOOST_CHECK_THROW(trace_bytes(recording, 1), std::out_of_range);
}

BOOST_AUTO_TEST_CASE(timing_packets_come_with_perf_time) {
  record_two_programs();
  Time latest{};
  std::vector<Time> enables;
  for_each_packet(open(), 1, [&](const TracePacket& next) {
    latest = next.time.value_or(latest);
    if (next.kind == RawPacket::Kind::tip_pge) enables.push_back(latest);
  });
  BOOST_TEST_REQUIRE(enables.size() == 1U);
  BOOST_TEST(raw(enables[0]) >= 2'999'990'000U);
  BOOST_TEST(raw(enables[0]) <= 3'000'010'000U);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test

// Recordings that end too early, or in which one record contradicts the others.
#include <boost/test/unit_test.hpp>

#include "pevent/reader.hpp"
#include "programs.hpp"

namespace ptsb::test {
namespace {

using pevent::RecordType;

void cut_after(synth::Output& output, const pevent::Record& record) {
  output.perf_data.resize(record.offset + record.size());
}

}  // namespace

BOOST_AUTO_TEST_SUITE(cuts)

BOOST_AUTO_TEST_CASE(a_cut_file_is_decoded_as_far_as_it_goes) {
  Launched a(rounds);
  for (int round = 0; round < 8; ++round) {
    a.thread.runs(round % 2 == 0 ? "T" : "N").sleeps();
    a.story.reads_buffers();
  }
  synth::Output output = a.story.finish();
  output.perf_data.resize(records_of(output, RecordType::auxtrace).back().offset + 20);

  const Saved saved(output);
  const Recording recording = saved.open();
  const Decoded decoded = decode(recording);
  Addresses seven_rounds = output.flow(100);
  seven_rounds.resize(seven_rounds.size() - 4);
  BOOST_TEST(!recording.damage().empty());
  BOOST_TEST(decoded.flow(100) == seven_rounds);
  BOOST_TEST(decoded.listing(100).ends_with("#trace_cut"), decoded.listing(100));
}

BOOST_AUTO_TEST_CASE(a_file_that_is_cut_after_its_records_has_all_of_its_flow) {
  Launched a(rounds);
  a.thread.runs("T").on(1).runs("N").exits();
  synth::Output output = a.story.finish();
  cut_after(output, records_of(output, RecordType::finished_round).back());
  BOOST_TEST(!Saved(output).open().damage().empty());
  decode_exactly(output);
}

BOOST_AUTO_TEST_CASE(without_the_format_of_its_switches_only_a_lone_thread_is_certain) {
  Launched a(rounds, {.mode = synth::Mode::cpu_wide, .switches = pevent::SwitchSource::tracepoint});
  synth::Thread child = a.thread.runs("T").forks(101);
  child.runs("N").exits();
  synth::Output output = a.story.finish();
  cut_after(output, records_of(output, RecordType::finished_round).back());
  const Decoded decoded = decode(output);
  BOOST_TEST(decoded.listing(100) == "1000 1003 [thread 1005 1000 1002 1003 ]");
}

BOOST_AUTO_TEST_CASE(a_pipe_that_ends_between_two_records_of_a_round_is_cut) {
  Launched a(rounds, {.pipe = true});
  a.thread.runs("T").sleeps();
  a.story.reads_buffers();
  a.thread.runs("T").on(1).runs("N").on(0).runs("T").exits();
  synth::Output output = a.story.finish();
  BOOST_TEST(Saved(output).open().damage().empty());

  // CPU 0 is whole, and nothing says that the thread was on CPU 1 in between.
  cut_after(output, records_of(output, RecordType::auxtrace).at(1));
  const Saved saved(output);
  const Recording recording = saved.open();
  BOOST_TEST_REQUIRE(recording.damage().size() == 1U);
  BOOST_TEST((recording.damage()[0].code == pevent::ErrorCode::truncated));
  Decoded decoded = decode(recording);
  BOOST_TEST(decoded.flow(100).size() == 8U);
  BOOST_TEST(decoded.certain[Tid{100}].size() <= 2U);
}

BOOST_AUTO_TEST_CASE(a_pipe_that_ends_before_its_first_trace_is_cut) {
  Launched a(rounds, {.pipe = true});
  a.thread.runs("T").exits();
  synth::Output output = a.story.finish();
  cut_after(output, records_of(output, RecordType::aux).at(0));
  BOOST_TEST(Saved(output).open().damage().size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_pipe_that_ends_at_any_record_before_its_command_has_exited_is_cut) {
  Launched a(rounds, {.pipe = true});
  a.thread.runs("T").on(1).runs("N").sleeps();
  a.story.reads_buffers();
  a.thread.runs("T").exits();
  const synth::Output whole = a.story.finish();
  BOOST_TEST(Saved(whole).open().damage().empty());
  const std::uint64_t first = records_of(whole, RecordType::auxtrace_info).at(0).offset;
  const auto reader = pevent::Reader::from_bytes(whole.perf_data).value();
  for (const pevent::Record& record : reader.records()) {
    if (record.offset <= first) continue;
    synth::Output cut = whole;
    cut.perf_data.resize(record.offset);
    BOOST_TEST(Saved(cut).open().damage().size() == 1U, "at " << record.offset);
  }
}

BOOST_AUTO_TEST_CASE(a_pipe_that_is_ended_in_order_before_its_command_is_whole) {
  for (const bool sleeps : {true, false}) {
    Launched a(rounds, {.pipe = true});
    a.thread.runs("T");
    if (sleeps) a.thread.sleeps();
    synth::Output output = a.story.finish();
    // A running thread shows it by itself, with no empty round.
    if (!sleeps)
      output.perf_data.resize(records_of(output, RecordType::finished_round).back().offset);
    BOOST_TEST(Saved(output).open().damage().empty());
  }
}

BOOST_AUTO_TEST_CASE(an_aux_record_with_an_impossible_offset_is_ignored_by_placement) {
  Launched a(rounds, {.timing = Timing::tsc});
  synth::Thread child = a.thread.runs("T").forks(101).execs("b");
  child.maps(0x1000, "/b", hex(look_alike));
  for (int round = 0; round < 3; ++round) {
    child.runs("T").sleeps();
    a.thread.runs("N").sleeps();
  }
  synth::Output output = a.story.finish();
  constexpr std::size_t third_byte_of_offset = 10;
  output.perf_data.at(records_of(output, RecordType::aux).at(1).offset + third_byte_of_offset) = 1;
  Decoded decoded = decode(output);
  for (const std::uint32_t tid : {100U, 101U}) {
    BOOST_TEST(is_subsequence(decoded.certain[Tid{tid}], output.flow(tid)));
  }
  // The records after it still count.
  BOOST_TEST(decoded.listing(101).ends_with(" 1005 1000 1001 1003"), decoded.listing(101));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

// Buffers that are overwritten: snapshots, and trace in samples.
#include <boost/test/unit_test.hpp>

#include "programs.hpp"

namespace ptsb::test {

BOOST_AUTO_TEST_SUITE(snapshots)

const synth::Options small_ring{.snapshot_size = 512, .psb_period = 128};

BOOST_AUTO_TEST_CASE(a_buffer_that_wrapped_starts_at_its_first_psb) {
  Launched a(spinner, small_ring);
  a.thread.runs(turns(9000)).exits();
  const Decoded decoded = decode_exactly(a.story.finish());
  BOOST_TEST(decoded.listing(100).starts_with("#snapshot_edge 100"));
  BOOST_TEST(decoded.flow(100).size() < 9000U);
}

BOOST_AUTO_TEST_CASE(overlapping_snapshots_give_each_instruction_once) {
  for (const auto mode : {synth::Mode::per_cpu, synth::Mode::per_thread, synth::Mode::cpu_wide}) {
    synth::Options options = small_ring;
    options.mode = mode;
    Launched a(spinner, options);
    for (int round = 0; round < 12; ++round) {
      a.thread.runs(turns(500));
      a.story.snapshot();
    }
    const Decoded decoded = decode_exactly(a.story.finish());
    BOOST_TEST(decoded.flow(100).size() == 12U * (2 * 501 + 2) - 1);
    BOOST_TEST(decoded.gaps.size() == 2U);  // at both ends
  }
}

BOOST_AUTO_TEST_CASE(a_snapshot_that_is_cut_or_changed_repeats_nothing_of_the_one_before) {
  for (const bool cut : {true, false}) {
    Launched a(spinner, small_ring);
    a.thread.runs(turns(5000));
    a.story.snapshot();
    a.thread.runs(turns(200)).exits();
    synth::Output output = a.story.finish();
    const Bytes second = records_of(output, pevent::RecordType::auxtrace).at(1).payload;
    const auto start = static_cast<std::size_t>(second.data() - output.perf_data.data());
    if (cut) {
      output.perf_data.resize(start + 300);
    } else {
      output.perf_data.at(start) ^= 0x10;
    }
    const Decoded decoded = decode(output);
    BOOST_TEST(decoded.flow(100).size() <= output.flow(100).size());
    BOOST_TEST(
        std::is_sorted(decoded.times.at(Tid{100}).begin(), decoded.times.at(Tid{100}).end()));
    BOOST_TEST(decoded.gap_list().find(cut ? "trace_cut" : "trace_damaged") != std::string::npos);
  }
}

BOOST_AUTO_TEST_CASE(a_cut_snapshot_with_no_timestamps_repeats_nothing_either) {
  synth::Options options = small_ring;
  options.timing = Timing::none;
  Launched a("7401 90 7401 90 ebf8", options);
  a.thread.wanders(20'000);
  a.story.snapshot();
  a.thread.wanders(400).exits();
  synth::Output output = a.story.finish();
  const auto snapshots = records_of(output, pevent::RecordType::auxtrace);
  const auto flow_up_to = [&](const std::uint8_t* end) {
    synth::Output cut = output;
    cut.perf_data.resize(static_cast<std::size_t>(end - output.perf_data.data()));
    return decode(cut).flow(100);
  };
  const Bytes first = snapshots.at(0).payload, second = snapshots.at(1).payload;
  const Addresses of_first = flow_up_to(first.data() + first.size());
  BOOST_TEST(!of_first.empty());
  BOOST_TEST((flow_up_to(second.data() + second.size() / 2) == of_first));
}

BOOST_AUTO_TEST_CASE(snapshots_far_apart_have_an_edge_between_them) {
  Launched a(spinner, small_ring);
  a.thread.runs(turns(5000));
  a.story.snapshot();
  a.thread.runs(turns(5000)).exits();
  const Decoded decoded = decode_exactly(a.story.finish());
  BOOST_TEST(decoded.listing(100).find("1003 #snapshot_edge 100") != std::string::npos);
}

BOOST_AUTO_TEST_CASE(a_thread_that_was_overwritten_in_between_shows_the_edge) {
  Launched a(spinner, small_ring);
  synth::Thread busy = a.thread.runs("N").forks(101);
  a.thread.on(1).runs("N").on(0).runs("TN");
  busy.on(0).runs(turns(9000)).exits();
  a.thread.on(1).runs("N").exits();
  BOOST_TEST(decode_exactly(a.story.finish())
                 .listing(100)
                 .find("1005 1000 1001 1003 #snapshot_edge 1005 1000 1001 1003") !=
             std::string::npos);
}

BOOST_AUTO_TEST_CASE(samples_carry_trace) {
  for (const std::size_t between : {200U, 5000U}) {
    Launched a(spinner, {.sample_size = 512, .psb_period = 128});
    synth::Thread other = a.thread.runs("N").forks(101);
    for (int round = 0; round < 3; ++round) {
      a.thread.runs(turns(between)).sampled();
      other.on(1).runs(turns(between)).sampled();
    }
    const Decoded decoded = decode_exactly(a.story.finish());
    BOOST_TEST(decoded.flow(100).size() > 1000U);
    BOOST_TEST(decoded.flow(101).size() > 1000U);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

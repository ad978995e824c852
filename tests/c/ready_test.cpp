// Recordings, their buffers and their ready sessions.
#include "followed.hpp"
#include "support/random/stories.hpp"

namespace ptsb::test {

BOOST_FIXTURE_TEST_SUITE(ready_sessions, Scratch)

BOOST_AUTO_TEST_CASE(a_buffer_comes_with_its_trace_and_config) {
  const synth::Output output = shell_story();
  const Opened recording = open_saved(output, *this);
  BOOST_REQUIRE_EQUAL(ptsb_recording_buffer_count(recording.get()), 2);
  BOOST_TEST(!ptsb_recording_damage(recording.get(), 0));
  ptsb_buffer buffer{sizeof buffer};
  BOOST_TEST(ptsb_recording_buffer(recording.get(), 1, &buffer) == 0);
  BOOST_TEST((buffer.cpu == 1 && buffer.tid == PTSB_NO_ID));
  BOOST_TEST(ptsb_recording_buffer(recording.get(), 2, &buffer) == -pte_invalid);

  pt_config config;
  pt_config_init(&config);
  BOOST_TEST(ptsb_recording_config(recording.get(), 1, &config) == 0);
  // Nothing tells the padding of the last chunk from PAD packets.
  synth::Code trace = output.buffers[1].trace;
  trace.resize((trace.size() + 7) / 8 * 8);
  BOOST_TEST(synth::Code(config.begin, config.end) == trace);
  BOOST_TEST(buffer.trace_size == trace.size());
  BOOST_TEST(config.cpu.model == output.options.cpu.model);
  BOOST_TEST(config.mtc_freq == output.options.mtc_period);
  BOOST_TEST(config.nom_freq == output.options.cpu.nominal_ratio);
  BOOST_TEST(config.cpuid_0x15_ebx / config.cpuid_0x15_eax ==
             output.options.cpu.tsc_per_crystal_tick);
}

BOOST_AUTO_TEST_CASE(a_failure_names_the_file_and_a_cut_is_listed) {
  ptsb_recording* recording = nullptr;
  const std::string name = write("notes", "this is some other kind of file");
  BOOST_TEST(ptsb_recording_open(&recording, name.c_str(), nullptr) == -pte_bad_file);
  BOOST_TEST(std::string(ptsb_last_error()).starts_with(name + ": "));
  BOOST_TEST(ptsb_recording_open(&recording, nullptr, nullptr) == -pte_invalid);
  BOOST_TEST(!recording);

  const std::string whole = shell_story().save(path());
  std::filesystem::resize_file(whole, std::filesystem::file_size(whole) - 20);
  BOOST_REQUIRE_EQUAL(ptsb_recording_open(&recording, whole.c_str(), nullptr), 0);
  BOOST_TEST(ptsb_recording_damage(recording, 0) != nullptr);
  ptsb_recording_free(recording);
}

BOOST_AUTO_TEST_CASE(the_session_knows_thread_and_file_with_or_without_offsets_and_time) {
  for (const synth::Timing timing : {synth::Timing::mtc, synth::Timing::tsc, synth::Timing::none}) {
    const Scratch scratch;
    const synth::Output output = shell_story({.timing = timing});
    const Opened recording = open_saved(output, scratch);
    // Without MTC packets, nothing shows where trace that ran on came to another thread.
    std::vector<bool> open;
    reconstructed(*recording, 0, &open);
    BOOST_TEST((std::ranges::count(open, true) == 0) == (timing == synth::Timing::mtc));
    for (const bool with_offsets : {true, false}) {
      BOOST_TEST_INFO_SCOPE("timing " << int{pevent::raw(timing)} << ", offsets " << with_offsets);
      const Followed followed(*recording, 0, {.offsets = with_offsets, .ticks = true});
      BOOST_TEST(followed.status == -pte_eos);
      BOOST_TEST((followed.steps == steps_in(output, *recording, 0)));
      BOOST_TEST(followed.programs == "sh:/bin/sh ls:/bin/it's ls sh:/bin/sh ");
      BOOST_TEST(followed.notices.empty());
      BOOST_TEST((followed.doubts == open));
    }
  }
}

BOOST_AUTO_TEST_CASE(missing_code_is_a_warning_and_not_the_old_bytes) {
  const Opened recording = open_saved(shell_story({}, false), *this);
  Followed followed(*recording, 1, {});
  BOOST_TEST(followed.status == -pte_nomap);
  BOOST_TEST(followed.programs == "sh:/bin/sh ");
  BOOST_TEST(followed.notices[ptse_section_lost] == "/bin/it's ls");
}

BOOST_AUTO_TEST_CASE(a_context_that_the_caller_removed_is_made_again_with_its_code) {
  const synth::Output output = shell_story();
  const Opened recording = open_saved(output, *this);
  pt_sb_session* session = nullptr;
  BOOST_REQUIRE_EQUAL(ptsb_recording_session(recording.get(), 0, nullptr, &session), 0);
  for (const synth::Executed& step : output.executed) {
    if (step.cpu != pevent::Cpu{0}) continue;
    const pt_event event = enable_event(output, step);
    pt_image* image = nullptr;
    ptsb_mapping code{sizeof code};
    pt_sb_context* shell = nullptr;
    pt_sb_event(session, &image, &event, sizeof event, nullptr, 0);
    BOOST_TEST(ptsb_session_mapping(session, 0x1000, &code) == 0);
    pt_sb_find_context_by_pid(&shell, session, 100);
    pt_sb_remove_context(session, shell);
  }
  pt_sb_free(session);
}

BOOST_AUTO_TEST_CASE(lost_records_are_a_warning) {
  synth::Story story;
  synth::Thread sh =
      story.launches(100, "sh").maps(0x1000, "/bin/sh", synth::hex("75fe 0f05 ebfa"));
  sh.inserts(pevent::Lost{.lost = 3});
  story.waits(50'000);
  sh.runs("TN").exits();
  BOOST_TEST(Followed(*open_saved(story.finish(), *this), 0, {}).notices.count(ptse_lost) == 1);
}

// libipt's return stack goes astray when threads share a CPU, so returns are not compressed.
BOOST_AUTO_TEST_CASE(sessions_place_random_stories_as_reconstruction_does) {
  int compared = 0;
  for (std::uint64_t seed = 1; seed <= 30; ++seed) {
    const Scratch scratch;
    const synth::Options options{
        .mode = seed % 2 == 0 ? synth::Mode::cpu_wide : synth::Mode::per_cpu,
        .cpus = 2,
        .timing = seed % 3 == 0 ? synth::Timing::cyc : synth::Timing::mtc,
        .psb_period = 512,
        .return_compression = false,
        .seed = seed};
    const Opened recording = open_saved(random_story(seed, options), scratch);
    for (std::size_t index = 0; index < ptsb_recording_buffer_count(recording.get()); ++index) {
      const Steps wanted = reconstructed(*recording, index);
      if (wanted.empty()) continue;
      ++compared;
      for (const bool with_offsets : {true, false}) {
        const Followed followed(*recording, index, {.offsets = with_offsets, .ticks = true});
        BOOST_TEST((followed.steps == wanted),
                   "seed " << seed << ", buffer " << index << ", offsets " << with_offsets << ": "
                           << pt_errstr(pt_errcode(followed.status)) << " after "
                           << followed.steps.size() << " of " << wanted.size());
      }
    }
  }
  BOOST_TEST(compared > 50);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test

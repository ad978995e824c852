// Compiles and runs the C and C++ samples of the manual, each inside the test that sets its scene.
// The headers that a sample includes come first, so that its own #include lines do nothing.
#include <fmt/printf.h>
#include <ptsb-analysis.h>
#include <ptsb-session.h>
#include <ptsb.h>

#include <boost/test/unit_test.hpp>
#include <cinttypes>
#include <fstream>
#include <iostream>
#include <pevent/reader.hpp>
#include <pevent/sideband_records.hpp>
#include <pevent/writer.hpp>
#include <sideband/call_stacks.hpp>
#include <sideband/code_provider.hpp>
#include <sideband/edge_counts.hpp>
#include <sideband/file_mappings.hpp>
#include <sideband/flow.hpp>
#include <sideband/profile.hpp>
#include <sideband/recording_builder.hpp>
#include <sideband/synth.hpp>
#include <sstream>

#include "samples/synth-1.inc"
#include "support/scratch.hpp"

namespace {

// The current folder holds a recording of thread 4242 and its program. std::cout is captured.
class SampleScene {
 public:
  SampleScene() {
    ptsb::synth::Story story;
    const std::string program = folder_ / "app";
    story.launches(4242, "app")
        .maps({.address = 0x1000,
               .name = program,
               .code = ptsb::synth::hex("e802000000 cccc 90 0f05"),
               .symbols = {{"main", 0, 7}, {"work", 7, 3}}})
        .runs();
    output = story.finish();
    folder_.write("app", pevent::as_text(*output.files.at("sysroot" + program)));
    output.save(folder_.path());
    std::filesystem::current_path(folder_.path());
  }
  ~SampleScene() {
    std::cout.rdbuf(terminal_);
    std::error_code ignored;
    std::filesystem::current_path(home_, ignored);
  }

  // Gives std::cout back, since the test's own messages go there.
  std::string printed() {
    std::cout.rdbuf(terminal_);
    return text_.str();
  }

  ptsb::synth::Output output;

 private:
  ptsb::test::Scratch folder_;
  std::filesystem::path home_ = std::filesystem::current_path();
  std::ostringstream text_;
  std::streambuf* terminal_ = std::cout.rdbuf(text_.rdbuf());
};

}  // namespace

BOOST_AUTO_TEST_SUITE(samples)

BOOST_AUTO_TEST_CASE(none_is_left_out) {
  const std::string tests = ptsb::test::read_file(PTSB_SOURCE_DIR "/tests/manual/samples_test.cpp");
  std::istringstream samples(PTSB_SAMPLES);
  for (std::string sample; samples >> sample;) {
    BOOST_TEST(tests.find("samples/" + sample + ".inc") != std::string::npos, "sample " << sample);
  }
}

BOOST_FIXTURE_TEST_CASE(cpp_lists_instructions, SampleScene) {
#include "samples/cpp-api-1.inc"
  BOOST_TEST(printed() == "4096 5\n4103 1\n4104 2\n");
}

BOOST_FIXTURE_TEST_CASE(cpp_counts_edges, SampleScene) {
  const auto recording = ptsb::Recording::open(".").value();
#include "samples/cpp-api-2.inc"
  // The call skips two bytes.
  const ptsb::MappedRange app = recording.mappings(ptsb::Pid{4242}).at(0);
  BOOST_TEST(printed() == fmt::format("{}: {} to {}, 1\n", app.name, app.offset, app.offset + 7));
}

BOOST_FIXTURE_TEST_CASE(cpp_prints_call_stacks, SampleScene) {
  const auto recording = ptsb::Recording::open(".").value();
#include "samples/cpp-api-3.inc"
  BOOST_TEST(printed() == "app > main > work\n");
}

BOOST_FIXTURE_TEST_CASE(cpp_prints_a_profile, SampleScene) {
  const auto recording = ptsb::Recording::open(".").value();
#include "samples/cpp-api-4.inc"
  BOOST_TEST(printed() == "work: 1 calls, 2 instructions\nmain: 1 calls, 3 instructions\n");
}

BOOST_FIXTURE_TEST_CASE(cpp_builds_a_recording_and_provides_code, SampleScene) {
  const std::string app = std::filesystem::absolute("raw");
  const ptsb::synth::Code code = ptsb::synth::hex("e802000000 cccc 90 0f05");
  std::ofstream(app) << pevent::as_text(code);
  const ptsb::Bytes trace = output.buffers[0].trace;
  const auto instructions_in = [](const ptsb::Recording& built) {
    ptsb::Flow flow(built);
    while (flow.next() != nullptr) continue;
    return flow.completeness().is_complete() ? flow.completeness().instructions : 0;
  };
#include "samples/own-sideband-1.inc"
#include "samples/own-sideband-2.inc"
  printed();
  BOOST_TEST(instructions_in(recording) == 3U);

  const auto memory = std::make_shared<GuestMemory>();
  memory->ram = code;
  ptsb::RecordingBuilder guest;
  guest.add_thread(ptsb::Pid{7}, ptsb::Tid{7});
  guest.map(ptsb::at_start, ptsb::Pid{7}, {ptsb::Address{0x1000}, ptsb::Address{0x2000}, "guest"});
  guest.add_trace(guest.add_thread_buffer(ptsb::Tid{7}), {trace});
  BOOST_TEST(instructions_in(guest.build({.providers = {memory}}).value()) == 3U);
}

BOOST_FIXTURE_TEST_CASE(cpp_maps_an_elf_file, SampleScene) {
  ptsb::RecordingBuilder builder;
  builder.add_thread(ptsb::Pid{7}, ptsb::Tid{7});
#include "samples/own-sideband-3.inc"
  printed();
  const auto mappings = builder.build().value().mappings(ptsb::Pid{7});
  BOOST_TEST_REQUIRE(!mappings.empty());
  BOOST_TEST(raw(mappings[0].begin) == 0x7f0000000000U);
  BOOST_TEST(mappings[0].name == std::filesystem::absolute("app").string());
}

BOOST_FIXTURE_TEST_CASE(pevent_reads_mappings, SampleScene) {
#include "samples/pevent-1.inc"
  BOOST_TEST(printed().ends_with("/app\n"));
}

BOOST_FIXTURE_TEST_CASE(pevent_writes_a_recording, SampleScene) {
  {
#include "samples/pevent-2.inc"
  } printed();
  const std::string dump = ptsb::test::shell("ptsb dump --json").out;
  BOOST_TEST(dump.find(R"("record":{"pid":7,"tid":7,"comm":"sh"})") != std::string::npos, dump);
}

BOOST_FIXTURE_TEST_CASE(c_follows_the_flow_and_prints_a_profile, SampleScene) {
  // Inside the sample, these stand in for the C library's.
  const auto puts = [](const char* text) { std::cout << text; };
  const auto printf = [](const char* format, auto... values) {
    std::cout << fmt::sprintf(format, values...);
  };
  const auto sample = [&] {
#include "samples/c-api-1.inc"
  };
  sample();
  ptsb_recording* recording = nullptr;
  const int opened = ptsb_recording_open(&recording, ".", nullptr);
  const auto profile_sample = [&] {
#include "samples/c-api-2.inc"
  };
  profile_sample();
  ptsb_recording_free(recording);
  BOOST_TEST(printed() ==
             "app: 1 instructions\napp: 2 instructions\n"
             "work: 2 instructions\nmain: 1 instructions\n");
  BOOST_TEST(opened == 0);
}

BOOST_FIXTURE_TEST_CASE(c_feeds_records, SampleScene) {
  const std::unique_ptr<pt_sb_session, decltype(&pt_sb_free)> owner(pt_sb_alloc(nullptr),
                                                                    pt_sb_free);
  pt_sb_session* const session = owner.get();
  const ptsb::synth::SidebandConfigs saved = output.save_sideband(".");
  const pt_sb_pevent_config pevent_config = saved.configs.back();
  const std::uint32_t pid = 7;
  const char maps[] = "1000-2000 r-xp 00001000 08:01 9 /app\n";
  const std::uint8_t* const ring = output.buffers[0].records.data();
  const std::size_t maps_size = sizeof maps - 1, tail = 0, size = output.buffers[0].records.size();
#include "samples/c-api-3.inc"
  printed();
  pt_sb_context* context = nullptr;
  BOOST_TEST(pt_sb_find_context_by_pid(&context, session, pid) == 0);
  BOOST_TEST(context != nullptr);
  BOOST_TEST(ptsb_feed_end(feed) == 0);
}

BOOST_AUTO_TEST_SUITE_END()

// The examples, and the files that `ptsb export --format ptxed` writes for one of them.
#include "stories.hpp"

namespace ptsb::test {
namespace {

struct Examples : Scratch {
  Outcome run(const std::string& command) const {
    return shell("cd '" + path().string() + "' && export PATH='" PTSB_PROGRAMS "':\"$PATH\" && " +
                 command);
  }

  void check_export(const synth::Output& output, const std::string& arguments) const {
    const Outcome exported = run("ptsb export " + arguments + " --format ptxed -o \"it's raw\"");
    BOOST_TEST(exported.status == 0, exported.err);
    for (const std::uint32_t cpu : {0U, 1U}) {
      const Outcome decoded = run("cd / && xargs example_decode < \"$OLDPWD/it's raw/cpu" +
                                  std::to_string(cpu) + ".ptxed\"");
      BOOST_TEST(decoded.out == addresses_on(output, pevent::Cpu{cpu}));
      BOOST_TEST(decoded.err == "");
    }
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(examples, Examples)

BOOST_AUTO_TEST_CASE(exported_files_decode_with_the_calls_of_libipt_sb) {
  for (const synth::Mode mode : {synth::Mode::per_cpu, synth::Mode::cpu_wide}) {
    const Examples folder;
    const synth::Output output = shell_story({.mode = mode});
    output.save(folder.path());
    folder.check_export(output, "perf.data --sysroot sysroot");
    BOOST_TEST(!std::filesystem::exists(folder / "it's raw/sysroot"));
  }
}

BOOST_AUTO_TEST_CASE(the_options_are_exact) {
  shell_story().save(path());
  run("ptsb export . --format ptxed -o raw");
  const std::string clocks =
      "--cpu 6/143/8\n--mtc-freq 3\n--nom-freq 24\n--cpuid-0x15.eax 2\n--cpuid-0x15.ebx 200\n"
      "--pevent:sample-type 0x10086\n--pevent:time-shift 31\n--pevent:time-mult 894784853\n"
      "--pevent:time-zero 0xfffffffed5fa0e00\n";
  const std::string channels =
      "--pevent:secondary raw/global.pevent\n--pevent:secondary raw/cpu0.pevent\n--pevent:primary "
      "raw/cpu1.pevent\n";
  const std::string relative = "sed \"s|$(pwd -P)/||\" ";
  BOOST_TEST(run(relative + "raw/cpu1.ptdump").out == clocks + channels + "raw/cpu1.pt\n");
  BOOST_TEST(run(relative + "raw/cpu1.ptxed").out ==
             clocks + "--pevent:kernel-start 0x8000000000000000\n--pevent:sysroot sysroot\n" +
                 channels + "--pt raw/cpu1.pt\n");
}

BOOST_AUTO_TEST_CASE(code_that_ptxed_would_not_find_is_copied) {
  const synth::Output output = shell_story();
  output.save(path());
  run("mv sysroot/bin/sh sysroot/dash && ln -s /dash sysroot/bin/sh");
  check_export(output, ".");
  BOOST_TEST(read_file(*this / "it's raw/sysroot/bin/sh") == read_file(*this / "sysroot/dash"));
}

BOOST_AUTO_TEST_CASE(the_export_says_what_ptxed_will_lack) {
  shell_story({.mode = synth::Mode::per_thread}, false).save(path());
  const Outcome outcome = run("ptsb export . --format ptxed -o raw");
  BOOST_TEST(outcome.status == 3);
  BOOST_TEST(!read_file(*this / "raw/tid100.pt").empty());
  BOOST_TEST(outcome.err.find("/bin/it's ls: ") != std::string::npos);
  BOOST_TEST(outcome.err.find("have no time") != std::string::npos);
}

BOOST_AUTO_TEST_CASE(a_file_that_holds_no_code_is_kept_from_ptxed) {
  shell_story().save(path());
  write("sysroot/bin/sh", "\x1f\x8b\x08 compressed");
  BOOST_TEST(run("ptsb export . --format ptxed -o raw").err.starts_with("ptsb: /bin/sh: "));
  BOOST_TEST(run("ls raw/sysroot/bin").out == "it's ls\n");
}

BOOST_AUTO_TEST_CASE(the_export_needs_a_free_folder_and_no_filter) {
  shell_story().save(path());
  BOOST_TEST(run("ptsb export . --format ptxed").status == 2);
  BOOST_TEST(run("ptsb export . --format ptxed -o raw --cpu 0").status == 2);
  BOOST_TEST(run("ptsb export . --format ptxed -o sysroot").status == 1);
  BOOST_TEST(run("ls -A").out == "expected.txt\nperf.data\nsysroot\n");
}

BOOST_AUTO_TEST_CASE(follow_and_count_read_a_whole_recording) {
  const synth::Output output = shell_story();
  output.save(path());
  BOOST_TEST(run("example_follow .").out == addresses_on(output, pevent::Cpu{0}, true) +
                                                addresses_on(output, pevent::Cpu{1}, true));
  BOOST_TEST(run("example_count .").out == "100 " + std::to_string(output.flow(100).size()) +
                                               "\n101 " + std::to_string(output.flow(101).size()) +
                                               '\n');
}

BOOST_AUTO_TEST_CASE(a_loss_cuts_the_trace_into_stretches) {
  synth::Story story({.psb_period = 64});
  synth::Thread sh =
      story.launches(100, "sh").maps(0x1000, "/bin/sh", synth::hex("90 75fd 0f05 ebf9"));
  sh.runs("TN").loses(synth::Loss::truncated).runs("TTN").recovers().runs("N").exits();
  const synth::Output output = story.finish();
  output.save(path());
  BOOST_TEST(run("example_follow . | grep -v '^# trace is missing'").out ==
             addresses_on(output, pevent::Cpu{0}, true));
  BOOST_TEST(run("example_follow . | grep -c '^#'").out == "1\n");
  const Outcome exported = run("ptsb export . --format ptxed -o raw");
  BOOST_TEST(exported.status == 3);
  BOOST_TEST(exported.err.starts_with("ptsb: cpu0.pt: has holes"));
  BOOST_TEST(run("grep -c '^0x[0-9a-f]*-0x' raw/cpu0.ranges").out == "2\n");
}

BOOST_AUTO_TEST_CASE(dump_lists_packets_and_records) {
  shell_story().save(path());
  const Outcome outcome = run("example_dump .");
  BOOST_TEST(outcome.status == 0);
  BOOST_TEST(outcome.out.starts_with("# buffer 0\n00000000  psb      02 82 02 82 "));
  BOOST_TEST(outcome.out.find("  PERF_RECORD_COMM.EXEC  65/65, ls  { 65/65 ") != std::string::npos);
}

BOOST_AUTO_TEST_CASE(the_plugin_maps_and_switches) {
  write("code", "bytes");
  write("script", "1 map 10 1000 5 code\n2 run 10\n3 run 11\n4 fly\n");
  const Outcome outcome = run("example_plugin < script");
  BOOST_TEST(outcome.out ==
             "1 map 10 1000 5 code\n2 run 10\n-> pid-a, with code at 1000\n"
             "3 run 11\n-> pid-b, with nothing at 1000\n");
  BOOST_TEST(outcome.err.starts_with("stdin:4: "));
  BOOST_TEST(outcome.status == 1);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test

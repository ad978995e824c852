// The examples, and the files that `ptsb export --format ptxed` writes for one of them.
#include <algorithm>

#include "stories.hpp"
#include "support/random/stories.hpp"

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
      const std::string addresses = addresses_on(output, pevent::Cpu{cpu});
      if (addresses.empty()) continue;
      const Outcome decoded =
          run("cd / && xargs timeout 20 example_decode < \"$OLDPWD/it's raw/cpu" +
              std::to_string(cpu) + ".ptxed\"");
      BOOST_TEST(decoded.out == addresses);
      BOOST_TEST(decoded.err == "");
    }
  }

  void check_story(synth::Story& story) const {
    const synth::Output output = story.finish();
    output.save(path());
    check_export(output, ".");
  }

  // Decodes bare packets, with the code at 0x1000 in the one process.
  Outcome decode_packets(const std::string& code, const std::string& packets) const {
    synth::Story story;
    story.launches(100, "sh").maps(0x1000, "/bin/sh", synth::hex("0f05")).runs().exits();
    story.finish().save(path());
    run("ptsb export . --format ptxed -o raw");
    for (const auto& [name, digits] : {std::pair{"sysroot/bin/sh", code}, {"packets", packets}}) {
      const synth::Code bytes = synth::hex(digits);
      write(name, std::string(bytes.begin(), bytes.end()));
    }
    return run(
        "sed 's/^--pt .*/--pt packets/' raw/cpu0.ptxed | xargs timeout 20 example_decode | "
        "head -100");
  }
};

// All of a short story lies between two MTC packets, and a switch does not restart the trace.
const synth::Options coarse_time{.mode = synth::Mode::cpu_wide, .mtc_period = 12};
// Each makes a system call in every round. At the same address, neither fits the other's trace.
const synth::Code short_loop = synth::hex("90 75fd 0f05 ebf9"),
                  long_loop = synth::hex("6690 90 74fb 7400 0f05 ebf5");

// As libipt reports them.
std::vector<std::uint64_t> enable_times(const synth::Output& output, std::string trace) {
  pt_config config = output.trace_config(0);
  config.begin = reinterpret_cast<std::uint8_t*>(trace.data());
  config.end = config.begin + trace.size();
  pt_query_decoder* decoder = pt_qry_alloc_decoder(&config);
  std::vector<std::uint64_t> times;
  std::uint64_t address = 0;
  for (int status = pt_qry_sync_forward(decoder, &address); status >= 0;) {
    pt_event event{};
    int taken = 0;
    status = (status & pts_event_pending) != 0 ? pt_qry_event(decoder, &event, sizeof event)
                                               : pt_qry_cond_branch(decoder, &taken);
    if (event.type == ptev_enabled && event.has_tsc != 0 && event.status_update == 0)
      times.push_back(event.tsc);
  }
  pt_qry_free_decoder(decoder);
  return times;
}

// PSB, a late TSC, 64-bit mode, FUP and PSBEND.
std::string psb_at(const std::string& low_address_byte) {
  return "0282 0282 0282 0282 0282 0282 0282 0282 19 000000000000f0 9901 7d" + low_address_byte +
         "1000000000 0223 ";
}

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

BOOST_AUTO_TEST_CASE(switches_between_two_timing_packets_fall_due_at_their_enables) {
  synth::Story story(coarse_time);
  synth::Thread one = story.launches(100, "one").maps(0x1000, "/bin/one", short_loop);
  synth::Thread two = story.launches(200, "two").maps(0x1000, "/bin/two", long_loop);
  for (int round = 0; round < 6; ++round) {
    if (round % 2 == 0) story.waits(200'000);  // past the next MTC
    one.on(0).runs("TN").runs("N");
    two.on(0).runs("TNT");
  }
  check_story(story);
  BOOST_TEST(run("tail -qn1 it*/cpu0.ptxed it*/cpu0.ptdump | xargs -n1 | sed 's|.*/||'").out ==
             "--pt\ncpu0-timed.pt\ncpu0.pt\n");
}

BOOST_AUTO_TEST_CASE(mappings_between_two_timing_packets_fall_due_at_their_enables) {
  synth::Story story(coarse_time);
  synth::Thread sh = story.launches(100, "sh").maps(0x1000, "/bin/one", short_loop).runs("TN");
  sh.maps(0x1000, "/bin/two", long_loop).starts_at(0x1000).runs("TNT");
  sh.maps(0x1000, "/bin/one").starts_at(0x1000).runs("TTN");
  sh.execs("two").maps(0x1000, "/bin/two").runs("NN").exits();
  check_story(story);
}

BOOST_AUTO_TEST_CASE(added_timestamps_leave_later_times_as_they_were) {
  synth::Story story(coarse_time);
  synth::Thread one = story.launches(100, "one").maps(0x1000, "/bin/one", short_loop).runs("N");
  synth::Thread two = story.launches(200, "two").maps(0x1000, "/bin/two", long_loop).runs("NN");
  for (int round = 0; round < 4; ++round) {
    synth::Thread& thread = round % 2 == 0 ? one : two;
    const char* outcomes = round % 2 == 0 ? "N" : "NN";
    thread.on(0).runs(outcomes);
    story.waits(1'000'000);
    thread.runs(outcomes);
  }
  const synth::Output output = story.finish();
  output.save(path());
  run("ptsb export . --format ptxed -o raw");
  const auto recorded = enable_times(output, read_file(*this / "raw/cpu0.pt"));
  const auto timed = enable_times(output, read_file(*this / "raw/cpu0-timed.pt"));
  BOOST_REQUIRE_EQUAL(recorded.size(), 10U);
  BOOST_REQUIRE_EQUAL(timed.size(), 10U);
  BOOST_TEST(timed[1] > recorded[1]);
  BOOST_TEST(std::ranges::is_sorted(timed));
  for (const std::size_t after_wait : {3U, 5U, 7U, 9U})
    BOOST_TEST(timed[after_wait] == recorded[after_wait]);
}

BOOST_AUTO_TEST_CASE(ranges_count_in_the_trace_that_ptxed_gets) {
  synth::Options options = coarse_time;
  options.psb_period = 64;
  synth::Story story(options);
  synth::Thread one = story.launches(100, "one").maps(0x1000, "/bin/one", short_loop).runs("TN");
  synth::Thread two = story.launches(200, "two").maps(0x1000, "/bin/two", long_loop).runs("NN");
  one.on(0).runs("N").loses(synth::Loss::truncated).runs("TTN").recovers().runs("N");
  story.waits(1'000'000);
  two.on(0).runs("TNN");
  const synth::Output output = story.finish();
  output.save(path());
  BOOST_TEST(run("ptsb export . --format ptxed -o raw").err.starts_with("ptsb: cpu0-timed.pt: "));
  const std::string decode_ranges =
      "while IFS=- read begin end; do "
      "head -c $((end)) raw/cpu0-timed.pt | tail -c +$((begin + 1)) > part; "
      "sed 's/^--pt .*/--pt part/' raw/cpu0.ptxed | xargs timeout 20 example_decode; "
      "done < raw/cpu0.ranges";
  BOOST_TEST(run(decode_ranges).out == addresses_on(output, pevent::Cpu{0}));
}

BOOST_AUTO_TEST_CASE(code_that_another_thread_maps_is_there_with_no_stop_of_the_trace) {
  synth::Story story;
  synth::Thread main =
      story.launches(100, "sh").maps(0x1000, "/bin/sh", synth::hex("0f05 75fe ffe0"));
  synth::Thread loader = main.runs().spawns(101);
  main.steps(1, "T");
  story.waits(5'000);
  loader.on(1).maps(0x2000, "/lib/late", short_loop);
  story.waits(5'000);
  main.runs("NTN", {0x2000}).exits();
  check_story(story);
}

BOOST_AUTO_TEST_CASE(a_tsc_of_more_than_56_bits_gets_an_offset) {
  synth::Options options;
  options.clock = {.time_shift = 0, .time_mult = 1, .time_zero = 0 - (3ULL << 56)};
  const synth::Output output = shell_story(options);
  output.save(path());
  check_export(output, ".");
}

BOOST_AUTO_TEST_CASE(decode_leaves_a_cycle_that_uses_no_trace) {
  // 1000: nop; 1001: nop; jmp 1001. 1004: jne 1004; syscall. The TNT packet does not fit the first.
  const Outcome outcome =
      decode_packets("90 90 ebfd 75fe 0f05", psb_at("00") + "06 0606" + psb_at("04") + "1c 01");
  BOOST_TEST(outcome.out ==
             "1000\n1001\n1002\n1001\n# a cycle that uses no trace\n1004\n1004\n1004\n1006\n");
}

BOOST_AUTO_TEST_CASE(decode_goes_on_after_a_psb_that_it_cannot_read) {
  const std::string bad_psb = "0282 0282 0282 0282 0282 0282 0282 0282 02ff ";
  const Outcome outcome = decode_packets("0f05", bad_psb + bad_psb + psb_at("00") + "01");
  BOOST_TEST(outcome.out == "# unknown opcode\n# unknown opcode\n1000\n");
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
  BOOST_TEST(run("ls raw | grep -c timed").out == "0\n");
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

BOOST_AUTO_TEST_CASE(own_sideband_prints_each_guests_flow_with_its_code_of_the_moment) {
  const Outcome outcome = run("example_own_sideband");
  BOOST_TEST(outcome.status == 0);
  BOOST_TEST(outcome.out ==
             "red 1000: ff c9\nred 1002: 75 fc\nred 1000: ff c9\nred 1002: 75 fc\n"
             "red 1004: 0f 01 c1\n"
             "blue 1000: 90\nblue 1001: 90\nblue 1002: 0f 01 c1\n"
             "red 1000: 31 c0\nred 1002: 0f 01 c1\n");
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

BOOST_AUTO_TEST_CASE(follow_leaves_a_cycle_that_uses_no_trace) {
  synth::Story story({.cpus = 1});
  story.launches(100, "sh").maps(0x1000, "/bin/sh", short_loop).runs("TN").exits();
  story.finish().save(path());
  write("sysroot/bin/sh", "\x90\x90\xeb\xfd");
  const Outcome outcome = run("timeout 20 example_follow . | head -100 | grep -c '^# a cycle'");
  BOOST_TEST(outcome.out == "1\n");
}

BOOST_AUTO_TEST_CASE(follow_changes_the_thread_in_the_kernel) {
  const synth::Output output = random_story(
      1, {.cpus = 1, .kernel = true, .return_compression = false}, {.replaced_code = false});
  output.save(path());
  BOOST_TEST((run("timeout 20 example_follow . | cut -d' ' -f1,2").out ==
              addresses_on(output, pevent::Cpu{0}, true)));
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

// `ptsb profile`, on stories whose counts and times are known.
#include <sstream>

#include "support.hpp"

namespace ptsb::test {
namespace {

// main: call work; jmp main. work: nop; jnz work; jnz +2; syscall; ret.
synth::Mapping serving_program() {
  return {.address = 0x1000,
          .name = "/bin/server",
          .code = synth::hex("e802000000 ebf9 90 75fd 7502 0f05 c3"),
          .symbols = {{"main", 0, 7}, {"work", 7, 8}}};
}

// Nine calls of `work` loop this often, and an instruction takes a nanosecond. The fifth also
// sleeps for 50 ms.
void serve(const std::filesystem::path& folder, const synth::Options& options,
           std::size_t loops = 2000) {
  synth::Story story(options);
  synth::Thread thread = story.launches(100, "server").maps(serving_program());
  for (int request = 0; request < 9; ++request) {
    const std::string loop = std::string(loops - 1, 'T') + 'N';
    if (request == 4) {
      thread.runs(loop + 'N').sleeps();
      story.waits(50'000'000);
    } else {
      thread.runs_to(0x1005, loop + 'T');
    }
  }
  thread.exits();
  story.finish().save(folder);
}

struct Served : Workplace {
  // The value in the first row of JSON that has `part`.
  [[nodiscard]] double value(const std::string& options, const char* pointer,
                             const std::string& part = "\"work\"") const {
    std::istringstream rows(output("ptsb profile . --json " + options));
    for (std::string row; std::getline(rows, row);) {
      if (row.find(part) != std::string::npos) return std::stod(json_values(row, {pointer}));
    }
    throw std::runtime_error("no row has " + part);
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(profile, Served)

BOOST_AUTO_TEST_CASE(gives_exact_counts_and_the_time_that_a_call_slept) {
  serve(path(), {});
  BOOST_TEST(value("", "/calls") == 9);
  BOOST_TEST(value("", "/self_instructions") == 9 * 4002 + 1);
  BOOST_TEST(value("", "/resolution") == 333, boost::test_tools::tolerance(0.01));
  BOOST_TEST(value("", "/p50") == 4002, boost::test_tools::tolerance(0.1));
  BOOST_TEST(value("", "/max") == 50e6, boost::test_tools::tolerance(0.001));
  BOOST_TEST(value("", "/self_off_cpu_time") == 50e6, boost::test_tools::tolerance(0.001));
  BOOST_TEST(value("", "/self_kernel_time") == 2000, boost::test_tools::tolerance(0.3));
  BOOST_TEST(value("", "/self_time") == 36'000, boost::test_tools::tolerance(0.03));
}

BOOST_AUTO_TEST_CASE(the_range_of_the_slowest_call_selects_it) {
  serve(path(), {});
  const std::string text = output("ptsb profile . --function work --slowest 1");
  BOOST_TEST(contains(text, "1. 50.0ms, 4,003 instructions, in server: --tid 100 --time "));
  const std::size_t from = text.find("--tid");
  const std::string selection = text.substr(from, text.find('\n', from) - from);
  BOOST_TEST(output("ptsb decode . -F ip " + selection + " | grep -c 100c") == "1\n");
  BOOST_TEST(value(selection, "/self_instructions") < 2 * 4002);
}

BOOST_AUTO_TEST_CASE(cyc_packets_give_instructions_per_cycle) {
  serve(path(), {.timing = synth::Timing::cyc});
  BOOST_TEST(value("", "/ipc") == 1 / 2.4, boost::test_tools::tolerance(0.02));
  BOOST_TEST(value("", "/resolution") < 20);
}

BOOST_AUTO_TEST_CASE(a_recording_without_times_or_switches_claims_none) {
  serve(path() / "untimed", {.mode = synth::Mode::per_thread, .timing = synth::Timing::none});
  const std::string untimed = output("ptsb profile untimed");
  BOOST_TEST(contains(untimed, "No times: the trace has no timestamps."));
  BOOST_TEST(!contains(untimed, "P50"));

  serve(path(), {.mode = synth::Mode::per_thread});
  BOOST_TEST(contains(output("ptsb profile ."), "50.0ms in the kernel or off the CPU"));
  BOOST_TEST(!contains(output("ptsb profile . --json"), "off_cpu_time"));
}

BOOST_AUTO_TEST_CASE(without_a_clock_the_slowest_call_has_the_most_instructions) {
  // Switch records still have times, but they do not say when a call began or ended.
  synth::Story story({.timing = synth::Timing::none});
  synth::Thread thread = story.launches(100, "server").maps(serving_program());
  thread.runs_to(0x1005, "TTTNT").runs("NN").sleeps();
  story.waits(50'000'000);
  thread.runs_to(0x1005, "NT").exits();
  story.finish().save(path());
  const std::string slowest = run("ptsb profile . --function work --slowest 1 --json").out;
  BOOST_TEST(json_values(slowest, {"/instructions"}) == "10");
  BOOST_TEST(contains(slowest, R"("duration":null)"));
}

BOOST_AUTO_TEST_CASE(a_call_that_also_ran_on_a_cpu_that_is_left_out_is_unsure) {
  synth::Story story;
  synth::Thread thread = story.launches(100, "server").maps(serving_program());
  thread.runs("TT").on(1).runs(std::string(20'000, 'T')).on(0).runs("NT").runs_to(0x1005, "NT");
  thread.exits();
  story.finish().save(path());
  BOOST_TEST(value("", "/unsure_calls") == 0);
  BOOST_TEST(value("-C 0", "/unsure_calls") == 1);
  BOOST_TEST(value("-C 0", "/total_kernel_time") < 10'000);
  BOOST_TEST(contains(output("ptsb calls . -C 0"), "# gap not_selected"));
}

BOOST_AUTO_TEST_CASE(a_header_is_one_row_by_any_path_and_inlined_calls_are_marked) {
  BOOST_TEST_REQUIRE(run(R"(mkdir a b
    echo 'static inline __attribute__((always_inline)) int twice(int n) { return 2 * n; }' > h.h
    printf '#include "../h.h"\nint b(int n) { return twice(n); }' > b/b.c
    printf '#include "../h.h"\nint b(int); int main() { return b(twice(0)); }' > a/a.c
    cc -g -nostdlib -static a/a.c b/b.c ')" PTSB_SOURCE_DIR R"(/tests/cli/programs/bare_start.s' &&
    ptsb synth -o . -- ./a.out)")
                         .status == 0);
  BOOST_TEST(output("ptsb profile . --by file | grep -c 'h[.]h'") == "1\n");
  BOOST_TEST(value("--function twice", "/inlined_calls", "twice") == 2);
  BOOST_TEST(contains(output("ptsb profile . --function twice"), "twice (a.out) [inlined]"));
  BOOST_TEST(!contains(output("ptsb profile ."), "[inlined]"));
}

BOOST_AUTO_TEST_CASE(calls_with_no_end_are_shown_beside_the_durations_that_lack_them) {
  synth::Story story;
  story.launches(100, "server").maps(serving_program()).runs("NT" + std::string(5000, 'T')).exits();
  story.finish().save(path());
  BOOST_TEST(value("", "/calls") == 2);
  BOOST_TEST(value("", "/unended_calls") == 1);
  BOOST_TEST(contains(output("ptsb profile ."), "NO END"));
}

BOOST_AUTO_TEST_CASE(a_new_thread_does_not_call_the_function_that_it_starts_in) {
  // main: call work; jmp main. work: syscall; call +0; nop; jnz -3.
  synth::Story story;
  synth::Thread first = story.launches(100, "server")
                            .maps({.address = 0x1000,
                                   .name = "/bin/server",
                                   .code = synth::hex("e802000000 ebf9 0f05 e800000000 90 75fd"),
                                   .symbols = {{"main", 0, 7}, {"work", 7, 7}, {"start", 14, 3}}});
  first.runs("");
  first.spawns(101).runs("TT").exits();
  first.exits();
  story.finish().save(path());
  BOOST_TEST(value("", "/calls") == 1);
}

BOOST_AUTO_TEST_CASE(every_kind_of_row_holds_each_instruction_once) {
  serve(path(), {});
  const double all = std::stod(json_values(output("ptsb stat . --json"), {"/instructions"}));
  for (const std::string by : {"file", "binary", "thread"}) {
    BOOST_TEST(value("--by " + by, "/self_instructions", "") == all);
    BOOST_TEST(value("--by " + by, "/total_instructions", "") == all);
  }
}

BOOST_AUTO_TEST_CASE(annotation_counts_instructions_and_taken_branches) {
  serve(path(), {});
  BOOST_TEST(value("--annotate work", "/count", "nop") == 9 * 2000);
  BOOST_TEST(value("--annotate work", "/taken", "jnz") == 9 * 1999);
  BOOST_TEST(value("--annotate work", "/not_taken", "jnz") == 9);
  BOOST_TEST(value("--annotate work --time ,1.00001", "/count", "syscall") == 0);
}

BOOST_AUTO_TEST_CASE(a_diff_has_the_largest_change_first) {
  serve(path(), {});
  serve(path() / "before", {}, 3000);
  BOOST_TEST(value("--diff before", "/change", "") == -9 * 2000);
  BOOST_TEST(contains(output("ptsb profile . --diff before"), "-18,000"));
}

BOOST_AUTO_TEST_CASE(a_diff_ranks_by_time_only_if_both_have_it) {
  serve(path(), {});
  serve(path() / "untimed", {.mode = synth::Mode::per_thread, .timing = synth::Timing::none}, 3000);
  // `main` has the longer duration, and only `work` ran other instructions of its own.
  BOOST_TEST(value("--diff untimed --sort total", "/change", "") == -9 * 2000);
}

BOOST_AUTO_TEST_CASE(a_diff_counts_the_unchanged_rows_past_the_top_too) {
  serve(path(), {});
  BOOST_TEST(contains(output("ptsb profile . --diff . --top 1"), "2 rows did not change"));
}

BOOST_AUTO_TEST_CASE(options_that_do_not_go_together_are_wrong_usage) {
  for (const std::string options : {"--slowest 1", "--function f --slowest 0",
                                    "--function f --by line", "--annotate f --diff ."})
    BOOST_TEST(run("ptsb profile " + options).status == 2, options);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

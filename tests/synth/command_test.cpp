// ptsb synth, on real programs.
#include <algorithm>
#include <filesystem>

#include "listings.hpp"
#include "support/system_calls.hpp"

namespace ptsb::synth {
namespace {

// An empty environment spares the C library most of its start-up.
constexpr const char* synth_command = "env -i " PTSB_TOOL " synth ";

struct Recorded {
  explicit Recorded(const std::string& arguments)
      : outcome(test::shell("cd " + scratch / "" + "; " + synth_command + "-o " + folder + ' ' +
                            arguments)) {}

  [[nodiscard]] Flows flows() const {
    return parse_flows(test::read_file(folder + "/expected.txt"));
  }
  [[nodiscard]] bool says(std::string_view text) const {
    return outcome.err.find(text) != std::string::npos;
  }
  [[nodiscard]] std::string decode() const { return "ptsb decode " + folder + " -F tid,ip"; }

  // A number from the line of `ptsb calls` for the function's one call; 0 if it has none.
  [[nodiscard]] std::uint64_t of_call(const std::string& function, const std::string& key) const {
    const std::string line =
        test::shell("ptsb calls --json --depth 1 --function " + function + ' ' + folder).out;
    BOOST_TEST_REQUIRE(std::ranges::count(line, '\n') == 1, line);
    const std::size_t at = line.find('"' + key + "\":");
    return at != line.npos ? std::stoull(line.substr(at + key.size() + 3)) : 0;
  }

  test::Scratch scratch;
  std::string folder = scratch / "run";
  test::Outcome outcome;
};

std::uint64_t label(const std::string& name) {
  return std::stoull(test::shell("nm " STATIC_SUBJECT " | grep -w " + name).out, nullptr, 16);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(command)

BOOST_AUTO_TEST_CASE(perf_agrees_on_a_dynamic_program_with_threads_a_child_and_a_signal,
                     *boost::unit_test::precondition(has_perf)) {
  const Recorded run("-- " DYNAMIC_SUBJECT " threads child signal vdso");
  BOOST_TEST(run.says("exited with status 0"));
  BOOST_TEST(run.flows().size() == 4U);
  BOOST_TEST(difference(run.folder, perf_script(run.folder)) == "");
  BOOST_TEST(difference(run.folder, run.decode()) == "");
  BOOST_TEST(test::shell("ptsb info " + run.folder + "/perf.data | grep -i synthetic").status == 0);
}

BOOST_AUTO_TEST_CASE(each_instruction_counts_as_often_as_it_retires) {
  const Recorded run("--repeatable --mode cpu-wide --timing cyc -- " STATIC_SUBJECT
                     " repeat signal breakpoint job-control crash");
  BOOST_TEST(run.outcome.status == 0);
  BOOST_TEST(run.says("was killed by signal 4"));
  const std::vector<std::uint64_t> flow = run.flows().at(1000);
  const auto count = [&](std::uint64_t address) { return std::ranges::count(flow, address); };
  BOOST_TEST(count(label("repeated")) == 1);
  BOOST_TEST(count(label("restarted")) == 2);
  BOOST_TEST(count(label("on_signal")) == 2);
  BOOST_TEST(count(label("trap")) == 1);
  BOOST_TEST(count(label("trap") + 1) == 1);
  BOOST_TEST(flow.back() == label("fault") - 1);
  BOOST_TEST(difference(run.folder, run.decode()) == "");
}

BOOST_AUTO_TEST_CASE(exec_in_a_thread_goes_on_under_the_id_of_the_leader) {
  const Recorded run("--repeatable -- " STATIC_SUBJECT " exec-in-thread");
  BOOST_TEST(std::ranges::count(run.flows().at(1000), label("main")) == 2);
  BOOST_TEST(difference(run.folder, run.decode()) == "");
}

BOOST_AUTO_TEST_CASE(code_in_no_file_is_listed_and_reported) {
  const Recorded run("-- " STATIC_SUBJECT " jit");
  BOOST_TEST(run.outcome.status == 3);
  BOOST_TEST(run.says("the code at 2 addresses is in no saved file"));
}

BOOST_AUTO_TEST_CASE(jitdump_is_kept_whole_and_tells_when_code_was_replaced) {
  for (const std::string clock : {"monotonic", "tsc", "untimed"}) {
    BOOST_TEST_CONTEXT(clock) {
      const Recorded run("--repeatable -- " STATIC_SUBJECT " jitdump-" + clock);
      BOOST_TEST(run.outcome.status == 0, run.outcome.err);
      BOOST_TEST(difference(run.folder, run.decode()) == "");
      const test::Outcome listing = test::shell("ptsb decode " + run.folder + " -F sym");
      BOOST_TEST(listing.status == 0, listing.err);
      BOOST_TEST(
          test::shell("ptsb decode " + run.folder + " -F sym | grep -owE 'first|second' | xargs")
              .out == "first first first first second second\n");
      BOOST_TEST(test::shell("find " + run.folder + " -name jit-1000.dump -size 176c").out != "");
    }
  }
}

BOOST_AUTO_TEST_CASE(code_that_a_jitdump_logs_only_after_it_ran_is_reported) {
  const Recorded run("-- " STATIC_SUBJECT " jitdump-too-late");
  BOOST_TEST(run.outcome.status == 3);
  BOOST_TEST(run.says("the code at 5 addresses"));
}

BOOST_AUTO_TEST_CASE(files_are_saved_with_what_the_program_wrote_to_them) {
  const Recorded run("--repeatable -- " STATIC_SUBJECT " code-in-file perf-map");
  BOOST_TEST(run.outcome.status == 0);
  BOOST_TEST(difference(run.folder, run.decode()) == "");
  BOOST_TEST(test::shell("cat " + run.folder + "/sysroot/tmp/perf-1000.map").out ==
             "1000 2 named\n");

  BOOST_TEST(
      Recorded("-- " STATIC_SUBJECT " code-in-file-replaced").says("the code at 1 addresses"));
}

BOOST_AUTO_TEST_CASE(code_that_mremap_moved_has_no_record_and_is_reported) {
  const Recorded run("-- " STATIC_SUBJECT " remap");
  BOOST_TEST(run.outcome.status == 3);
  BOOST_TEST(run.says("the code at 2 addresses"));
  const std::string count = "ptsb dump --type mmap2 " + run.folder + " | grep -c subject_static";
  BOOST_TEST(test::shell(count).out == "1\n");
}

BOOST_AUTO_TEST_CASE(thread_that_blocks_hands_its_cpu_to_a_relative) {
  const Recorded run("--repeatable -- " STATIC_SUBJECT " child");
  const std::string types =
      test::shell("ptsb dump --sorted " + run.folder + " | cut -d' ' -f2 | xargs").out;
  BOOST_TEST(types.find("FORK SWITCH SWITCH") != std::string::npos, types);
}

// A sleep is never shorter than asked for. Stepping the thread that is joined takes far over 20 ms.
BOOST_AUTO_TEST_CASE(sleeping_and_blocking_take_their_time_and_stepping_takes_none) {
  const Recorded run("--mode cpu-wide --timing cyc -- " STATIC_SUBJECT " waits");
  BOOST_TEST(run.of_call("nap", "off_cpu") >= 49'900'000U);
  BOOST_TEST(run.of_call("nap", "duration") - run.of_call("nap", "off_cpu") < 50'000U);
  BOOST_TEST(run.of_call("receive", "off_cpu") >= 49'900'000U);
  BOOST_TEST(run.of_call("look", "off_cpu") == 0U);
  BOOST_TEST(run.of_call("join", "duration") < 20'000'000U);
  BOOST_TEST(difference(run.folder, run.decode()) == "");
  BOOST_TEST(std::stoul(test::shell("ptsb dump --packets " + run.folder + " | grep -c mtc").out) <
             1000U);
}

BOOST_AUTO_TEST_CASE(sleep_beside_a_running_thread_keeps_its_length_and_delays_no_other) {
  const Recorded run("-- " STATIC_SUBJECT " nap-beside-work");
  BOOST_TEST(run.of_call("nap", "off_cpu") >= 49'900'000U);
  BOOST_TEST(run.of_call("work", "duration") < 100'000U);
  BOOST_TEST(difference(run.folder, run.decode()) == "");

  const Recorded repeatable("--repeatable -- " STATIC_SUBJECT " nap-beside-work");
  BOOST_TEST(repeatable.of_call("nap", "duration") < 100'000U);
}

BOOST_AUTO_TEST_CASE(code_renamed_to_what_no_sysroot_can_hold_is_reported) {
  const Recorded run("--max-instructions 100 --rename " STATIC_SUBJECT "=app -- " STATIC_SUBJECT);
  BOOST_TEST(run.outcome.status == 3);
  BOOST_TEST(run.says("is in no saved file"));
}

BOOST_AUTO_TEST_CASE(run_ends_at_the_limit_under_neutral_names) {
  const Recorded run("--max-instructions 100 --rename " STATIC_SUBJECT "=/x/y -- " STATIC_SUBJECT);
  BOOST_TEST(run.outcome.status == 0);
  BOOST_TEST(run.flows().begin()->second.size() == 100U);
  BOOST_TEST(std::filesystem::exists(run.folder + "/sysroot/x/y"));
  BOOST_TEST(test::shell("grep -F " STATIC_SUBJECT " " + run.folder + "/perf.data").status == 1);
  BOOST_TEST(difference(run.folder, run.decode()) == "");
}

BOOST_AUTO_TEST_CASE(interrupt_keeps_the_recording_and_leaves_no_process) {
  const test::Scratch scratch;
  const test::Outcome outcome =
      test::shell("cd " + scratch / "" + "; mkfifo out\n" + synth_command +
                  "-o run -- " STATIC_SUBJECT
                  " hang >out &\n"
                  "read line <out; kill -INT $!; wait $!");
  BOOST_TEST(outcome.status == 0);
  const Flows flows = parse_flows(test::read_file(scratch / "run/expected.txt"));
  BOOST_TEST(flows.size() == 2U);
  for (const auto& flow : flows) {
    // A killed orphan may wait a moment to be reaped, but has no command line any more.
    const std::string path = "/proc/" + std::to_string(flow.first) + "/cmdline";
    BOOST_TEST(test::shell("cat " + path).out == "");
  }
}

BOOST_AUTO_TEST_CASE(failure_is_explained_and_leaves_nothing) {
  const Recorded missing("-- /no/such/program");
  BOOST_TEST(missing.outcome.status == 1);
  BOOST_TEST(missing.says("/no/such/program: cannot run: No such file or directory"));
  BOOST_TEST(!std::filesystem::exists(missing.folder));

  BOOST_TEST(Recorded("--cpus 0 -- " STATIC_SUBJECT).outcome.status == 2);
  BOOST_TEST(Recorded("--rename x -- " STATIC_SUBJECT).outcome.status == 2);

  test::Outcome refused;
  test::without_system_call(SYS_ptrace, EPERM,
                            [&] { refused = Recorded("-- " STATIC_SUBJECT).outcome; });
  BOOST_TEST(refused.err.starts_with("ptsb: ptrace is not allowed here (Operation not permitted)"));
}

BOOST_AUTO_TEST_CASE(example_decodes_and_can_be_remade) {
  const std::string example = PTSB_SOURCE_DIR "/examples/hello";
  BOOST_TEST(difference(example, "ptsb decode " + example + " -F tid,ip") == "");

  const test::Scratch scratch;
  const std::string copy = scratch / "hello";
  BOOST_TEST(test::shell("cp -r " + example + ' ' + copy + " && " + copy + "/remake").out ==
             "hello, world\n");
  BOOST_TEST(difference(copy, "ptsb decode " + copy + " -F tid,ip") == "");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::synth

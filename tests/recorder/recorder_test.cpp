// `ptsb record` on made-up machines and with a mock perf. tests/vm runs it with the real one.
#include <fcntl.h>
#include <sys/wait.h>

#include <boost/test/unit_test.hpp>
#include <fstream>

#include "recorder/folder.hpp"
#include "recorder/processes.hpp"
#include "recorder/session.hpp"
#include "support/scratch.hpp"

namespace ptsb::test {
namespace {

using namespace recorder;
namespace fs = std::filesystem;

boost::test_tools::predicate_result has(const std::string& text, std::string_view part) {
  boost::test_tools::predicate_result result(text.find(part) != std::string::npos);
  result.message() << '"' << part << "\" is not in:\n" << text;
  return result;
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "no error";
}

// A plain user on Linux 6.1, with 8 CPUs and 32 GiB.
struct Laptop : Scratch {
  Laptop() {
    for (const char* term : {"cyc", "noretcomp", "psb_period"}) write(pmu + "format/" + term, "");
    write(pmu + "caps/psb_cyc", "1\n");
    write(pmu + "caps/psb_periods", "3f\n");
    write("sys/devices/system/cpu/online", "0-5,8,10\n");
    write("proc/meminfo", "MemTotal:       33554432 kB\n");
    write("proc/sys/kernel/osrelease", "6.1.0-18-amd64\n");
    write("proc/sys/kernel/perf_event_mlock_kb", "516\n");
    write("proc/self/uid_map", "         0          0 4294967295\n");
    set_paranoia(2);
    set_capabilities("0000000000000000");
    set_memlock("8388608");
  }

  void set_paranoia(int level) const {
    write("proc/sys/kernel/perf_event_paranoid", std::to_string(level) + '\n');
  }
  void set_capabilities(const std::string& hex) const {
    write("proc/self/status", "CapPrm:\t0000000000000000\nCapEff:\t" + hex + '\n');
  }
  void set_memlock(const std::string& hard) const {
    write("proc/self/limits", "Max locked memory         65536     " + hard + "     bytes\n");
  }
  void become_root() const {
    set_capabilities("000001ffffffffff");
    write("proc/kcore", "ELF");
  }

  [[nodiscard]] Plan plan(const Wishes& wishes = {}) const {
    return make_plan(wishes, read_machine(path()), perf);
  }
  [[nodiscard]] std::string options(const Wishes& wishes = {}) const {
    return shell_line(plan(wishes).options);
  }
  [[nodiscard]] std::string refusal(const Wishes& wishes = {}) const {
    return error_of([&] { static_cast<void>(plan(wishes)); });
  }

  std::string pmu = "sys/bus/event_source/devices/intel_pt/";
  Perf perf{"perf", {6, 1}};
};

struct MockPerf : Scratch {
  void install(const std::string& script) const {
    fs::permissions(write("perf", "#!/bin/sh\n" + script), fs::perms::owner_all);
  }

  // It notes what its target is when it begins to trace, and writes its output when interrupted.
  void install_working() const {
    install(R"sh(for word; do target=$word; done
      trap 'echo trace >output; echo "[ perf record: Captured ]" >&2; echo lost >&2; exit' INT
      read question
      echo "$question" $(cut -d' ' -f2,3 /proc/$target/stat) >target
      echo ack
      while :; do sleep 0.02; done)sh");
  }

  // Runs a session in a process of its own, which ends as the program did. Gives its wait status.
  [[nodiscard]] int record(const Words& command, pid_t pid = 0) const {
    write("stdin", "input\n");
    const pid_t child = ::fork();
    if (child != 0) return Child(child).wait();
    try {
      fs::current_path(path());
      int stream = 0;
      for (const char* name : {"stdin", "stdout", "stderr"})
        ::dup2(::open(name, O_RDWR | O_CREAT | O_CLOEXEC, 0600), stream++);
      // Boost.Test catches these.
      for (const int signal : {SIGABRT, SIGALRM}) std::signal(signal, SIG_DFL);
      const auto say = [](const std::string& line) {
        std::ofstream("said", std::ios::app) << line << '\n';
      };
      const SessionEnd end = run_session({plan, "./perf", "output", command, pid, say});
      write("end", (!end.began        ? "not begun: "
                    : end.perf_failed ? "failed: "
                                      : "") +
                       end.perf_said);
      end_like(end.wait_status.value_or(0));
    } catch (const std::exception& error) {
      write("end", error.what());
    }
    std::_Exit(99);
  }

  [[nodiscard]] std::string file(const char* name) const { return read_file(path() / name); }

  Plan plan{.options = {"-e", "a b"}};
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(choices, Laptop)

BOOST_AUTO_TEST_CASE(buffers_are_as_large_as_the_user_may_lock) {
  // 516 KiB and an eighth of 8 MiB for each CPU.
  BOOST_TEST(options() == "-e intel_pt//u -m 512K,1M --buildid-mmap --no-bpf-event");
  set_memlock("65536");
  BOOST_TEST(has(options(), "-m 256K,256K "));
  BOOST_TEST(has(refusal({.buffer = 1 << 20}), "lock 1M of trace buffer for each of 8 CPUs"));
  set_paranoia(-1);
  BOOST_TEST(has(options(), "-m 4M,64M "));
  set_paranoia(2);
  set_memlock("unlimited");
  BOOST_TEST(has(options(), "-m 4M,64M "));
}

BOOST_AUTO_TEST_CASE(many_cpus_get_smaller_buffers) {
  become_root();
  write("sys/devices/system/cpu/online", "0-255\n");
  BOOST_TEST(has(options(), "-m 512K,8M "));
  BOOST_TEST(has(refusal({.buffer = 1 << 30}), "more than half of this machine's memory"));
}

BOOST_AUTO_TEST_CASE(the_kernel_takes_rights_and_its_code_takes_root) {
  BOOST_TEST(has(refusal({.kernel = true}), "no right to trace the kernel"));
  set_capabilities("0000004000000000");
  BOOST_TEST(options({.kernel = true}) == "-e intel_pt// -m 512K,1M --buildid-mmap");
  BOOST_TEST(has(plan({.kernel = true}).remarks.at(0), "/proc/kcore"));
  become_root();
  BOOST_TEST(options({.kernel = true}) == "-e intel_pt// -m 4M,64M --buildid-mmap --kcore");
}

BOOST_AUTO_TEST_CASE(capabilities_count_on_perfs_file_but_not_in_a_user_namespace) {
  set_capabilities("000001ffffffffff");
  write("proc/self/uid_map", "         0       1000          1\n");
  BOOST_TEST(has(refusal({.kernel = true}), "no right to trace the kernel"));
  perf.capabilities = 0x4000004000;
  BOOST_TEST(has(options({.kernel = true}), "-e intel_pt// -m 4M,64M "));
}

BOOST_AUTO_TEST_CASE(terms_follow_the_processor) {
  const Wishes wishes{.fine_time = true, .ring = true, .buffer = 100'000};
  BOOST_TEST(has(options(wishes), "-e intel_pt/cyc,psb_period=0/u -m 512K,128K -Se "));
  BOOST_TEST(has(options({.terms = {"noretcomp"}}), "intel_pt/noretcomp/u"));
  BOOST_TEST(has(refusal({.terms = {"ptw=1"}}), "no term 'ptw'; it has cyc, noretcomp"));
  write(pmu + "caps/psb_cyc", "0\n");
  BOOST_TEST(has(options(wishes), "-e intel_pt//u "));
  BOOST_TEST(has(plan(wishes).remarks.at(0), "no CYC"));
}

BOOST_AUTO_TEST_CASE(older_releases_get_only_what_they_know) {
  write("proc/sys/kernel/osrelease", "5.10.0\n");
  BOOST_TEST(options() == "-e intel_pt//u -m 512K,1M --no-bpf-event");
  perf.release = {5, 10};
  BOOST_TEST(!plan().can_ping);
  perf.release = {5, 4};
  BOOST_TEST(has(refusal(), "perf 5.4 is too old"));
}

BOOST_AUTO_TEST_CASE(the_lack_of_intel_pt_is_explained) {
  fs::remove_all(path() / pmu);
  for (const auto& [cpu, reason] : {std::pair{"AuthenticAMD\nflags\t\t: fpu", "not Intel's"},
                                    {"GenuineIntel\nflags\t\t: fpu hypervisor", "virtual machine"},
                                    {"GenuineIntel\nflags\t\t: fpu intel_pt sha", "no driver"},
                                    {"GenuineIntel\nflags\t\t: fpu", "the processor lacks it"}}) {
    write("proc/cpuinfo", std::string("vendor_id\t: ") + cpu + '\n');
    BOOST_TEST(has(refusal(), reason));
    BOOST_TEST(has(refusal(), "ptsb synth"));
  }
}

BOOST_AUTO_TEST_CASE(a_refusal_by_perf_is_explained) {
  const auto why = [&](const std::string& said, const Wishes& wishes = {}) {
    return why_perf_failed(plan(wishes), read_machine(path()), said);
  };
  const std::string denied = "Consider adjusting /proc/sys/kernel/perf_event_paranoid setting";
  BOOST_TEST(has(why(denied), "no right to trace this process"));
  BOOST_TEST(has(why(denied, {.perf_options = {"-C0"}}), "perf_event_paranoid=0"));
  set_paranoia(4);
  BOOST_TEST(has(why(denied), "is 4; run as root, or `sudo sysctl kernel.perf_event_paranoid=2`"));
  BOOST_TEST(has(why("Failed: no support to record build id in mmap events"), "is 4; run as root"));
  BOOST_TEST(has(why("Permission error mapping pages."), "smaller --buffer"));
  BOOST_TEST(has(why("unknown option `x'"), "says:\nunknown option `x'"));
}

BOOST_AUTO_TEST_CASE(further_options_come_last) {
  const Words further{"--filter", "filter main @ a", "--all-cpus"};
  BOOST_TEST(reserved_option(further) == "");
  BOOST_TEST(reserved_option({"-z", "--", "ls"}) == "--");
  BOOST_TEST(
      options({.perf_options = further}).ends_with(" --filter 'filter main @ a' --all-cpus"));
  BOOST_TEST(plan({.perf_options = further}).names_cpus);
}

BOOST_AUTO_TEST_CASE(advice_names_a_larger_buffer_and_the_right_to_it) {
  BOOST_TEST(has(advice(GapCause::trace_truncated, plan()), "--buffer 4M (for which run as root"));
  become_root();
  BOOST_TEST(has(advice(GapCause::trace_truncated, plan()), "--buffer 256M, to a faster disk"));
  BOOST_TEST(has(advice(GapCause::sideband_lost, plan()), "--perf '-m 16M,64M'"));
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_FIXTURE_TEST_SUITE(sessions, MockPerf)

BOOST_AUTO_TEST_CASE(perf_is_found_or_its_package_named) {
  const auto find = [&] { return find_perf("/absent:" + path().string()); };
  BOOST_TEST(has(error_of(find), "no perf in PATH; install linux-perf"));
  install("echo 'WARNING: perf not found for kernel 6.8.0-31' >&2; exit 2");
  BOOST_TEST(has(error_of(find), "no perf for this kernel"));
  BOOST_TEST(has(error_of(find), "kernel 6.8.0-31"));
  install("echo perf version 6.12.rc3.g1234");
  BOOST_TEST((find().release == Release{6, 12}));
}

BOOST_AUTO_TEST_CASE(the_program_waits_for_perf_and_keeps_its_streams_and_status) {
  install_working();
  BOOST_TEST(record({"sh", "-c", "cat; echo error >&2; exit 7"}) == W_EXITCODE(7, 0));
  BOOST_TEST(file("target") == "ping (sh) T\n");
  BOOST_TEST(file("stdout") == "input\n");
  BOOST_TEST(file("stderr") == "error\n");
  BOOST_TEST(file("output") == "trace\n");
  BOOST_TEST(file("end") == "lost\n");
  BOOST_TEST(has(file("said"), "./perf record -e 'a b' -o output --control fd:0,1 -p "));
}

BOOST_AUTO_TEST_CASE(a_signal_goes_to_the_program_and_the_trace_is_kept) {
  install_working();
  for (const int signal : {SIGTERM, SIGUSR2}) {
    fs::remove(path() / "output");
    const std::string script = "kill -" + std::to_string(signal) + " $PPID; exec sleep 30";
    BOOST_TEST(record({"sh", "-c", script}) == W_EXITCODE(0, signal));
    BOOST_TEST(file("output") == "trace\n");
  }
}

BOOST_AUTO_TEST_CASE(sigint_ends_a_scripts_background_job) {
  install_working();
  const auto before = std::signal(SIGINT, SIG_IGN);
  BOOST_TEST(record({"sh", "-c", "kill -INT $PPID; exec sleep 30"}) == W_EXITCODE(0, SIGTERM));
  std::signal(SIGINT, before);
  BOOST_TEST(file("output") == "trace\n");
}

BOOST_AUTO_TEST_CASE(a_running_process_outlives_its_recording) {
  Child process(start_stopped({"sleep", "30"}));
  install(R"sh(trap 'echo trace >output; exit' INT
    echo ack
    until grep -q 'until it ends' said; do sleep 0.02; done
    kill -TERM $PPID
    while :; do sleep 0.02; done)sh");
  BOOST_TEST(record({}, process.pid()) == 0);
  BOOST_TEST(file("output") == "trace\n");
  BOOST_TEST(!process.ending().has_value());
}

BOOST_AUTO_TEST_CASE(the_program_does_not_run_unless_perf_traces) {
  install("echo refused >&2; exit 255");
  BOOST_TEST(record({"touch", "ran"}) == 0);
  BOOST_TEST(file("end") == "not begun: refused\n");
  install("kill -TERM $PPID; exec sleep 30");
  BOOST_TEST(record({"touch", "ran"}) == W_EXITCODE(0, SIGTERM));
  BOOST_TEST(!exists(path() / "ran"));
}

BOOST_AUTO_TEST_CASE(the_program_goes_on_when_perf_fails) {
  install("echo ack; echo 'No space left' >&2; exit 1");
  BOOST_TEST(record({"sh", "-c", "until grep -q unrecorded said; do sleep 0.02; done; exit 5"}) ==
             W_EXITCODE(5, 0));
  BOOST_TEST(file("end") == "failed: No space left\n");
}

BOOST_AUTO_TEST_CASE(with_a_filter_perf_attaches_before_the_program_is_loaded) {
  install_working();
  plan.has_filter = true;
  BOOST_TEST(record({"./absent"}) == W_EXITCODE(127, 0));
  BOOST_TEST(file("target") == "ping (test_recorder) T\n");
  BOOST_TEST(file("stderr") == "ptsb: cannot run ./absent: No such file or directory\n");
}

BOOST_AUTO_TEST_CASE(a_command_that_cannot_run_starts_no_perf) {
  BOOST_TEST(record({"./stdin"}) == W_EXITCODE(99, 0));
  BOOST_TEST(file("end") == "cannot run ./stdin: Permission denied");
  BOOST_TEST(!exists(path() / "said"));
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_FIXTURE_TEST_CASE(no_recording_is_replaced, Scratch) {
  const WorkingIn here(path());
  BOOST_TEST(Folder("").name() == "recording-1");
  write("recording-9/perf.data", "earlier");
  const Folder next("");
  BOOST_TEST(next.name() == "recording-10");
  BOOST_TEST((fs::status("recording-10").permissions() == fs::perms::owner_all));
  BOOST_TEST(has(error_of([] { const Folder taken("recording-9"); }), "is in the way"));
  next.abandon();
  Folder("recording-1").abandon();
  BOOST_TEST(shell("ls").out == "recording-1\nrecording-9\n");
}

BOOST_FIXTURE_TEST_CASE(bash_reads_a_printed_line_back, Scratch) {
  const Words words{"printf", "<%s>", "", "a b", "it's", "$x*", "\n\\é"};
  BOOST_TEST(shell("bash " + write("line", shell_line(words))).out == "<><a b><it's><$x*><\n\\é>");
  BOOST_TEST(shell_words(R"( -z  'a "b' c\ d "" )").value_or(Words{}) ==
             (Words{"-z", "a \"b", "c d", ""}));
}

BOOST_FIXTURE_TEST_CASE(a_programs_words_are_not_split, Scratch) {
  BOOST_TEST(has(shell("ptsb synth -o " + *this / "run" + " -- '[a,b]'").err, "[a,b]"));
}

BOOST_AUTO_TEST_CASE(wrong_usage_is_refused_on_any_machine) {
  for (const auto& [arguments, message] :
       {std::pair{"", "either a command"},
        {"-p 1 -- true", "either a command"},
        {"-a -- true", "perf's options in --perf"},
        {"-p 0", "needs a process id"},
        {"--last 0 -- true", "is no size"},
        {"--last 2G -- true", "is no size"},
        {"--buffer 4X -- true", "is no size"},
        {"--last 4M --buffer 4M -- true", "leave out --buffer"},
        {"--perf \"'\" -- true", "quote is left open"},
        {"--perf '-z --output=x' -- true", "for '--output', run perf record"}}) {
    const Outcome outcome = shell(std::string("ptsb record ") + arguments);
    BOOST_TEST(outcome.status == 2, arguments);
    BOOST_TEST(has(outcome.err, message));
  }
}

}  // namespace ptsb::test

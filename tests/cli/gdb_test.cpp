// Drives the real gdb in batch mode, and the stub by hand.
#include <fmt/core.h>

#include <numeric>

#include "real_program.hpp"

namespace ptsb::test {
namespace {

struct Debugging : RealProgram {
  // Both outputs, in order. Afterwards, no temporary file may be left.
  [[nodiscard]] std::string session(const std::string& start,
                                    const std::vector<std::string>& commands) const {
    std::string line = "mkdir -p tmp && TMPDIR=$PWD/tmp " + start + " -nx -batch";
    for (const std::string& command : commands) line += " -ex '" + command + "'";
    std::string text = run(line + " 2>&1").out;
    BOOST_TEST(std::filesystem::is_empty(path() / "tmp"));
    BOOST_TEST(!contains(text, "Python Exception"), text);
    return text;
  }
  [[nodiscard]] std::string gdb(const std::string& options,
                                const std::vector<std::string>& commands) const {
    return session("ptsb gdb " + options + " --", commands);
  }

  void record_static(const std::string& end) const {
    if (!std::filesystem::exists(path() / "program"))
      build(PTSB_C_COMPILER, "debugged.c", "-O0 -static -pthread -fno-stack-clash-protection");
    std::filesystem::remove_all(path() / "trace");
    record(end);
  }

  // gdb writes the core file, since the machine's settings may keep the kernel from doing so.
  void write_core(const std::string& end) const {
    const std::string live = session("gdb", {"file program", "run " + end, "gcore core"});
    BOOST_TEST_REQUIRE(contains(live, "Saved corefile"));
    std::string core = read_file(path() / "core");
    // It is of another run, so it gets the recorded pid: in NT_PRPSINFO and in NT_PRSTATUS.
    const std::uint32_t pid = 1000;
    for (const auto& [type, offset] : {std::pair('\3', 24U), {'\1', 32U}}) {
      const std::size_t note = core.find(type + std::string("\0\0\0CORE\0", 8));
      core.replace(note + 12 + offset, sizeof pid, reinterpret_cast<const char*>(&pid), sizeof pid);
    }
    write("core", core);
  }

  // The replies to these bytes.
  [[nodiscard]] std::string replies(const std::string& bytes) const {
    write("packets", bytes);
    return output("ptsb gdbserver . <packets");
  }
};

// The functions of each backtrace, such as "inner outer main; outer main".
std::string backtraces(const std::string& text) {
  std::istringstream lines(text);
  std::string all;
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with('#') || line.find(" (") == std::string::npos) continue;
    line.resize(line.find(" ("));
    if (!all.empty()) all += line.starts_with("#0 ") ? "; " : " ";
    all += line.substr(line.rfind(' ') + 1);
  }
  return all;
}

std::string gdb_packet(const std::string& data) {
  return fmt::format("${}#{:02x}", data, std::accumulate(data.begin(), data.end(), 0U) & 0xffU);
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(debugger, Debugging)

BOOST_AUTO_TEST_CASE(a_smashed_stack_is_whole_and_steps_both_ways_in_a_short_window) {
  record_static("fault");
  const std::string text =
      gdb("trace -n 500", {"bt", "p counter", "reverse-finish", "bt", "reverse-next",
                           "reverse-next", "tbreak twice", "reverse-continue", "bt", "finish", "bt",
                           "continue", "bt", "record function-call-history", "reverse-continue"});
  BOOST_TEST(backtraces(text) ==
             "fault smash middle outer main; smash middle outer main; twice middle outer main; "
             "middle outer main; fault smash middle outer main");
  BOOST_TEST(contains(text, "$1 = <unavailable>"));
  BOOST_TEST(contains(text, "\t  frame[0] = frame[1]"));
  BOOST_TEST(!contains(text, " = 0\n"), text);
  BOOST_TEST(contains(text, "\tsmash\n"));
  BOOST_TEST(contains(text, "ptsb: here: only the calls that led to the served window"));

  // `middle` and `outer` were entered before the window.
  const std::string back = "reverse-finish";
  BOOST_TEST(backtraces(gdb("trace -n 500", {back, back, back, "bt", back, "bt"})) ==
             "outer main; main");

  const std::string plain = session("gdb -ex 'target remote | ptsb gdbserver trace -n 500'",
                                    {"p counter", "reverse-stepi", "bt"});
  BOOST_TEST(contains(plain, "Cannot access memory"));
  BOOST_TEST(backtraces(plain) == "fault smash middle outer main");
}

BOOST_AUTO_TEST_CASE(a_core_gives_variables_at_the_end_only) {
  record_static("return");
  BOOST_TEST(backtraces(gdb("trace -n 500", {"bt"})) == "smash middle outer main");

  write_core("return");
  const std::string text =
      gdb("trace -n 500 --core core", {"bt", "p counter", "p/x *(long*)$sp", "reverse-step",
                                       "p counter", "p $sp", "continue", "p counter"});
  BOOST_TEST(backtraces(text) == "smash middle outer main");
  for (const char* value :
       {"$1 = 301", "$2 = 0x41414140", "$3 = <unavailable>", "$4 = <unavailable>", "$5 = 301"})
    BOOST_TEST(contains(text, value));

  // In a trace that --repeatable makes, times start at one second.
  const std::string earlier = gdb("trace -n 50 --core core --time ,1.00001", {"p counter"});
  BOOST_TEST(contains(earlier, "$1 = <unavailable>"));
  BOOST_TEST(!contains(earlier, "SIGSEGV"), earlier);
  BOOST_TEST(!contains(run("ptsb last trace --core core --time ,1.00001").out, "SIGSEGV"));
  BOOST_TEST(contains(run("ptsb last trace --core core --time ,100").out, "SIGSEGV"));
}

// The trace cannot count the rounds of a recursion with no conditional branch.
BOOST_AUTO_TEST_CASE(a_core_gives_the_frames_of_an_endless_recursion) {
  record_static("overflow");
  write_core("overflow");
  const std::string live = backtraces(session("gdb", {"file program", "run overflow", "bt"}));
  BOOST_TEST(contains(live, "descend descend middle outer main"));
  BOOST_TEST(backtraces(gdb("trace -n 300 --core core", {"bt"})) == live);
}

BOOST_AUTO_TEST_CASE(threads_and_signal_handlers_keep_their_callers_and_names) {
  record_static("thread_signal_handler_fault");
  const std::string text =
      gdb("trace", {"bt", "tbreak twice", "reverse-continue", "bt", "tbreak on_harmless_signal",
                    "reverse-continue", "info threads", "thread 2", "bt"});
  BOOST_TEST(contains(backtraces(text),
                      " on_signal fault smash middle outer main; twice middle outer main; "));
  BOOST_TEST(contains(backtraces(text), " waiter start_thread "));
  BOOST_TEST(contains(text, "Temporary breakpoint 2, on_harmless_signal"));
  BOOST_TEST(contains(text, "ptsb: passed: a signal handler starts"));
  BOOST_TEST(contains(text, R"("<"'&$#}*`|\x0a\xff")"));
}

BOOST_AUTO_TEST_CASE(the_process_that_crashed_is_served_unless_another_is_chosen) {
  record_static("fork_pointer");
  const std::string child = gdb("trace -n 300", {"bt"});
  BOOST_TEST(contains(child, "it called 0x1234, where no code is mapped"));
  BOOST_TEST(backtraces(child) == "middle outer main");
  BOOST_TEST(contains(backtraces(gdb("trace -n 300 --pid 1000", {"bt"})), "exit"));
}

BOOST_AUTO_TEST_CASE(an_inlined_function_does_not_hide_the_one_that_holds_it) {
  record_static("inlined");
  BOOST_TEST(backtraces(gdb("trace -n 300", {"bt"})) == "inlined_fault middle outer main");
}

// A compiler moves unlikely code, such as a call of abort, to a function of its own.
BOOST_AUTO_TEST_CASE(callers_before_the_window_outlast_a_branch_to_cold_code) {
  record_static("cold");
  const std::string text = gdb("trace -n 300", {"bt", "reverse-finish", "bt"});
  BOOST_TEST(backtraces(text) == "fault hot[cold] middle outer main; hot[cold] middle outer main");
  // These windows start inside `fault`, and just after the call of it and the branch.
  for (const std::string size : {"3", "5", "7"}) {
    BOOST_TEST(backtraces(session("gdb -ex 'target remote | ptsb gdbserver trace -n " + size + "'",
                                  {"reverse-stepi", "bt"})) == "fault hot[cold] middle outer main");
  }
}

BOOST_AUTO_TEST_CASE(a_history_starts_at_the_last_exec) {
  record_static("exec");
  const std::string text = gdb("trace", {"break execl", "reverse-continue", "bt"});
  BOOST_TEST(backtraces(text) == "_start");
}

BOOST_AUTO_TEST_CASE(libraries_and_debug_files_come_from_a_folder_that_has_moved) {
  for (const std::string name : {"first", "second"}) {
    write(name + ".c", "int " + name + "(void) { return 1; }\n");
    BOOST_TEST(output(fmt::format("'{0}' -g -shared -fPIC {1}.c -o {1}.so", PTSB_C_COMPILER, name))
                   .empty());
  }
  build(PTSB_C_COMPILER, "debugged.c", "-O0 -DDYNAMIC -fPIE -pie -pthread");
  // The program gets a hostile name, a separate debug file, and a script that gdb would load.
  write("script", R"sh(set -e
name=$(printf '%s\033\n%s' '$(touch hit)`touch hit`' "|#'\" x")
objcopy --only-keep-debug program program.debug
objcopy -g --add-gnu-debuglink=program.debug program "$name"
ptsb synth --repeatable -o trace -- "./$name" abort || true
cp program.debug "trace/sysroot$PWD"
ptsb pack trace --debug-files -o packed
echo 'shell touch hit' >"packed/sysroot$PWD/$name-gdb.gdb"
rm -r trace program* ./*.so "$name"
mv packed "it's | moved")sh");
  const Outcome packed = run("sh script");
  BOOST_TEST_REQUIRE(packed.status == 0, packed.err);

  const std::string text =
      session(R"(ptsb gdb "it's | moved" -n 40000 -- -iex 'set auto-load safe-path /')",
              {"bt", "tbreak __vdso_clock_gettime", "reverse-continue", "tbreak second",
               "reverse-continue", "bt", "monitor gaps"});
  BOOST_TEST(contains(backtraces(text), "abort middle outer main; second call_library main"));
  BOOST_TEST(contains(text, ") at debugged.c:"));
  BOOST_TEST(contains(text, "linux-vdso.so"));
  BOOST_TEST(contains(text, "first.so ran, and was replaced later"));
  BOOST_TEST(!contains(text, "\033"), text);
  BOOST_TEST(!std::filesystem::exists(path() / "hit"));
  BOOST_TEST(
      contains(session("gdb -ex 'target remote | ptsb gdbserver it* -n 100'", {"info line middle"}),
               "of \"debugged.c\""));
}

BOOST_AUTO_TEST_CASE(a_gap_is_told_with_its_cause) {
  synth::Story story;
  story.launches(100, "one")
      .maps(small_program())
      .runs("TT")
      .loses(synth::Loss::overflow)
      .runs("TT")
      .recovers()
      .runs("TN")
      .exits();
  story.finish().save(path());
  const std::string text = gdb(".", {"reverse-continue"});
  BOOST_TEST(contains(text, ": a gap, overflow"));
  BOOST_TEST(contains(text, "ptsb: passed: a gap, overflow"));
}

BOOST_AUTO_TEST_CASE(doubt_is_told_at_the_start_at_a_stop_and_on_request) {
  synth::Story story;
  story.launches(100, "one")
      .maps(small_program())
      .runs("TT")
      .loses(synth::Loss::partial)
      .runs("TTN")
      .recovers()
      .exits();
  story.finish().save(path());
  const std::string text = gdb(".", {"reverse-stepi", "echo then\\n", "monitor gaps"});
  const std::string doubt = "uncertain, partial_trace: ";
  BOOST_TEST(contains(text.substr(0, text.find("Target is")), ": " + doubt), text);
  BOOST_TEST(contains(text, "ptsb: here: " + doubt), text);
  BOOST_TEST(contains(text.substr(text.find("then\n")), ": " + doubt), text);
}

BOOST_AUTO_TEST_CASE(bad_packets_get_errors_and_signals_do_not_end_the_stub) {
  synth::Story story;
  story.launches(100, "one").maps(small_program()).runs("TN").exits();
  story.finish().save(path());

  std::string sent = "noise$m10$g#00", expected = "-";
  for (const std::string& bad : std::vector<std::string>{
           "m", "m1000", "m1000,2z", "m1000z,2", "m10000000000000000,1",
           "mffffffffffffffff,ffffffffffffffff", "Hgp1.1", "Hx", "T", "Z0", "Z2,1000,4",
           "M1000,1:00", "qRcmd,1", "qXfer:threads", "qXfer:threads:read::ffffffffffffffff,1",
           "qXfer:features:read:../x:0,1", "qptsb.stack:", std::string(100'000, 'm')}) {
    sent += gdb_packet(bad);
    expected += '+' + gdb_packet("E01");
  }
  BOOST_TEST(replies(sent + gdb_packet("") + gdb_packet("m1005,2") + "$cut") ==
             expected + '+' + gdb_packet("") + '+' + gdb_packet("0f05"));

  // A shell that gdb starts is the grandchild of ptsb.
  const std::string text =
      gdb(".", {"shell kill -INT $(cut -d\" \" -f4 /proc/$PPID/stat)", "monitor help"});
  BOOST_TEST(contains(text, "monitor gaps [TID]"));
  // SIGTERM ends gdb, which needs the stub until it has detached.
  const std::string ended =
      session("env --default-signal=HUP ptsb gdb . --",
              {"shell kill -TERM $(cut -d\" \" -f4 /proc/$PPID/stat); sleep 1"});
  BOOST_TEST(contains(ended, "detached]"), ended);
  BOOST_TEST(run("ptsb gdb . -- -nx -batch -ex 'quit 7'").status == 7);
  const Outcome missing = run("ptsb gdb . --gdb no-such-gdb");
  BOOST_TEST(missing.status == 1);
  BOOST_TEST(contains(missing.err, "install gdb"));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test

// What `last`, `calls` and `decode` say of compiled programs.
#include "real_program.hpp"

namespace ptsb::test {
namespace {

struct EndingProgram : RealProgram {
  EndingProgram() { build(PTSB_C_COMPILER, "ends.c", "-static -pthread -fcf-protection=none"); }

  [[nodiscard]] std::string headline(const std::string& end) const {
    record(end);
    return run("ptsb last trace | head -1").out;
  }
};

struct OptimizedProgram : RealProgram {
  OptimizedProgram() { record(PTSB_CXX_COMPILER, "optimized.cpp", "-static"); }

  // The last column, with its indentation.
  [[nodiscard]] std::string calls(const std::string& options) const {
    return output("ptsb calls trace " + options + " | tail -n +2 | cut -c 54-");
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(what_happened, EndingProgram)

BOOST_AUTO_TEST_CASE(the_headline_has_the_thread_the_line_and_the_signal) {
  BOOST_TEST(
      contains(headline("null"),
               "Thread 1000 (program) crashed or was killed in fetch at ends.c:16: it stopped "
               "before `mov eax, [rdi]`"));
  BOOST_TEST(contains(
      headline("pointer"),
      "crashed with SIGSEGV in main at ends.c:54: it called 0x1234, where no code is mapped."));
  const std::string divide = headline("divide");
  BOOST_TEST(contains(divide, "crashed or was killed in main at ends.c:55"));
  BOOST_TEST(contains(divide, "which can fault with SIGFPE."));
  BOOST_TEST(contains(headline("trap"), "crashed with SIGILL in main at ends.c:56"));
  BOOST_TEST(
      contains(headline("abort"), "raised SIGABRT in abort, called from main at ends.c:57."));
  BOOST_TEST(contains(headline("term"), "raised SIGTERM in raise, called from main at ends.c:58."));
  BOOST_TEST(contains(headline("quiet"), "Thread 1000 (program) exited at "));
}

BOOST_AUTO_TEST_CASE(a_crash_reporter_does_not_hide_the_fault) {
  const std::string aborted = headline("handler_aborts,null");
  BOOST_TEST(contains(aborted, " in fetch at ends.c:16: "));
  BOOST_TEST(contains(aborted,
                      "Its signal handler, aborts, then ran and ended in abort, called from aborts "
                      "at ends.c:18, with SIGABRT."));
  BOOST_TEST(json_values(output("ptsb last trace --json"),
                         {"/handled_fault/stopped_before/symbol"}) == "fetch");
  BOOST_TEST(contains(output("ptsb calls trace --function fetch"), "aborts [signal]"));
  BOOST_TEST(contains(headline("handler_raises,pointer"),
                      "crashed with SIGSEGV in main at ends.c:54: it called 0x1234"));
}

BOOST_AUTO_TEST_CASE(a_crash_reporter_does_not_hide_an_abort_or_a_breakpoint) {
  BOOST_TEST(contains(headline("reporter"),
                      "raised SIGABRT in abort, called from aborts at ends.c:18. Its signal "
                      "handler, raises_again, then ran"));
  BOOST_TEST(contains(headline("breakpoint"), "crashed with SIGTRAP in more_ends"));
  BOOST_TEST(contains(headline("reraises,pipe"), "got a signal in wait_for_exit"));
}

BOOST_AUTO_TEST_CASE(a_crash_in_the_handler_of_a_harmless_signal_is_told) {
  const std::string line = headline("bad_handler");
  BOOST_TEST(contains(line, "crashed "), line);
  BOOST_TEST(contains(line, "it called 0x1234"), line);
}

BOOST_AUTO_TEST_CASE(a_thread_that_kills_its_process_is_not_waiting) {
  BOOST_TEST(contains(headline("spinner,kill"), "Thread 1000 (program) sent a signal in kill"));
}

BOOST_AUTO_TEST_CASE(a_process_that_exits_is_in_no_deadlock) {
  BOOST_TEST(contains(headline("waiters"), "Thread 1000 (program) exited at "));
  BOOST_TEST(!contains(run("ptsb last trace --tid 1001").out, "deadlock"));
}

BOOST_AUTO_TEST_CASE(the_headline_needs_no_lines_and_an_exit_no_names) {
  BOOST_TEST_REQUIRE(run("strip -g program").status == 0);
  BOOST_TEST(contains(headline("abort"), "raised SIGABRT"));
  const std::string killed = headline("pipe");
  BOOST_TEST(contains(killed, "was waiting in wait_for_exit"), killed);
  BOOST_TEST(contains(killed, "Its process then ended with no call of exit seen"), killed);
  BOOST_TEST_REQUIRE(run("strip program").status == 0);
  BOOST_TEST(contains(headline("quiet"), "exited at "));
}

BOOST_AUTO_TEST_CASE(builtin_longjmp_starts_no_coroutine) {
  record("builtin");
  BOOST_TEST(contains(output("ptsb export trace --format folded"),
                      ";more_ends;sets_jump;probe_after_jump "));
}

BOOST_AUTO_TEST_CASE(a_thread_that_was_only_running_is_not_blamed) {
  BOOST_TEST(
      contains(headline("spinner,null"), "Thread 1000 (program) crashed or was killed in fetch"));
}

BOOST_AUTO_TEST_CASE(a_new_thread_has_a_whole_stack_and_a_child_that_of_its_parent) {
  record("births");
  BOOST_TEST(stack_at("probe_in_child") == "main;spawn;probe_in_child");
  const std::string end = output("ptsb last trace");
  BOOST_TEST(!contains(end, "outer frames"), end);
  BOOST_TEST(contains(output("ptsb export trace --format folded --comm worker"),
                      ";start_thread;renames_itself;probe_after_rename "));
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_FIXTURE_TEST_SUITE(optimized_code, OptimizedProgram)

BOOST_AUTO_TEST_CASE(inlined_functions_are_frames_on_request) {
  BOOST_TEST(calls("--function run") == "W::run(int)\n  int twice<int>(int)\n");
  // g++ gives no scope for a function that has no symbol and no linkage.
  const std::string without_scope = " | sed 's/(anonymous namespace):://'";
  BOOST_TEST(calls("--function run --inline --short-names" + without_scope)
                 .starts_with("W::run\n  folded_in [inlined]\n    twice\n"));
  BOOST_TEST(
      contains(output("ptsb export trace --format folded --inline --short-names" + without_scope),
               ";main;W::run;folded_in_[i];twice "));
  BOOST_TEST(contains(output("ptsb export trace --format perfetto --inline --short-names"),
                      "folded_in [inlined]\""));
}

BOOST_AUTO_TEST_CASE(an_inlined_function_can_be_chosen) {
  BOOST_TEST(contains(calls("--function folded_in"), " [inlined]\n  int twice<int>(int)\n"));
  const std::string lines = output(
      "ptsb decode trace --function folded_in -F srcline | grep -o '^[^ ]*' | sed 's,.*/,,' | sort "
      "-u");
  BOOST_TEST(contains(lines, "optimized.cpp:13\n"));
  BOOST_TEST(contains(lines, "optimized.cpp:6\n"));
  BOOST_TEST(!contains(lines, "optimized.cpp:23\n"), lines);
}

BOOST_AUTO_TEST_CASE(decode_keeps_the_instructions_of_each_call) {
  BOOST_TEST(output("ptsb decode trace --function twice -F ip,sym") ==
             output("ptsb decode trace -F ip,sym | grep twice"));
  BOOST_TEST(contains(run("ptsb decode trace --function twise").err, "twise; nearest: twice"));
}

BOOST_AUTO_TEST_CASE(each_call_comes_with_its_callers) {
  const std::string lines = output("ptsb calls trace --function twice --stack --json");
  BOOST_TEST(json_values(lines.substr(0, lines.find('\n')),
                         {"/stack/1/source/0/line", "/stack/1/source/1/line",
                          "/stack/2/function"}) == "14 23 main");
  BOOST_TEST(json_values(output("ptsb last trace --at twice --json"),
                         {"/stack/1/function", "/stack/1/source/0/line"}) == "main 27");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test

// Call stacks of compiled programs, recorded with `ptsb synth`.
#include "real_program.hpp"

namespace ptsb::test {

BOOST_FIXTURE_TEST_SUITE(real_programs, RealProgram)

BOOST_AUTO_TEST_CASE(stacks_survive_signals_longjmp_tail_calls_and_threads) {
  record(PTSB_C_COMPILER, "detours.c", "-pthread -Wl,-z,lazy");
  const std::string handler = stack_at("probe_in_handler");
  BOOST_TEST(handler.starts_with("main;signalled;raise;"), handler);
  BOOST_TEST(handler.ends_with(";on_signal;probe_in_handler"), handler);
  BOOST_TEST(stack_at("probe_after_signal") == "main;signalled;probe_after_signal");
  BOOST_TEST(stack_at("probe_after_longjmp") == "main;descend;descend;probe_after_longjmp");
  BOOST_TEST(stack_at("probe_after_tail_call") == "main;tail_callee;probe_after_tail_call");
  BOOST_TEST(stack_at("probe_in_callback").starts_with("main;qsort"));
  BOOST_TEST(stack_at("probe_in_thread", "worker") == "worker;probe_in_thread");
  BOOST_TEST(folded.find("[unknown]") == std::string::npos);
  BOOST_TEST(contains(output("ptsb decode trace -F sym"), "\nraise@plt\n"));
}

BOOST_AUTO_TEST_CASE(a_program_with_no_build_id_is_named_and_refused_once_it_is_rebuilt) {
  record(PTSB_C_COMPILER, "detours.c", "-pthread -Wl,--build-id=none");
  const std::string named =
      "ptsb: unverified, for want of a recorded build id: " + (*this / "program") + '\n';
  for (const std::string command :
       {"decode", "stat", "last", "calls", "check", "export --format folded", "pack -o packed"}) {
    const Outcome outcome = run("ptsb " + command + " trace >/dev/null");
    BOOST_TEST(outcome.status == 0, command);
    BOOST_TEST(contains(outcome.err, named));
  }
  const Outcome rebuilt = run("touch -d '1 second' program; ptsb calls trace/perf.data");
  BOOST_TEST(rebuilt.status == 3);
  BOOST_TEST(contains(rebuilt.err, "/program was changed after the recording was made"));
}

BOOST_AUTO_TEST_CASE(stacks_survive_exceptions) {
  record(PTSB_CXX_COMPILER, "throws.cpp", own_cxx_library);
  BOOST_TEST(stack_at("probe_in_cleanup()") ==
             "main;nest(int);nest(int);nest(int);probe_in_cleanup()");
  BOOST_TEST(stack_at("probe_in_catch()") == "main;nest(int);probe_in_catch()");
  BOOST_TEST(stack_at("probe_afterwards()") == "main;probe_afterwards()");
}

BOOST_AUTO_TEST_CASE(the_instruction_that_faults_is_the_innermost_frame) {
  record(PTSB_C_COMPILER, "null_read.c", "-static -fcf-protection=none");
  const std::string end = output("ptsb last trace --json");
  BOOST_TEST(json_values(end, {"/stack/0/function", "/stack/0/source/0/line"}) == "fetch 4");
  BOOST_TEST(json_values(end, {"/stack/1/function", "/stack/1/source/0/line"}) == "main 6");
}

BOOST_AUTO_TEST_CASE(a_stripped_program_takes_its_names_from_a_separate_debug_file) {
  record(PTSB_C_COMPILER, "null_read.c",
         "-static && objcopy --only-keep-debug program program.debug && "
         "objcopy --strip-all --add-gnu-debuglink=program.debug program");
  const std::string without = output("rm -rf trace/sysroot/.debug; ptsb last trace --json");
  BOOST_TEST(json_values(without, {"/stack/1/function"}).starts_with("program@0x"));
  const std::string with =
      output("cp program.debug \"trace/sysroot$(pwd -P)\"; ptsb last trace --json");
  BOOST_TEST(json_values(with, {"/stack/1/function", "/stack/1/source/0/line"}) == "main 6");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test

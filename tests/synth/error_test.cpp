// An impossible story is an error that names the step.
#include "listings.hpp"

namespace ptsb::synth {
namespace {

// The story's first two steps launch thread 100 and map `code`.
std::string error_of(std::string_view code, const std::function<void(Story&, Thread&)>& tell,
                     const Options& options = {}) {
  try {
    OneThread a(code, options);
    tell(a.story, a.thread);
  } catch (const StoryError& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace

BOOST_AUTO_TEST_SUITE(errors)

BOOST_AUTO_TEST_CASE(code_that_cannot_run_as_told) {
  BOOST_TEST(error_of("ffe0", [](Story&, Thread& a) { a.runs("", {0x2000}); }) ==
             "step 3 (thread 100 runs): there is no code at 0x2000");
  BOOST_TEST(error_of("06", [](Story&, Thread& a) { a.steps(1); }) ==
             "step 3 (thread 100 steps): the bytes 06 at 0x1000 are no instruction");
  BOOST_TEST(error_of("7400", [](Story&, Thread& a) { a.runs("", {0x1000}); }) ==
             "step 3 (thread 100 runs): the branch at 0x1000 needs an outcome");
  BOOST_TEST(error_of("90 90 90", [](Story&, Thread& a) {
               a.executes({0x1000, 0x1002});
             }) == "step 3 (thread 100 executes): the instruction at 0x1000 cannot lead to 0x1002");
  BOOST_TEST(error_of("90", [](Story&, Thread& a) { a.steps(1, "T"); }) ==
             "step 3 (thread 100 steps): 1 outcomes and 0 targets are left over");
  BOOST_TEST(error_of("ebfe", [](Story&, Thread& a) { a.runs(); }) ==
             "step 3 (thread 100 runs): the code loops for ever near 0x1000");
  BOOST_TEST(error_of("90", [](Story&, Thread& a) { a.runs(); }, {.kernel = true}) ==
             "step 3 (thread 100 runs): the kernel is traced but has no code; see Story::kernel()");
}

BOOST_AUTO_TEST_CASE(what_no_kernel_would_do) {
  BOOST_TEST(error_of("90", [](Story&, Thread& a) { a.exits().renames("b"); }) ==
             "step 4 (thread 100 renames): it has exited");
  BOOST_TEST(error_of("90", [](Story&, Thread& a) { a.forks(100); }) ==
             "step 3 (thread 100 forks): the id 100 is in use");
  BOOST_TEST(error_of("90", [](Story&, Thread& a) { a.on(4); }) ==
             "step 3 (thread 100 on): there is no CPU 4; see Options::cpus");
  BOOST_TEST(error_of("90", [](Story& story, Thread&) { story.at(2'000'000'000).at(5); }) ==
             "step 4 (at): the time is already 2000000000");
  BOOST_TEST(error_of("90", [](Story& story, Thread&) { story.idle(1).forks(5); }) ==
             "step 4 (thread 0 forks): the idle task is no process");
  BOOST_TEST(error_of("90", [](Story&, Thread& a) {
               a.maps(0, std::string(70000, 'x'));
             }).starts_with("step 3 (thread 100 maps): "));
}

BOOST_AUTO_TEST_CASE(steps_that_do_not_go_together) {
  BOOST_TEST(error_of("90", [](Story&, Thread& a) { a.hands_cpu_to(a); }) ==
             "step 3 (thread 100 hands_cpu_to): only another live thread can take its CPU");
  BOOST_TEST(error_of("90", [](Story&, Thread& a) { a.remaps(0x5000, 0x1000, 0x6000); }) ==
             "step 3 (thread 100 remaps): nothing is mapped at 0x5000");
  BOOST_TEST(error_of("90", [](Story&, Thread& a) {
               a.loses(Loss::paused).loses(Loss::records);
             }) == "step 4 (thread 100 loses): the recording is paused");
  BOOST_TEST(error_of("90", [](Story&, Thread& a) {
               a.loses(Loss::records).loses(Loss::paused);
             }) == "step 4 (thread 100 loses): a buffer has not recovered from its last loss");
}

BOOST_AUTO_TEST_CASE(what_no_recording_could_hold) {
  BOOST_TEST(error_of("90", [](Story&, Thread& a) {
               a.maps(0x2000, "/a", hex("cc"));
             }).starts_with("step 3 (thread 100 maps): other code was already mapped as /a;"));
  BOOST_TEST(error_of("90", [](Story&, Thread& a) { a.writes_code(UINT64_MAX, hex("9090")); }) ==
             "step 3 (thread 100 writes_code): the code passes the end of the address space");
  BOOST_TEST(error_of("90", [](Story& story, Thread& a) { story.finish(), a.exits(); }) ==
             "step 4 (thread 100 exits): the story is over");
  BOOST_TEST(error_of("90", [](Story&, Thread&) {}, {.cpus = 0}) ==
             "options: there must be 1 to 4096 CPUs");
  BOOST_TEST(error_of("90 f", [](Story&, Thread&) {}) == "hex: \"f\" is not two hex digits");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::synth

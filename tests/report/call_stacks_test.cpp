#include <boost/test/unit_test.hpp>

#include "scene.hpp"

namespace ptsb::test {
BOOST_AUTO_TEST_SUITE(call_stacks)

BOOST_AUTO_TEST_CASE(calls_nest_and_returns_unnest) {
  Scene scene;
  BOOST_TEST(scene.runs("main:call f:if f+2:call* g").stack() == "main f g");
  BOOST_TEST(scene.runs("g+1:ret f+3:ret main+1").stack() == "main");
}

BOOST_AUTO_TEST_CASE(each_frame_is_at_its_call) {
  const auto frames = Scene().runs("main+2:call f f+1").frames();
  BOOST_TEST(raw(frames.at(0).at.address) == 0x102cU);
  BOOST_TEST(raw(frames.at(1).at.address) == 0x111cU);
}

BOOST_AUTO_TEST_CASE(a_branch_that_never_arrives_leaves_the_stack_as_it_was) {
  BOOST_TEST(Scene().runs("main:call f:call*").gap(GapCause::no_mapping).stack() == "main f");
  BOOST_TEST(Scene().runs("main:call f:ret").gap(GapCause::no_mapping).stack() == "main f");
}

BOOST_AUTO_TEST_CASE(a_tail_call_replaces_its_caller_and_names_it) {
  Scene scene;
  BOOST_TEST(scene.runs("main:call f:jmp g:if h").stack() == "main h");
  BOOST_TEST(raw(scene.frames().back().jumped_from.address) == 0x120cU);
  BOOST_TEST(scene.runs("h+1:ret main+1").stack() == "main");
}

BOOST_AUTO_TEST_CASE(a_cold_part_is_its_function) {
  BOOST_TEST(Scene().runs("main:call f:if f.cold:call g").stack() == "main f g");
  BOOST_TEST(Scene().runs("main:call f:if f.cold:jmp f+3:ret main+1").stack() == "main");
}

BOOST_AUTO_TEST_CASE(calls_pass_through_the_plt_and_lazy_binding) {
  Scene scene;
  scene.runs("main:call puts@plt:jmp* puts@plt+1:jmp first@plt:jmp* resolve:call fixup");
  BOOST_TEST(scene.stack() == "main resolve fixup");
  BOOST_TEST(scene.runs("fixup+1:ret resolve+1:jmp* puts").stack() == "main puts");
  BOOST_TEST(scene.runs("puts+1:ret main+1:call puts@plt:jmp* puts").stack() == "main puts");
}

BOOST_AUTO_TEST_CASE(a_stub_stands_for_a_callee_that_is_missing) {
  Scene scene;
  BOOST_TEST(scene.runs("main:call puts@plt:jmp*").stack() == "main puts@plt");
  BOOST_TEST(scene.gap(GapCause::file_missing).stack() == "main puts@plt");
  BOOST_TEST(scene.runs("main+1").stack() == "main");
}

BOOST_AUTO_TEST_CASE(reading_the_instruction_pointer_is_no_call) {
  BOOST_TEST(Scene().runs("main:call f:call f+1").stack() == "main f");
}

BOOST_AUTO_TEST_CASE(retpolines_and_return_thunks_get_no_frame) {
  Scene scene;
  scene.runs("main:call __x86_indirect_thunk_rax:call __x86_indirect_thunk_rax+2:ret f");
  BOOST_TEST(scene.stack() == "main f");
  BOOST_TEST(scene.runs("f+1:jmp __x86_return_thunk:ret main+1").stack() == "main");
  BOOST_TEST(scene.runs("main+2:call f:call f+2:ret g").stack() == "main g");
}

BOOST_AUTO_TEST_CASE(system_calls_and_interrupts_resume) {
  Scene scene;
  scene.runs("main:call read:syscall").leaves_traced_code().runs("read+1:call");
  BOOST_TEST(scene.interrupted_before("f").runs("f").stack() == "main read f");
}

BOOST_AUTO_TEST_CASE(a_signal_handler_runs_on_top_and_sigreturn_removes_it) {
  Scene scene;
  scene.runs("main:call f:call").interrupted_before("g").runs("handler:call write");
  BOOST_TEST(scene.stack() == "main f g handler write");
  BOOST_TEST(name(scene.frames()[3].kind) == "signal");
  scene.runs("write+1:syscall").runs("write+2:ret handler+1:ret restore:syscall");
  BOOST_TEST(scene.stack() == "main f g handler");
  BOOST_TEST(scene.calls().find("restore") == std::string::npos);
  BOOST_TEST(scene.runs("g").stack() == "main f g");
  BOOST_TEST(scene.runs("g+1:ret f+1").stack() == "main f");
}

BOOST_AUTO_TEST_CASE(one_signal_may_follow_another_at_once) {
  Scene scene;
  scene.runs("main:call read:syscall").runs("one:ret restore:syscall").runs("two:jmp three");
  BOOST_TEST(scene.stack() == "main read three");
  BOOST_TEST(scene.runs("three+1:ret restore:syscall").runs("read+1").stack() == "main read");
}

BOOST_AUTO_TEST_CASE(longjmp_goes_to_the_frame_that_called_setjmp) {
  Scene scene;
  scene.runs("main:call f:call _setjmp:ret f+1:call f:if f+1:call f:if f+4:call longjmp:jmp*");
  BOOST_TEST(scene.runs("f+1").stack() == "main f");
}

BOOST_AUTO_TEST_CASE(setjmp_counts_also_through_lazy_binding) {
  Scene scene;
  scene.runs("main:call f:call resolve:jmp* _setjmp:ret f+1:call f:if f+4:call longjmp:jmp* f+1");
  BOOST_TEST(scene.stack() == "main f");
}

BOOST_AUTO_TEST_CASE(longjmp_leaves_a_signal_handler) {
  Scene scene;
  scene.runs("main:call f").interrupted_before("f+1").runs("handler:call siglongjmp:jmp* main+5");
  BOOST_TEST(scene.stack() == "main");
}

BOOST_AUTO_TEST_CASE(an_exception_lands_in_the_frame_whose_call_has_that_pad) {
  Scene scene;
  scene.landing_pad("f+4", "f+9");
  scene.runs("main:call f:if f+4:call f:call f:if f+6:call __cxa_throw:jmp* f+9");
  BOOST_TEST(scene.stack() == "main f");
}

BOOST_AUTO_TEST_CASE(exec_starts_afresh) {
  Scene scene;
  scene.role("_start", ptsb::symbols::Role::entry_point)
      .runs("main:call execve:syscall")
      .runs("_start");
  BOOST_TEST(scene.stack() == "_start");
}

BOOST_AUTO_TEST_CASE(a_traced_kernel_nests_in_the_thread) {
  Scene scene;
  scene.runs("main:call read:syscall").in_kernel().runs("entry:call sys_read");
  scene.interrupted_before("sys_read+1").runs("irq:jmp irq_exit");
  BOOST_TEST(scene.stack() == "main read entry sys_read irq_exit");
  scene.runs("irq_exit+1:iret sys_read+1:ret entry+1:iret").in_kernel(false);
  BOOST_TEST(scene.runs("read+1").stack() == "main read");

  scene.runs("read+2:syscall").in_kernel().runs("entry:iret").in_kernel(false).runs("handler");
  BOOST_TEST(scene.stack() == "main read handler");
}

BOOST_AUTO_TEST_CASE(a_kernel_without_code_leaves_user_stacks_whole) {
  Scene scene;
  scene.runs("main:call read:syscall").gap(GapCause::kernel_missing).runs("read+1");
  BOOST_TEST(scene.stack() == "main read");
}

BOOST_AUTO_TEST_CASE(a_trace_that_starts_deep_learns_its_callers) {
  Scene scene;
  BOOST_TEST(scene.runs("f+3:ret f+2:ret main+4:call g").stack() == "main g");
  BOOST_TEST(scene.folded() == "scene;main 4\nscene;main;f 4\nscene;main;f;f 4\nscene;main;g 4\n");
}

BOOST_AUTO_TEST_CASE(a_label_after_a_call_does_not_make_the_return_a_jump) {
  BOOST_TEST(Scene().runs("f+3:ret after_call").folded() ==
             "scene;after_call 4\nscene;after_call;f 4\n");
}

BOOST_AUTO_TEST_CASE(flow_that_resumes_elsewhere_was_lost) {
  BOOST_TEST(Scene().runs("main:call f:syscall").runs("g+2").stack() == "main? f? [unknown] g");
}

BOOST_AUTO_TEST_CASE(a_trace_may_start_in_a_signal_handler) {
  Scene scene;
  BOOST_TEST(scene.runs("handler+1:ret restore:syscall").runs("f+2").stack() == "f");
}

BOOST_AUTO_TEST_CASE(longjmp_may_go_further_out_than_the_trace_knows) {
  Scene scene;
  BOOST_TEST(scene.runs("f+3:call longjmp:jmp* main+4").stack() == "main");
}

BOOST_AUTO_TEST_CASE(a_gap_hides_frames_until_flow_returns_to_a_known_one) {
  Scene scene;
  scene.runs("main:call f:call g").gap().runs("x+2:call y");
  BOOST_TEST(scene.stack() == "main? f? g? [unknown] x y");
  BOOST_TEST(scene.runs("y+1:ret x+3:ret z+5").stack() == "main? f? g? [unknown] z");
  BOOST_TEST(scene.runs("z+6:ret f+1").stack() == "main? f");
}

BOOST_AUTO_TEST_CASE(many_gaps_do_not_grow_the_stack) {
  Scene scene;
  scene.runs("main:call qsort@plt:jmp*");
  for (int i = 0; i < 5; ++i) scene.gap(GapCause::file_missing).runs("compare:ret");
  BOOST_TEST(scene.stack() == "main? qsort@plt? [unknown]? compare");
}

BOOST_AUTO_TEST_CASE(no_frame_outlasts_the_time_between_snapshots) {
  BOOST_TEST(Scene().runs("main:call f").gap(GapCause::snapshot_edge).runs("g+1").stack() == "g");
}

BOOST_AUTO_TEST_CASE(a_change_of_stacks_is_no_return) {
  Scene scene;
  scene.runs("main:call swap:ret fiber+3");
  BOOST_TEST(scene.stack() == "main swap [unknown] fiber");
  BOOST_TEST(scene.runs("fiber+4:call swap:ret main+1").stack() == "main");
}

BOOST_AUTO_TEST_CASE(threads_keep_their_own_stacks) {
  Scene scene;
  scene.runs("main:call f").as_thread(8, "other").runs("worker:call g");
  BOOST_TEST(scene.stack() == "worker g");
  BOOST_TEST(scene.as_thread(7, "scene").runs("f+1:call h").stack() == "main f h");
}

BOOST_AUTO_TEST_CASE(a_retpoline_that_ends_in_a_return_thunk_is_a_plain_call) {
  Scene scene;
  scene.runs("main:call __x86_indirect_thunk_rax:call __x86_indirect_thunk_rax+2:jmp");
  scene.runs("its_return_thunk:ret f");
  BOOST_TEST(name(scene.frames().back().kind) == "call");
  BOOST_TEST(scene.folded() == "scene;main 16\nscene;main;f 4\n");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test

// What each call of the builder does to the flow.
#include "rig.hpp"

namespace ptsb::test {

BOOST_FIXTURE_TEST_SUITE(own_changes, TwoProcesses)

BOOST_AUTO_TEST_CASE(a_switch_by_time_picks_the_thread_and_its_code) {
  builder.map(at_start, red, page(0x1000, "one"));
  builder.map(at_start, blue, page(0x1000, "two"));
  builder.switch_to(Time{50}, cpu, red_thread);
  builder.switch_to(Tsc{150}, cpu, blue_thread);
  trace.psb(10).tsc(100).enable(0x1000).disable().tsc(140).tsc(200).enable(0x1000).disable();

  const Decoded flow = decoded();
  BOOST_TEST(flow.listing(1) == "1000 1001");
  BOOST_TEST(flow.listing(2) == "1000 1002");
  BOOST_TEST(raw(flow.times.at(blue_thread).at(0)) == 200U);
}

BOOST_AUTO_TEST_CASE(times_hold_on_a_machine_whose_tsc_has_outgrown_the_packets) {
  constexpr std::uint64_t year = 3ULL << 56;
  builder.map(at_start, red, page(0x1000, "one"));
  builder.map(at_start, blue, page(0x1000, "two"));
  builder.switch_to(Tsc{year + 50}, cpu, red_thread);
  builder.switch_to(Tsc{year + 150}, cpu, blue_thread);
  trace.psb(100).enable(0x1000).disable().tsc(140).tsc(200).enable(0x1000).disable();

  BOOST_TEST(decoded().listing(2) == "1000 1002");
}

BOOST_AUTO_TEST_CASE(a_switch_by_offset_cuts_flow_that_never_stopped) {
  builder.map(at_start, red, page(0x1000, "jump"));
  builder.map(at_start, blue, page(0x1000, "loop"));
  builder.switch_to(at_start, cpu, red_thread);
  trace.psb().enable(0x1000).tip(0x1000).tip(0x1000);
  builder.switch_to(here(), cpu, blue_thread);
  trace.tnt(true).tnt(false).disable();

  const Decoded flow = decoded();
  BOOST_TEST(flow.listing(1) == "1000 1001 1000 1001");
  BOOST_TEST(flow.listing(2) == "1000 1001 1000 1001 1003");
}

BOOST_AUTO_TEST_CASE(a_switch_by_time_while_user_code_ran_is_uncertain) {
  builder.map(at_start, red, page(0x1000, "loop"));
  builder.map(at_start, blue, page(0x1000, "loop"));
  builder.switch_to(at_start, cpu, red_thread);
  builder.switch_to(Time{150}, cpu, blue_thread);
  trace.psb(100, 0x1000).tnt(true).tnt(true).psb(200, 0x1000).tnt(false).disable();

  BOOST_TEST(decoded().listing(1) == "[thread 1000 1001 1000 1001 ]");
}

BOOST_AUTO_TEST_CASE(mapping_the_same_name_again_gives_new_code) {
  struct Rewritten : CodeProvider {
    std::optional<ProvidedCode> read(const MappedRange& mapping, Address) override {
      bytes = synth::hex(mapping.time == Time{0} ? "90 0f05" : "6690 0f05");
      return ProvidedCode{mapping.begin, bytes};
    }
    synth::Code bytes;
  };
  builder.map(at_start, red, page(0x1000, "//anon"));
  builder.switch_to(at_start, cpu, red_thread);
  builder.map(Time{150}, red, page(0x1000, "//anon"));
  trace.psb(100).enable(0x1000).disable().tsc(140).enable(0x1000).disable();
  trace.tsc(200).enable(0x1000).disable();
  builder.add_trace(buffer, {trace.bytes});

  // Either code fits the run between 140 and 200.
  const std::string flow =
      decode(builder.build({.providers = {std::make_shared<Rewritten>()}}).value()).listing(1);
  BOOST_TEST(flow.starts_with("1000 1001 [code 1000 "), flow);
  BOOST_TEST(flow.ends_with("] 1000 1002"), flow);
}

BOOST_AUTO_TEST_CASE(a_child_keeps_its_code_when_the_parent_execs) {
  builder.map(at_start, red, page(0x1000, "one"));
  builder.switch_to(at_start, cpu, red_thread);
  trace.psb().enable(0x1000).disable();
  builder.fork(here(), red_thread, Pid{7});
  builder.clone(here(), Tid{7}, Tid{8});
  builder.exec(here(), red_thread, "editor");
  builder.map(here(), red, page(0x1000, "two"));
  trace.enable(0x1000).disable();
  builder.exit(here(), red_thread);
  builder.rename(here(), Tid{8}, "worker");
  builder.switch_to(here(), cpu, Tid{8});
  trace.enable(0x1000).disable();

  const Decoded flow = decoded();
  BOOST_TEST(flow.listing(1) == "1000 1001 1000 1002");
  BOOST_TEST(flow.listing(8) == "1000 1001");
  std::string threads;
  for (const Thread& thread : recording->threads()) {
    threads += std::to_string(raw(thread.pid)) + ':' + std::string(thread.comm) + ' ';
  }
  BOOST_TEST(threads == "1:editor 2:blue 7:red 7:worker ");
}

BOOST_AUTO_TEST_CASE(unmapped_code_and_unknown_threads_are_gaps) {
  builder.map(at_start, red, page(0x1000, "one"));
  builder.switch_to(at_start, cpu, red_thread);
  trace.psb().enable(0x1000).disable();
  builder.unmap(here(), red, Address{0x1000}, Address{0x2000});
  trace.enable(0x1000).disable();
  builder.switch_to(here(), cpu, no_tid);
  trace.enable(0x1000).disable();

  const Decoded flow = decoded();
  BOOST_TEST(flow.listing(1) == "1000 1001 #no_mapping");
  BOOST_TEST(flow.gap_list() == "no_mapping:1 no_thread:-1");
}

BOOST_AUTO_TEST_CASE(all_processes_share_the_kernels_code) {
  constexpr std::uint64_t kernel = 0xffff'ffff'8100'0000;
  builder.map(at_start, no_pid, page(kernel, "jump"));
  builder.map(at_start, blue, page(0x1000, "one"));
  builder.switch_to(at_start, cpu, red_thread);
  trace.psb().enable(kernel).tip(kernel);
  builder.switch_to(here(), cpu, blue_thread);
  trace.tip(0x1000).disable();

  const Decoded flow = decoded();
  BOOST_TEST(flow.listing(1) == "ffffffff81000000 ffffffff81000001");
  BOOST_TEST(flow.listing(2) == "ffffffff81000000 ffffffff81000001 1000 1001");
}

BOOST_AUTO_TEST_CASE(a_jump_in_the_offsets_is_lost_trace) {
  builder.map(at_start, red, page(0x1000, "one"));
  builder.map(at_start, blue, page(0x1000, "two"));
  builder.switch_to(at_start, cpu, red_thread);
  builder.switch_to(TraceOffset{buffer, 500}, cpu, blue_thread);
  trace.psb().enable(0x1000).disable();
  builder.add_trace(buffer, {trace.bytes});
  builder.add_trace(buffer, {trace.bytes, 1000});
  trace.bytes.assign(trace.size(), 0xff);  // the builder has its own copy

  const Decoded flow = decode(builder.build({.providers = {memory}}).value());
  BOOST_TEST(flow.listing(1) == "1000 1001 #trace_missing");
  BOOST_TEST(flow.listing(2) == "#trace_missing 1000 1002");
}

BOOST_AUTO_TEST_CASE(a_threads_buffer_needs_no_switches_and_a_file_no_provider) {
  const Scratch scratch;
  scratch.write("bin/app", std::string(16, '\xcc') + "\x90\x0f\x05");
  RecordingBuilder own;
  trace.psb().enable(0x1000).disable();
  own.add_trace(own.add_thread_buffer(Tid{6}), {trace.bytes});
  own.add_thread(Pid{5}, Tid{5});
  own.map(at_start, Pid{5}, page(0x1000, "/bin/app", 16));
  own.clone(TraceOffset{}, Tid{5}, Tid{6});

  BOOST_TEST(decode(own.build({.sysroot = scratch.path()}).value()).listing(6) == "1000 1001");
}

BOOST_AUTO_TEST_CASE(own_mappings_go_with_perf_records) {
  synth::Story story;
  story.launches(100, "jit").maps(0x1000, "/bin/jit", synth::hex("90 0f05")).runs().exits();
  const synth::Output output = story.finish();
  const pt_config config = output.trace_config(0);
  RecordingBuilder mixed({&config, output.options.clock});
  const BufferIndex first = mixed.add_cpu_buffer(output.buffers[0].cpu);
  mixed.add_trace(first, {output.buffers[0].trace});
  mixed.add_perf_records(output.buffers[0].records, output.sample_type);
  mixed.map(Time{raw(output.executed.front().time) - 1}, Pid{100}, page(0x1000, "two"));

  BOOST_TEST(decode(mixed.build({.providers = {memory}}).value()).flow(100) ==
             (Addresses{0x1000, 0x1002}));
}

BOOST_AUTO_TEST_CASE(two_versions_of_an_instruction_differ_even_if_their_lengths_do_not) {
  memory->code["up"] = synth::hex("ffc0 0f05");
  memory->code["down"] = synth::hex("ffc8 0f05");
  builder.map(at_start, red, page(0x1000, "up"));
  builder.switch_to(at_start, cpu, red_thread);
  builder.map(Time{150}, red, page(0x1000, "down"));
  trace.psb(100).enable(0x1000).disable();

  BOOST_TEST(decoded().listing(1) == "[code 1000 1002 ]");
}

BOOST_AUTO_TEST_CASE(code_may_be_replaced_under_a_thread_that_has_stopped_in_it) {
  memory->code["old"] = synth::hex("90 90 90 0f05");
  memory->code["new"] = synth::hex("90 6690 0f05");
  builder.map(at_start, red, page(0x1000, "old"));
  builder.switch_to(at_start, cpu, red_thread);
  builder.map(Time{150}, red, page(0x1000, "new"));
  trace.psb(100).enable(0x1000).fup(0x1001).disable().tsc(140).enable(0x1001).disable();

  BOOST_TEST(decoded().listing(1).starts_with("1000 [code 1001 "));
}

BOOST_AUTO_TEST_CASE(an_instruction_may_span_three_mappings) {
  memory->code["mov"] = synth::hex("48b8 0000000000000000 0f05");
  memory->code["patch"] = synth::hex("01020304");
  builder.map(at_start, red, page(0x1000, "mov"));
  builder.map(at_start, red, {Address{0x1003}, Address{0x1007}, "patch"});
  builder.switch_to(at_start, cpu, red_thread);
  trace.psb().enable(0x1000).disable();

  BOOST_TEST(decoded().listing(1) == "1000 100a");
}

BOOST_AUTO_TEST_CASE(a_thread_that_has_exited_runs_no_more) {
  builder.map(at_start, red, page(0x1000, "one"));
  builder.switch_to(at_start, cpu, red_thread);
  trace.psb().enable(0x1000).disable();
  builder.exit(here(), red_thread);
  trace.enable(0x1000).disable();

  const Decoded flow = decoded();
  BOOST_TEST(flow.listing(1) == "1000 1001");
  BOOST_TEST(flow.gap_list() == "no_thread:-1");
}

BOOST_AUTO_TEST_CASE(a_process_that_is_met_late_can_have_code_from_the_start) {
  builder.map(at_start, red, page(0x1000, "one"));
  builder.switch_to(at_start, cpu, red_thread);
  trace.psb().enable(0x1000).disable();
  builder.unmap(here(), red, Address{0x1000}, Address{0x2000});
  builder.add_thread(Pid{9}, Tid{9});
  builder.map(at_start, Pid{9}, page(0x1000, "two"));
  builder.switch_to(here(), cpu, Tid{9});
  trace.enable(0x1000).disable();

  BOOST_TEST(decoded().listing(9) == "1000 1002");
  const auto history = recording->history(red, Address{0x1000});
  BOOST_TEST_REQUIRE(history.size() == 2U);
  BOOST_TEST((history[1].kind == AddressChange::Kind::unmapped));
}

BOOST_AUTO_TEST_CASE(the_one_live_thread_runs_the_kernel_too) {
  constexpr std::uint64_t kernel = 0xffff'ffff'8100'0000;
  builder.exit(at_start, blue_thread);
  builder.map(at_start, no_pid, page(kernel, "one"));
  trace.psb();
  builder.rename(here(), red_thread, "alone");
  trace.enable(kernel).disable();

  BOOST_TEST(decoded().listing(1) == "ffffffff81000000 ffffffff81000001");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test

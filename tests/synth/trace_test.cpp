// The packets that the builder writes, against the rules of the Intel SDM.
#include "listings.hpp"

namespace ptsb::synth {

BOOST_AUTO_TEST_SUITE(trace)

constexpr std::uint64_t kernel_text = 0xffff'ffff'8100'0000;

BOOST_AUTO_TEST_CASE(loop_has_these_bytes) {
  OneThread a("90 75fd 0f05");
  a.thread.runs("TN");
  const Output output = a.story.finish();
  // PSB, CBR, PSBEND, MODE.Exec, TIP.PGE, TNT, TIP.PGD
  const Code bytes =
      hex("02820282028202820282028202820282 02031800 0223 9901 71001000000000 0c 01");
  BOOST_TEST(output.buffers[0].trace == bytes, boost::test_tools::per_element());
  BOOST_TEST(flow_of(output, 100) == "1000 1001 1000 1001 1003");
}

BOOST_AUTO_TEST_CASE(addresses_and_choices_tell_the_same_run) {
  OneThread by_choice("7401 90 ffe0 cc 0f05");
  OneThread by_address("7401 90 ffe0 cc 0f05");
  by_choice.thread.runs("T", {0x1006});
  by_address.thread.executes({0x1000, 0x1003, 0x1006});
  const Output output = by_choice.story.finish();
  BOOST_TEST(packets_of(output) == "PSB 64 PGE:1000 TNT:T TIP:1006 PGD");
  BOOST_TEST(output.perf_data == by_address.story.finish().perf_data);
}

BOOST_AUTO_TEST_CASE(return_is_compressed_unless_that_is_off) {
  for (const bool compress : {true, false}) {
    OneThread a("e802000000 0f05 c3", {.timing = Timing::none, .return_compression = compress});
    a.thread.runs();
    BOOST_TEST(packets_of(a.story.finish()) ==
               (compress ? "PSB 64 PGE:1000 TNT:T PGD" : "PSB 64 PGE:1000 TIP:1005 PGD"));
  }
}

BOOST_AUTO_TEST_CASE(call_to_the_next_instruction_is_not_pushed) {
  OneThread a("e802000000 0f05 e800000000 58 c3");
  a.thread.runs();
  BOOST_TEST(packets_of(a.story.finish()) == "PSB 64 PGE:1000 TNT:T PGD");
}

BOOST_AUTO_TEST_CASE(return_that_goes_elsewhere_still_pops) {
  OneThread a("e802000000 0f05 c3 c3");
  a.thread.executes({0x1000}).steps_to(0x1008).steps_to(0x1005).runs();
  BOOST_TEST(packets_of(a.story.finish()) == "PSB 64 PGE:1000 TIP:1008 TIP:1005 PGD");
}

BOOST_AUTO_TEST_CASE(return_stack_holds_64_calls) {
  OneThread a("e802000000 0f05 7405 e8f9ffffff c3", {.timing = Timing::none, .long_tnt = true});
  a.thread.runs(std::string(65, 'N') + 'T');
  BOOST_TEST(packets_of(a.story.finish()) ==
             "PSB 64 PGE:1000 TNT:" + std::string(47, 'N') + " TNT:" + std::string(18, 'N') +
                 std::string(29, 'T') + " TNT:" + std::string(36, 'T') + " TIP:100e TIP:1005 PGD");
}

BOOST_AUTO_TEST_CASE(psb_clears_the_return_stack) {
  OneThread a("e802000000 0f05 ffe0 c3", {.timing = Timing::none, .psb_period = 64});
  Thread::Addresses targets(10, 0x1007);
  targets.emplace_back(0x1009);
  a.thread.runs("", targets);
  BOOST_TEST(packets_of(a.story.finish()).ends_with("TIP:1009 PSB FUP:1009 TIP:1005 PGD"));
}

BOOST_AUTO_TEST_CASE(signal_handler_runs_between_two_instructions) {
  OneThread a("90 90 0f05 c3 0f05");
  a.thread.steps(1).takes_signal(0x1004, 0x1005).runs().returns_from_signal().runs();
  const Output output = a.story.finish();
  BOOST_TEST(packets_of(output) ==
             "PSB 64 PGE:1000 FUP:1001 PGD PGE:1004 TIP:1005 PGD PGE:1001 PGD");
  BOOST_TEST(flow_of(output, 100) == "1000 1004 1005 1001 1002");
}

BOOST_AUTO_TEST_CASE(traced_kernel_shows_system_calls_and_interrupts) {
  OneThread a("0f05 90 90", {.kernel = true, .timing = Timing::none});
  a.story.kernel({.address = kernel_text, .code = hex("48cf 90 48cf")});
  a.thread.runs_to(0x1003).interrupted(kernel_text + 2).steps(3);
  BOOST_TEST(packets_of(a.story.finish()) ==
             "PSB 64 PGE:ffffffff81000000 TIP:1000 TIP:ffffffff81000000 TIP:1002 "
             "FUP:1003 TIP:ffffffff81000002 TIP:1003 FUP:1004 PGD");
}

BOOST_AUTO_TEST_CASE(cpu_wide_kernel_trace_runs_on_through_a_switch) {
  Story story({.mode = Mode::cpu_wide, .kernel = true, .timing = Timing::none});
  story.kernel({.address = kernel_text, .code = hex("90 90 48cf")});
  Thread first = story.finds(100, "a", {{0x1000, "/a", hex("90")}});
  Thread second = story.finds(200, "b", {{0x2000, "/b", hex("90")}});
  first.steps(1);
  second.steps(3);
  const Output output = story.finish();
  BOOST_TEST(packets_of(output) == "PSB 64 PGE:ffffffff81000000 TIP:2000 FUP:2001 PGD");
  BOOST_TEST(flow_of(output, 100) == "ffffffff81000000");
  BOOST_TEST(flow_of(output, 200) == "ffffffff81000001 ffffffff81000002 2000");
}

BOOST_AUTO_TEST_CASE(jump_to_switch_to_belongs_to_the_task_that_goes_out) {
  Story story({.mode = Mode::cpu_wide, .kernel = true});
  story.kernel(
      {.address = kernel_text, .code = hex("eb01 cc 48cf"), .symbols = {{"__switch_to", 3}}});
  story.finds(100, "a", {{0x1000, "/a", hex("90")}}).steps(2);
  const Output output = story.finish();
  BOOST_TEST(flow_of(output, 0) == "ffffffff81000000");
  BOOST_TEST(flow_of(output, 100) == "ffffffff81000003 1000");
}

BOOST_AUTO_TEST_CASE(code_of_32_bits_is_announced_and_decoded_as_such) {
  OneThread a("4090 0f05");
  a.thread.runs().execs("b").maps(
      {.address = 0x1000, .name = "/b", .code = hex("4090 cd80"), .bits = 32});
  a.thread.runs();
  const Output output = a.story.finish();
  BOOST_TEST(packets_of(output) == "PSB 64 PGE:1000 PGD 32 PGE:1000 PGD");
  BOOST_TEST(flow_of(output, 100) == "1000 1002 1000 1001 1002");
}

BOOST_AUTO_TEST_CASE(ptwrite_has_the_width_of_its_operand) {
  OneThread a("f30faee0 f3480faee0 0f05");
  a.thread.ptwrites(0x1'0000'0002).ptwrites(0x3'0000'0004).runs();
  BOOST_TEST(packets_of(a.story.finish()) ==
             "PSB 64 PGE:1000 PTW:2 FUP:1000 PTW:300000004 FUP:1004 PGD");
}

BOOST_AUTO_TEST_CASE(transaction_commits_or_aborts_to_its_fallback) {
  OneThread a("c7f806000000 90 0f01d5 ebf4 0f05");
  a.thread.steps(6).aborts().runs();
  BOOST_TEST(packets_of(a.story.finish()) ==
             "PSB 64 PGE:1000 BEGIN FUP:1000 COMMIT FUP:1007 BEGIN FUP:1000 "
             "ABORT FUP:1007 TIP:100c PGD");
}

BOOST_AUTO_TEST_CASE(sleep_and_frequency_are_power_events) {
  OneThread a("90 0f05", {.timing = Timing::tsc});
  a.thread.steps(1).naps(6, 1000).changes_frequency(30).runs();
  BOOST_TEST(packets_of(a.story.finish()) ==
             "PSB 64 PGE:1000 MWAIT PWRE EXSTOP FUP:1001 TSC CBR:24 PWRX CBR:30 PGD");
}

BOOST_AUTO_TEST_CASE(filters_hide_code_and_stop_tracing) {
  OneThread a("90 e806000000 90 90 eb03 90 90 c3 0f05",
              {.timing = Timing::none, .filters = {{"/a", 1, 9}, {"/a", 13, 2, true}}});
  a.thread.runs();
  const Output output = a.story.finish();
  BOOST_TEST(packets_of(output) == "PSB 64 PGE:1001 PGD:100c PGE:1006 PGD:100d STOP");
  BOOST_TEST(flow_of(output, 100) == "1001 1006 1007 1008");
}

BOOST_AUTO_TEST_CASE(overflow_loses_all_since_the_last_branch) {
  OneThread a("7400 90 90 7400 90 0f05");
  a.thread.steps(2, "N").loses(Loss::overflow).steps(2, "N").recovers().runs();
  const Output output = a.story.finish();
  BOOST_TEST(packets_of(output) == "PSB 64 PGE:1000 TNT:N OVF 64 FUP:1006 PGD");
  BOOST_TEST(flow_of(output, 100) == "1000 1006 1007");
}

BOOST_AUTO_TEST_CASE(truncated_and_partial_trace_are_flagged) {
  OneThread a("7400 90 90 90 90 90 0f05");
  a.thread.steps(1, "N").loses(Loss::truncated).steps(1).recovers().steps(1);
  a.thread.loses(Loss::partial).steps(2).recovers().runs();
  const Output output = a.story.finish();
  BOOST_TEST(records_of(output).ends_with("AUX:100!1 AUX:100!4"));
  BOOST_TEST(flow_of(output, 100) == "1000 1003 1006 1007");
  BOOST_TEST(packets_of(output) ==
             "PSB 64 PGE:1000 TNT:N CBR:24 64 PGE:1003 FUP:1004 PGD CBR:24 64 PGE:1006 PGD");
}

BOOST_AUTO_TEST_CASE(tracing_starts_again_with_the_time) {
  OneThread a("0f05 0f05", {.timing = Timing::tsc});
  a.thread.runs().sleeps().runs();
  BOOST_TEST(packets_of(a.story.finish()) == "PSB 64 PGE:1000 PGD TSC CBR:24 64 PGE:1002 PGD");
}

// libipt's estimate of the time when tracing was disabled, against the truth.
BOOST_AUTO_TEST_CASE(timing_packets_give_a_lower_bound_as_tight_as_their_kind) {
  const std::map<Timing, std::uint64_t> slack{{Timing::mtc, 800}, {Timing::cyc, 10}};
  for (const auto& [timing, ticks] : slack) {
    OneThread a("90 75fd 0f05", {.timing = timing});
    a.thread.runs(std::string(700, 'T') + 'N');
    const Output output = a.story.finish();
    const pt_config config = output.trace_config(0);
    const std::unique_ptr<pt_query_decoder, decltype(&pt_qry_free_decoder)> decoder(
        pt_qry_alloc_decoder(&config), pt_qry_free_decoder);
    std::uint64_t ip = 0;
    pt_event event{};
    int taken = 0;
    for (int status = pt_qry_sync_forward(decoder.get(), &ip); event.type != ptev_disabled;) {
      BOOST_REQUIRE(status >= 0);
      status = (status & pts_event_pending) != 0 ? pt_qry_event(decoder.get(), &event, sizeof event)
                                                 : pt_qry_cond_branch(decoder.get(), &taken);
    }
    const std::uint64_t truth = output.tsc(output.executed.back().time);
    BOOST_TEST(event.tsc <= truth);
    BOOST_TEST(event.tsc + ticks >= truth);
  }
}

BOOST_AUTO_TEST_CASE(snapshot_expects_only_what_follows_its_first_psb) {
  OneThread a("ffe0", {.snapshot_size = 100, .timing = Timing::none, .psb_period = 64});
  a.thread.wanders(500, {0x1000});
  const Output output = a.story.finish();
  const std::string packets = packets_of(output);
  std::size_t jumps = 0;
  for (std::size_t at = 0; (at = packets.find("TIP", at + 1)) != std::string::npos;) ++jumps;
  BOOST_TEST(output.buffers[0].trace.size() == 100U);
  BOOST_TEST(jumps > 0U);
  BOOST_TEST(output.executed.size() == jumps);
  BOOST_TEST(output.executed.size() + output.unseen.size() == 500U);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::synth

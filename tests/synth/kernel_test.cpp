// When Linux stops and starts tracing, and the records that it writes of that.
#include "listings.hpp"

namespace ptsb::synth {
namespace {

constexpr std::string_view system_calls = "0f05 0f05 0f05 0f05 0f05";
const Options with_tsc{.timing = Timing::tsc};

// The records after the one that maps /a.
std::string later_records(const Output& output) {
  const std::string all = records_of(output);
  return all.substr(all.find("/a ") + 3);
}

// Interrupts enter at its start, and then jump to __switch_to.
struct SwitchingKernel : OneThread {
  static constexpr std::uint64_t text = 0xffff'ffff'8100'0000;

  SwitchingKernel() : OneThread("90 90 90 90", {.kernel = true, .timing = Timing::tsc}) {
    story.kernel(
        {.address = text, .code = hex("90 eb01 cc 90 48cf"), .symbols = {{"__switch_to", 4}}});
  }
};

std::vector<std::uint64_t> flags_of(const Output& output, std::uint64_t mask) {
  const auto reader = pevent::Reader::from_bytes(output.perf_data).value();
  std::vector<std::uint64_t> flags;
  for (const pevent::Event& event : reader.events()) flags.push_back(event.attr.flags & mask);
  return flags;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(kernel)

BOOST_AUTO_TEST_CASE(trace_runs_on_through_a_switch_between_relatives) {
  OneThread a(system_calls, with_tsc);
  Thread thread = a.thread.runs().spawns(101);
  Thread process = a.thread.forks(102).execs("b").maps(0x2000, "/b", hex("0f05"));
  process.runs().hands_cpu_to(thread);
  thread.runs().exits();
  const Output output = a.story.finish();
  BOOST_TEST(
      later_records(output) ==
      "FORK:101 FORK:102 OUT:100 IN:102 EXEC:102:b MMAP2:/b OUT:102 IN:101 AUX:101 EXIT:101");
  BOOST_TEST(packets_of(output) == "PSB 64 PGE:1000 PGD PGE:2000 PGD PGE:1002 PGD");
}

BOOST_AUTO_TEST_CASE(threads_that_perf_attached_to_are_no_relatives) {
  Story story(with_tsc);
  story.finds(100, "a", {{0x1000, "/a", hex(system_calls)}}, {101}).runs();
  story.thread(101).runs();
  story.thread(100).runs();
  BOOST_TEST(records_of(story.finish()) ==
             "ITRACE_START:100 IN:100 OUT:100 AUX:100 ITRACE_START:101 IN:101 OUT:101 AUX:101 "
             "IN:100 AUX:100");
}

BOOST_AUTO_TEST_CASE(each_event_has_a_psb_at_its_first_start_only) {
  OneThread a(system_calls, with_tsc);
  Thread child = a.thread.runs().forks(101);
  a.thread.sleeps();
  child.runs().sleeps().runs();
  BOOST_TEST(packets_of(a.story.finish()) ==
             "PSB 64 PGE:1000 PGD PSB 64 PGE:1002 PGD TSC CBR:24 64 PGE:1004 PGD");
}

BOOST_AUTO_TEST_CASE(events_change_hands_in_a_swap) {
  OneThread a(system_calls, with_tsc);
  Thread child = a.thread.runs().forks(101);
  child.runs().sleeps().runs().sleeps();
  a.thread.runs();
  BOOST_TEST(packets_of(a.story.finish()) ==
             "PSB 64 PGE:1000 PGD PGE:1002 PGD TSC CBR:24 64 PGE:1004 PGD PSB 64 PGE:1002 PGD");
}

BOOST_AUTO_TEST_CASE(itrace_start_recurs_on_a_cpu_until_the_original_event_has_run_there) {
  OneThread a(system_calls);
  Thread child = a.thread.forks(101);
  child.on(1).sleeps().on(1).sleeps();
  a.thread.on(1).sleeps();
  child.on(1);
  BOOST_TEST(records_of(a.story.finish(), 1) ==
             "ITRACE_START:101 IN:101 OUT:101 AUX:101 ITRACE_START:101 IN:101 OUT:101 AUX:101 "
             "ITRACE_START:100 IN:100 OUT:100 AUX:100 IN:101 AUX:101");
}

BOOST_AUTO_TEST_CASE(buffer_interrupt_repeats_neither_itrace_start_nor_psb) {
  OneThread a("ffe0", {.watermark = 64, .timing = Timing::none});
  a.thread.forks(101).on(1).wanders(20, {0x1000});
  const Output output = a.story.finish();
  BOOST_TEST(records_of(output, 1) == "ITRACE_START:101 IN:101 AUX:101 AUX:101");
  BOOST_TEST(packets_of(output, 1).rfind("PSB") == 0U);
}

BOOST_AUTO_TEST_CASE(traced_kernel_shows_the_jump_to_switch_to_of_a_swap) {
  SwitchingKernel a;
  Thread child = a.thread.forks(101);
  a.thread.steps(1);
  child.steps(3);
  const Output output = a.story.finish();
  BOOST_TEST(later_records(output) == "FORK:101 OUT:100 IN:101 AUX:101");
  BOOST_TEST(packets_of(output) == "PSB 64 PGE:ffffffff81000000 TIP:1000 FUP:1001 PGD");
  BOOST_TEST(flow_of(output, 100) == "ffffffff81000000 ffffffff81000001");
  BOOST_TEST(flow_of(output, 101) == "ffffffff81000004 ffffffff81000005 1000");
}

BOOST_AUTO_TEST_CASE(switch_that_stops_tracing_hides_the_jump_to_switch_to) {
  SwitchingKernel a;
  a.thread.steps(1).sleeps().steps(2);
  BOOST_TEST(flow_of(a.story.finish(), 100) == "ffffffff81000000 ffffffff81000005 1000");
}

BOOST_AUTO_TEST_CASE(traced_kernel_that_is_not_about_to_switch_goes_through_a_stop) {
  SwitchingKernel a;
  a.thread.forks(101).steps(1);
  BOOST_TEST(later_records(a.story.finish()) == "FORK:101 OUT:100 AUX:100 IN:101 AUX:101");
}

BOOST_AUTO_TEST_CASE(full_buffer_cuts_a_packet_and_restarts_with_a_full_address) {
  OneThread a("7400 90 90 0f05");
  a.thread.steps(1, "N").loses(Loss::truncated_in_packet).steps(1).recovers().runs();
  const Output output = a.story.finish();
  const auto reader = pevent::Reader::from_bytes(output.perf_data).value();
  const Code& trace = output.buffers[0].trace;
  const auto cut = static_cast<std::ptrdiff_t>(records_in<pevent::Aux>(reader).at(0).aux_size);
  // TNT and two bytes of a FUP; then CBR, MODE.Exec, TIP.PGE and TIP.PGD.
  BOOST_TEST(
      Code(trace.begin() + cut - 3, trace.end()) == hex("04 3d02 02031800 9901 71031000000000 01"),
      boost::test_tools::per_element());
  BOOST_TEST(records_in<pevent::Auxtrace>(reader).size() == 2U);
  BOOST_TEST(later_records(output) == "AUX:100!1 AUX:100");
  BOOST_TEST(flow_of(output, 100) == "1000 1003 1004");
  BOOST_TEST(raw(output.unseen.at(0).address) == 0x1002U);
}

BOOST_AUTO_TEST_CASE(pause_leaves_only_the_aux_records_of_its_stops) {
  for (const Loss pause : {Loss::paused, Loss::trace_paused}) {
    OneThread a(system_calls, with_tsc);
    Thread other = a.thread.runs().spawns(101).on(1).runs();
    a.thread.loses(pause).runs().sleeps().maps(0x2000, "/b");
    other.runs().recovers().runs();
    a.thread.runs();
    const Output output = a.story.finish();
    const std::string meanwhile = pause == Loss::paused ? "" : "OUT:100 IN:100 MMAP2:/b ";
    BOOST_TEST(later_records(output) == "FORK:101 AUX:100 " + meanwhile + "AUX:100");
    BOOST_TEST(records_of(output, 1) == "ITRACE_START:101 IN:101 AUX:101 ITRACE_START:101 AUX:101");
    BOOST_TEST(packets_of(output) == "PSB 64 PGE:1000 PGD TSC CBR:24 64 PGE:1004 PGD");
    BOOST_TEST(flow_of(output, 101) == "1002 1006");
    BOOST_TEST(output.unseen.size() == 2U);
  }
}

BOOST_AUTO_TEST_CASE(thread_that_is_born_in_a_pause_starts_after_it) {
  for (const Mode mode : {Mode::per_cpu, Mode::per_thread, Mode::cpu_wide}) {
    OneThread a(system_calls, {.mode = mode, .timing = Timing::none});
    a.thread.runs().loses(Loss::paused).spawns(101).on(1).runs().recovers().runs();
    const Output output = a.story.finish();
    BOOST_TEST(records_of(output, 1) == "ITRACE_START:101 AUX:101");
    BOOST_TEST(packets_of(output, 1) == "PSB 64 PGE:1004 PGD");
  }
}

BOOST_AUTO_TEST_CASE(snapshots_have_aux_records_of_the_whole_buffer_and_force_no_psb) {
  OneThread a(system_calls, {.snapshot_size = 4096, .timing = Timing::tsc});
  a.thread.runs();
  a.story.snapshot();
  a.thread.runs();
  const Output output = a.story.finish();
  const auto reader = pevent::Reader::from_bytes(output.perf_data).value();
  BOOST_TEST(later_records(output) == "AUX:100!2 AUX:100!2");
  BOOST_TEST(records_in<pevent::Aux>(reader).back().aux_size == 4096U);
  BOOST_TEST(records_in<pevent::Aux>(reader).back().aux_offset == output.buffers[0].trace.size());
  BOOST_TEST(packets_of(output) == "PSB 64 PGE:1000 PGD TSC CBR:24 64 PGE:1002 PGD");
  BOOST_TEST(flow_of(output, 100) == "1000 1002");
}

BOOST_AUTO_TEST_CASE(mremap_moves_and_grows_code_with_no_record) {
  OneThread a("0f05");
  a.thread.maps({.address = 0x2000, .name = "/b", .code = hex("90 90 0f05"), .size = 1});
  a.thread.remaps(0x2000, 1, 0x5000, 4).starts_at(0x5000).runs();
  BOOST_TEST(!a.thread.has_code(0x2000, hex("90")));
  const Output output = a.story.finish();
  BOOST_TEST(later_records(output) == "MMAP2:/b AUX:100");
  BOOST_TEST(flow_of(output, 100) == "5000 5001 5002");
}

BOOST_AUTO_TEST_CASE(events_are_inherited_and_enabled_as_perf_asks) {
  using namespace pevent::attr_flag;
  using Flags = std::vector<std::uint64_t>;
  const std::uint64_t mask = disabled | inherit | enable_on_exec | context_switch;
  const auto launched = [&](const Options& options) {
    return flags_of(OneThread("90", options).story.finish(), mask);
  };
  const std::uint64_t command = disabled | inherit | enable_on_exec;
  BOOST_TEST(launched({}) == (Flags{command, command | context_switch}));
  BOOST_TEST(launched({.switches = pevent::SwitchSource::cpu_wide}) ==
             (Flags{command, command, inherit | context_switch}));
  BOOST_TEST(launched({.mode = Mode::per_thread}) == Flags(2, disabled | enable_on_exec));
  BOOST_TEST(launched({.mode = Mode::cpu_wide}) ==
             (Flags{disabled | inherit, inherit | context_switch}));
  Story attached;
  attached.finds(100, "a");
  BOOST_TEST(flags_of(attached.finish(), mask).at(0) == (disabled | inherit));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::synth

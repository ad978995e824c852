// The kernel's records against their bytes, laid out from perf_event.h, and against their text.
#include "builders.hpp"
#include "pevent/other_records.hpp"

namespace pevent::test {

BOOST_AUTO_TEST_SUITE(layouts)

BOOST_AUTO_TEST_CASE(mappings) {
  check_layout(Mmap{Pid{1}, Tid{2}, Address{0x30}, 0x40, 0x50, "/bin/cat", 2},
               "01000000 0200 3800  01_3 02_3 30_7 40_7 50_7 '/bin/cat' _8",
               R"(MMAP misc=0x2 pid=1 tid=2 addr=0x30 len=0x40 pgoff=0x50 filename="/bin/cat")");
  check_layout(Mmap2{Pid{1}, Tid{2}, Address{3}, 4, 5, 6, 7, 8, 9, {}, 10, 11, "a"},
               "0a000000 0000 5000  01_3 02_3 03_7 04_7 05_7 06_3 07_3 08_7 09_7 0a_3 0b_3 'a' _7",
               "MMAP2 pid=1 tid=2 addr=0x3 len=0x4 pgoff=0x5 maj=6 min=7 ino=8 ino_generation=9 "
               R"(prot=10 flags=11 filename="a")");
  const Buffer id = spelled("abcdef");
  check_layout(Mmap2{.build_id = id, .prot = 5, .filename = "a", .misc = misc_bit::mmap_build_id},
               "0a000000 0040 5000  _32 03_3 abcdef _17 05_3 _4 'a' _7",
               "MMAP2 misc=0x4000 pid=0 tid=0 addr=0x0 len=0x0 pgoff=0x0 build_id=abcdef "
               R"(prot=5 flags=0 filename="a")");
}

BOOST_AUTO_TEST_CASE(tasks) {
  check_layout(Comm{Pid{1}, Tid{2}, "sh", misc_bit::comm_exec},
               "03000000 0020 1800  01_3 02_3 'sh' _6",
               R"(COMM misc=0x2000 pid=1 tid=2 comm="sh")");
  check_layout(Exit{Pid{1}, Pid{2}, Tid{3}, Tid{4}, Time{5}},
               "04000000 0000 2000  01_3 02_3 03_3 04_3 05_7",
               "EXIT pid=1 ppid=2 tid=3 ptid=4 time=0.000000005");
  check_layout(Fork{Pid{1}, Pid{2}, Tid{3}, no_tid, Time{5}},
               "07000000 0000 2000  01_3 02_3 03_3 ffffffff 05_7",
               "FORK pid=1 ppid=2 tid=3 ptid=-1 time=0.000000005");
  check_layout(Switch{misc_bit::switch_out}, "0e000000 0020 0800", "SWITCH misc=0x2000");
  check_layout(SwitchCpuWide{Pid{1}, Tid{2}}, "0f000000 0000 1000  01_3 02_3",
               "SWITCH_CPU_WIDE next_prev_pid=1 next_prev_tid=2");
  check_layout(Namespaces{Pid{1}, Tid{2}, {{3, 4}}}, "10000000 0000 2800  01_3 02_3 01_7 03_7 04_7",
               "NAMESPACES pid=1 tid=2 links=[{dev=3 ino=4}]");
  check_layout(Cgroup{1, "/a"}, "13000000 0000 1800  01_7 '/a' _6", R"(CGROUP id=1 path="/a")");
}

BOOST_AUTO_TEST_CASE(losses_and_trace_from_the_kernel) {
  check_layout(Lost{1, 2}, "02000000 0000 1800  01_7 02_7", "LOST id=1 lost=2");
  check_layout(LostSamples{1}, "0d000000 0000 1000  01_7", "LOST_SAMPLES lost=1");
  check_layout(Throttle{Time{1}, 2, 3}, "05000000 0000 2000  01_7 02_7 03_7",
               "THROTTLE time=0.000000001 id=2 stream_id=3");
  check_layout(Unthrottle{Time{1}, 2, 3}, "06000000 0000 2000  01_7 02_7 03_7",
               "UNTHROTTLE time=0.000000001 id=2 stream_id=3");
  check_layout(Aux{1, 2, 3}, "0b000000 0000 2000  01_7 02_7 03_7",
               "AUX aux_offset=1 aux_size=2 flags=3");
  check_layout(ItraceStart{Pid{1}, Tid{2}}, "0c000000 0000 1000  01_3 02_3",
               "ITRACE_START pid=1 tid=2");
  check_layout(AuxOutputHwId{1}, "15000000 0000 1000  01_7", "AUX_OUTPUT_HW_ID hw_id=1");
  check_layout(CallchainDeferred{1, {Address{2}}}, "16000000 0000 2000  01_7 01_7 02_7",
               "CALLCHAIN_DEFERRED cookie=0x1 ips=[0x2]");
}

BOOST_AUTO_TEST_CASE(kernel_code) {
  check_layout(Ksymbol{Address{1}, 2, 3, 4, "f"}, "11000000 0000 2000  01_7 02_3 0300 0400 'f' _7",
               R"(KSYMBOL addr=0x1 len=2 ksym_type=3 flags=4 name="f")");
  check_layout(BpfEvent{1, 2, 3, as_bytes("12345678")},
               "12000000 0000 1800  0100 0200 03_3 '12345678'",
               "BPF_EVENT type=1 flags=2 id=3 tag=3132333435363738");
  check_layout(TextPoke{Address{1}, as_bytes("ab"), as_bytes("cde")},
               "14000000 0000 2000  01_7 0200 0300 'abcde' _7",
               "TEXT_POKE addr=0x1 old_bytes=6162 new_bytes=636465");
}

BOOST_AUTO_TEST_CASE(the_trailer_has_only_its_own_fields_in_its_own_order) {
  check_layout(
      Switch{}, "0e000000 0000 3800  01_3 02_3 03_7 04_7 05_7 06_7 07_7",
      "SWITCH sample_id={pid=1 tid=2 time=0.000000003 id=4 stream_id=5 cpu=6 identifier=7}",
      {.sample_type = ~0ULL}, {Pid{1}, Tid{2}, Time{3}, 4, 5, Cpu{6}, 7});
  check_layout(Switch{}, "0e000000 0000 0800", "SWITCH",
               {.sample_type = ~0ULL, .sample_id_all = false});
  check_layout(FinishedRound{}, "44000000 0000 0800", "FINISHED_ROUND", {.sample_type = ~0ULL});
}

BOOST_AUTO_TEST_CASE(a_sample_with_every_field) {
  const Layout layout{.sample_type = (1U << 24) - 1,
                      .read_format = 31,
                      .branch_sample_type = branch_bit::hw_index | branch_bit::counters,
                      .sample_regs_user = 0b101,
                      .sample_regs_intr = 0b10};
  const Sample sample{.id = {Pid{3}, Tid{4}, Time{5}, 7, 8, Cpu{9}, 1},
                      .ip = Address{2},
                      .addr = Address{6},
                      .period = 10,
                      .read = {11, 12, {{13, 14, 15}}},
                      .callchain = {Address{16}, Address{17}},
                      .raw = as_bytes("raw!"),
                      .branch_stack = {18, {{Address{19}, Address{20}, 21}}, {22}},
                      .regs_user = {2, {23, 24}},
                      .stack_user = as_bytes("stack..."),
                      .stack_user_used = 5,
                      .weight = 25,
                      .data_src = 26,
                      .transaction = 27,
                      .regs_intr = {1, {28}},
                      .phys_addr = 29,
                      .cgroup = 30,
                      .data_page_size = 31,
                      .code_page_size = 32,
                      .aux = as_bytes("trace...")};
  check_layout(
      sample,
      "09000000 0000 5801  01_7 02_7 03_3 04_3 05_7 06_7 07_7 08_7 09_7 0a_7 "
      "01_7 0b_7 0c_7 0d_7 0e_7 0f_7  02_7 10_7 11_7  04_3 'raw!'  01_7 12_7 13_7 14_7 15_7 16_7 "
      "02_7 17_7 18_7  08_7 'stack...' 05_7  19_7 1a_7 1b_7  01_7 1c_7  1d_7 1e_7 1f_7 20_7  08_7 "
      "'trace...'",
      "SAMPLE identifier=1 ip=0x2 pid=3 tid=4 time=0.000000005 addr=0x6 id=7 stream_id=8 cpu=9 "
      "period=10 "
      "read={time_enabled=11 time_running=12 counters=[{value=13 id=14 lost=15}]} callchain=[0x10 "
      "0x11] "
      "raw=72617721 branch_stack={hw_idx=18 entries=[{from=0x13 to=0x14 flags=0x15}] "
      "counters=[22]} "
      "regs_user={abi=2 values=[0x17 0x18]} stack_user=737461636b2e2e2e stack_user_used=5 "
      "weight=25 "
      "data_src=0x1a transaction=0x1b regs_intr={abi=1 values=[0x1c]} phys_addr=0x1d cgroup=30 "
      "data_page_size=31 code_page_size=32 aux=74726163652e2e2e",
      layout);
}

BOOST_AUTO_TEST_CASE(a_lone_counter_has_the_times_in_its_middle) {
  check_layout(Read{Pid{1}, Tid{2}, {4, 5, {{3, 6, 7}}}},
               "08000000 0000 3800  01_3 02_3 03_7 04_7 05_7 06_7 07_7",
               "READ pid=1 tid=2 read={value=3 time_enabled=4 time_running=5 id=6 lost=7}",
               {.read_format = 31 - read_bit::group});
}

BOOST_AUTO_TEST_CASE(empty_parts_of_a_sample_end_early) {
  check_layout(
      Sample{.weight = 0x0003000200000001}, "09000000 0000 2000  _8 _8 01000000 0200 0300",
      "SAMPLE regs_user={abi=0} weight_struct=0x3000200000001",
      {.sample_type = sample_bit::regs_user | sample_bit::stack_user | sample_bit::weight_struct,
       .sample_regs_user = 0xff});
}

BOOST_AUTO_TEST_CASE(an_empty_branch_stack_may_or_may_not_have_its_index) {
  const Layout layout{.sample_type = sample_bit::branch_stack | sample_bit::weight,
                      .branch_sample_type = branch_bit::hw_index};
  check_layout(Sample{.weight = 9}, "09000000 0000 1800  _8 09_7",
               "SAMPLE branch_stack={entries=[]} weight=9", layout);
  check_layout(Sample{.branch_stack = {4}, .weight = 9}, "09000000 0000 2000  _8 04_7 09_7",
               "SAMPLE branch_stack={hw_idx=4 entries=[]} weight=9", layout);
}

BOOST_AUTO_TEST_CASE(big_endian_pairs_keep_their_order) {
  const Layout layout{.sample_type = tid_and_time | sample_bit::cpu, .order = ByteOrder::big};
  check_layout(
      Comm{Pid{1}, Tid{2}, "sh", misc_bit::comm_exec},
      "00000003 2000 0030  00000001 00000002 'sh' _6  00000003 00000004 _7 05 00000006 _4",
      R"(COMM misc=0x2000 pid=1 tid=2 comm="sh" sample_id={pid=3 tid=4 time=0.000000005 cpu=6})",
      layout, {.pid = Pid{3}, .tid = Tid{4}, .time = Time{5}, .cpu = Cpu{6}});
}

BOOST_AUTO_TEST_CASE(big_endian_bit_fields_fill_a_word_from_its_top) {
  // mispred, 0x1234 cycles and type 5; the raw bytes stay as they are.
  const Branch branch{Address{1}, Address{2}, 1 | 0x1234 << 4 | 5 << 20};
  BOOST_TEST((branch.mispredicted() && !branch.predicted() && branch.cycles() == 0x1234 &&
              branch.kind() == 5));
  check_layout(
      Sample{.raw = as_bytes("abcd"), .branch_stack = {{}, {branch}}},
      "00000009 0000 0030  00000004 'abcd' _7 01 _7 01 _7 02 812345 _5",
      "SAMPLE raw=61626364 branch_stack={entries=[{from=0x1 to=0x2 flags=0x512341}]}",
      {.sample_type = sample_bit::raw | sample_bit::branch_stack, .order = ByteOrder::big});
  // disabled, precise_ip 2 and sample_id_all.
  check_layout(
      HeaderAttr{{.size = 64, .flags = attr_flag::disabled | 2 << 15 | attr_flag::sample_id_all}},
      "00000040 0000 0048  _4 00000040 _32 800120 _5 _16",
      "ATTR attr={type=0 size=64 config=0x0 sample_period=0 sample_type=0x0 read_format=0x0 "
      "flags=0x50001 "
      "wakeup_events=0 bp_type=0 config1=0x0} ids=[]",
      {.order = ByteOrder::big});
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace pevent::test

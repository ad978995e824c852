// Each record against its bytes, laid out from the format's definition, and against its text.
#include "builders.hpp"
#include "pevent/other_records.hpp"
#include "pevent/simpleperf.hpp"

namespace pevent::test {
namespace {

void check_bytes_and_text(const Buffer& written, std::string_view spelling, std::string_view text,
                          const Layout& layout) {
  const Buffer bytes = spelled(spelling);
  BOOST_TEST_CONTEXT(text) {
    BOOST_TEST(hex(written) == hex(bytes));
    BOOST_TEST(printed(bytes, layout) == text);
    Buffer again;
    rewrite(again, frame(bytes, 0, layout).value(), layout.order).value();
    BOOST_TEST(hex(again) == hex(bytes));
  }
}

template <class Body>
void check_layout(const Body& body, std::string_view spelling, std::string_view text,
                  const Layout& layout = {}, const SampleId& id = {}) {
  check_bytes_and_text(encoded(body, id, layout), spelling, text, layout);
}

}  // namespace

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

BOOST_AUTO_TEST_CASE(hardware_trace) {
  check_layout(Auxtrace{0, 1, 2, 3, Tid{4}, Cpu{5}, as_bytes("pt!")},
               "47000000 0000 3000  08_7 01_7 02_7 03_3 04_3 05_3 _4  'pt!' _5",
               "AUXTRACE size=8 offset=1 reference=0x2 idx=3 tid=4 cpu=5");
  check_layout(
      IntelPtInfo{1, 2, 3, 4, 5, 6, 7, SwitchSource::cpu_wide, 9, 10, 11, 12, 13, 14, 15, 16,
                  "filter", 17},
      "46000000 0000 a800  01_7 01_7 02_7 03_7 04_7 05_7 06_7 07_7 03_7 09_7 0a_7 0b_7 0c_7 0d_7 "
      "0e_7 0f_7 10_7 06_7 'filter' _2 11_7",
      "AUXTRACE_INFO kind=1 pmu_type=1 time_shift=2 time_mult=3 time_zero=4 cap_user_time_zero=5 "
      "tsc_mask=0x6 "
      "noretcomp_mask=0x7 switches=3 snapshot_mode=9 per_cpu_mmaps=10 mtc_mask=0xb "
      "mtc_period_mask=0xc "
      R"(tsc_ctc_numerator=13 tsc_ctc_denominator=14 cyc_mask=0xf max_nonturbo_ratio=16 filter="filter" cap_event_trace=17)");
  check_layout(AuxtraceInfo{TraceKind::arm_spe, {1}}, "46000000 0000 1800  04_7 01_7",
               "AUXTRACE_INFO kind=4 words=[0x1]");
  check_layout(
      AuxtraceError{1, 2, Cpu{3}, Pid{4}, Tid{5}, 2, Address{6}, Time{7}, "no", Pid{8}, Cpu{9}},
      "48000000 0000 7800  01_3 02_3 03_3 04_3 05_3 02_3 06_7 07_7 'no' _62 08_3 09_3",
      R"(AUXTRACE_ERROR type=1 code=2 cpu=3 pid=4 tid=5 fmt=2 ip=0x6 time=0.000000007 msg="no" machine_pid=8 vcpu=9)");
  check_layout(IdIndex{{{1, 2, ~0ULL, 4}}, {{5, 6}}},
               "45000000 0000 4000  01_7 01_7 02_7 ffffffffffffffff 04_7 05_7 06_7",
               "ID_INDEX entries=[{id=1 idx=2 cpu=-1 tid=4}] guests=[{machine_pid=5 vcpu=6}]");
  check_layout(TimeConv{1, 2, 3, 4, 5, true, true},
               "4f000000 0000 3800  01_7 02_7 03_7 04_7 05_7 01 01 _6",
               "TIME_CONV time_shift=1 time_mult=2 time_zero=3 time_cycles=4 time_mask=0x5 "
               "cap_user_time_zero=1 cap_user_time_short=1");
  check_layout(TimeConv{1, 2, 3, 0, 0, true, false, false}, "4f000000 0000 2000  01_7 02_7 03_7",
               "TIME_CONV time_shift=1 time_mult=2 time_zero=3");
}

BOOST_AUTO_TEST_CASE(an_old_intel_pt_info_ends_early_and_is_written_back_so) {
  const Buffer bytes = spelled("46000000 0000 6000  01_7 08_7 _64 01_7");
  const Record record = frame(bytes, 0, {}).value();
  const auto info = parse<IntelPtInfo>(record).value();
  BOOST_TEST(info.pmu_type == 8);
  BOOST_TEST(info.per_cpu_mmaps == 1);
  BOOST_TEST(info.mtc_mask == 0);
  Buffer again;
  rewrite(again, record, ByteOrder::little).value();
  BOOST_TEST(hex(again) == hex(bytes));
}

BOOST_AUTO_TEST_CASE(records_that_stand_for_a_header) {
  check_layout(HeaderAttr{{1, 64, 2, 3, 4, 5, 6, 7, 8, 9}, {10}},
               "40000000 0000 5000  01_3 40_3 02_7 03_7 04_7 05_7 06_7 07_3 08_3 09_7 0a_7",
               "ATTR attr={type=1 size=64 config=0x2 sample_period=3 sample_type=0x4 "
               "read_format=0x5 flags=0x6 "
               "wakeup_events=7 bp_type=8 config1=0x9} ids=[10]");
  check_layout(HeaderEventType{1, "cycles"}, "41000000 0000 1800  01_7 'cycles' _2",
               R"(EVENT_TYPE event_id=1 name="cycles")");
  check_layout(HeaderTracingData{as_bytes("abc")}, "42000000 0000 1000  08_7 'abc' _5",
               "TRACING_DATA size=8");
  check_layout(HeaderTracingData{as_bytes("abc"), HeaderTracingData::Shape::unpadded},
               "42000000 0000 0c00  08_3 'abc' _5", "TRACING_DATA size=8");
  check_layout(HeaderTracingData{as_bytes("abc"), HeaderTracingData::Shape::enclosed},
               "42000000 0000 4c00  03_3 'abc' _61", "TRACING_DATA size=3 data=616263");
  check_layout(BuildId{no_pid, as_bytes("id"), "/a"},
               "43000000 0280 6400  ffffffff 'id' _18 02_3 '/a' _62",
               R"(BUILD_ID misc=0x8002 pid=-1 build_id=6964 filename="/a")");
  check_layout(HeaderFeature{9, as_bytes("abc")}, "50000000 0000 1300  09_7 'abc'",
               "FEATURE feat_id=9 data=616263");
  check_layout(FinishedInit{}, "52000000 0000 0800", "FINISHED_INIT");
  check_layout(Compressed{as_bytes("abc")}, "51000000 0000 0b00  'abc'", "COMPRESSED data=616263");
  check_layout(Compressed2{as_bytes("abc")}, "53000000 0000 1800  03_7 'abc' _5",
               "COMPRESSED2 data=616263");
}

BOOST_AUTO_TEST_CASE(maps_and_counts) {
  using enum CpuSet::Encoding;
  check_layout(ThreadMap{{{1, "sh"}}}, "49000000 0000 2800  01_7 01_7 'sh' _14",
               R"(THREAD_MAP entries=[{pid=1 comm="sh"}])");
  check_layout(CpuMap{{list, {3}}}, "4a000000 0000 1000  0000 0100 0300 _2",
               "CPU_MAP encoding=0 cpus=[3]");
  check_layout(CpuMap{{mask, {}, 4, {5}}}, "4a000000 0000 1800  0100 0100 0400 05_3 _6",
               "CPU_MAP encoding=1 long_size=4 mask=[0x5]");
  check_layout(CpuMap{{mask, {}, 8, {5}}}, "4a000000 0000 2000  0100 0100 0800 _4 05_7 _6",
               "CPU_MAP encoding=1 long_size=8 mask=[0x5]");
  check_layout(CpuMap{{range, {}, 8, {}, true, 2, 3}}, "4a000000 0000 1000  0200 01 00 0200 0300",
               "CPU_MAP encoding=2 any_cpu=1 start_cpu=2 end_cpu=3");
  check_layout(StatConfig{{{1, 2}}}, "4b000000 0000 2000  01_7 01_7 02_7",
               "STAT_CONFIG terms=[{tag=1 val=2}]");
  check_layout(Stat{1, 2, 3, 4, 5, 6}, "4c000000 0000 3000  01_7 02_3 03_3 04_7 05_7 06_7",
               "STAT id=1 cpu=2 thread=3 val=4 ena=5 run=6");
  check_layout(StatRound{1, 2}, "4d000000 0000 1800  01_7 02_7", "STAT_ROUND type=1 time=2");
  check_layout(EventUpdate{EventUpdate::Kind::name, 1, "e"}, "4e000000 0000 2000  02_7 01_7 'e' _7",
               R"(EVENT_UPDATE kind=2 id=1 name="e")");
  check_layout(EventUpdate{EventUpdate::Kind::scale, 1, "", 0.5},
               "4e000000 0000 2000  01_7 01_7 _6 e03f", "EVENT_UPDATE kind=1 id=1 scale=0.5");
  check_layout(BpfMetadata{"p", {{"k", "v"}}}, "54000000 0000 5003  'p' _511 01_7 'k' _63 'v' _255",
               R"(BPF_METADATA prog_name="p" entries=[{key="k" value="v"}])");
  check_layout(SchedstatCpu{1, Cpu{2}, 15, 0, as_bytes("c")},
               "55000000 0000 1900  01_7 02_3 0f00 _2 'c'",
               "SCHEDSTAT_CPU timestamp=1 cpu=2 version=15 counters=63");
  check_layout(SchedstatDomain{1, Cpu{2}, 15, 3}, "56000000 0000 1800  01_7 02_3 0f00 0300",
               "SCHEDSTAT_DOMAIN timestamp=1 cpu=2 version=15 domain=3 counters=");
}

BOOST_AUTO_TEST_CASE(simpleperf_records) {
  namespace android = simpleperf;
  check_layout(android::KernelSymbol{"k"}, "01800000 0000 1400  01_3 'k' _7",
               R"(SIMPLEPERF_KERNEL_SYMBOL kallsyms="k")");
  check_layout(android::Dso{1, 2, Address{3}, "d"}, "02800000 0000 2800  01_7 02_7 03_7 'd' _7",
               R"(SIMPLEPERF_DSO dso_type=1 dso_id=2 min_vaddr=0x3 name="d")");
  check_layout(android::Symbol{Address{1}, 2, 3, "s"}, "03800000 0000 2800  01_7 02_7 03_7 's' _7",
               R"(SIMPLEPERF_SYMBOL addr=0x1 len=2 dso_id=3 name="s")");
  check_layout(android::Split{as_bytes("a")}, "04800000 0000 0900  'a'",
               "SIMPLEPERF_SPLIT data=61");
  check_layout(android::SplitEnd{}, "05800000 0000 0800", "SIMPLEPERF_SPLIT_END");
  check_layout(android::EventId{{{1, 2}}}, "06800000 0000 2000  01_7 01_7 02_7",
               "SIMPLEPERF_EVENT_ID entries=[{attr_index=1 event_id=2}]");
  const android::Frames frames{{Address{5}}, {Address{6}}};
  check_layout(
      android::CallChain{Pid{1}, Tid{2}, 3, Time{4}, frames},
      "07800000 0000 3800  01_3 02_3 03_7 04_7 01_7 05_7 06_7",
      "SIMPLEPERF_CALLCHAIN pid=1 tid=2 chain_type=3 time=0.000000004 ips=[0x5] sps=[0x6]");
  check_layout(
      android::UnwindingResult{
          Time{1}, 2, 3, Address{4}, Address{5}, Address{6}, true, 8, {2, {9}}, {}, 0, frames},
      "08800000 0000 7000  01_7 02_7 03_7 04_7 05_7 06_7 02_7 08_7 09_7 _8 01_7 05_7 06_7",
      "SIMPLEPERF_UNWINDING_RESULT time=0.000000001 used_time=2 error_code=3 error_addr=0x4 "
      "stack_start=0x5 "
      "stack_end=0x6 abi=2 regs_mask=0x8 values=[0x9] ips=[0x5] sps=[0x6]");
  check_layout(android::TracingData{as_bytes("t")}, "09800000 0000 4c00  01_3 't' _63",
               "SIMPLEPERF_TRACING_DATA data=74");
  check_layout(android::Debug{Time{1}, "d"}, "0a800000 0000 1800  01_7 'd' _7",
               R"(SIMPLEPERF_DEBUG time=0.000000001 text="d")");
  check_layout(EtmInfo{1, 8, 0, {{EtmInfo::ete_magic, 2, 8, 3, 4, 5, 6, 7, 8, 9, 10}}},
               "46000000 0000 8000  03_7 01_7 01_3 08_3 _8 5050505050505050 02_7 08_7 03_7 04_7 "
               "05_7 06_7 07_7 08_7 09_7 0a_7",
               "AUXTRACE_INFO kind=3 version=1 pmu_type_and_cpus=0x800000001 snapshot=0 "
               "units=[{magic=0x5050505050505050 "
               "cpu=2 nrtrcparams=8 trcconfigr=0x3 trctraceidr=0x4 trcidr0=0x5 trcidr1=0x6 "
               "trcidr2=0x7 trcidr8=0x8 "
               "trcauthstatus=0x9 trcdevarch=0xa}]");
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

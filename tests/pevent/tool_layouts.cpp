// perf's and simpleperf's own records against their bytes and their text.
#include "builders.hpp"
#include "pevent/other_records.hpp"
#include "pevent/simpleperf.hpp"

namespace pevent::test {

BOOST_AUTO_TEST_SUITE(tool_layouts)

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

BOOST_AUTO_TEST_SUITE_END()

}  // namespace pevent::test

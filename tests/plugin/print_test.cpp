// The printed forms.
#include "rig.hpp"

namespace ptsb::test {
namespace {

template <class Body>
void check_forms(const Body& body, const std::string& compact, const std::string& verbose) {
  Rig rig;
  rig.add(Records(0).add(body));
  BOOST_TEST(rig.dump(ptsbp_compact) == compact + "  { }\n");
  rig.add(Records(0).add(body));
  BOOST_TEST(rig.dump(ptsbp_verbose) == verbose + '\n');
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(printing, Rig)

BOOST_AUTO_TEST_CASE(each_type_has_two_forms) {
  using namespace pevent;
  constexpr Pid pid{0xa}, ppid{0xc};
  constexpr Tid tid{0xb}, ptid{0xd};
  constexpr std::uint16_t out = misc_bit::switch_out;
  check_forms(Mmap{pid, tid, Address{0xf000}, 0x20, 0x30, "/a\\b c"},
              "PERF_RECORD_MMAP  a/b, f000, 20, 30, /a\\b c",
              "PERF_RECORD_MMAP\n  pid: a\n  tid: b\n  addr: f000\n  len: 20\n  pgoff: 30\n"
              "  filename: /a\\b c");
  check_forms(
      Mmap2{pid, tid, Address{0xf000}, 0x20, 0x30, 0x11, 0x12, 0x13, 0x14, {}, 5, 0x16, "/a"},
      "PERF_RECORD_MMAP2  a/b, f000, 20, 30, 11, 12, 13, 14, 5, 16, /a",
      "PERF_RECORD_MMAP2\n  pid: a\n  tid: b\n  addr: f000\n  len: 20\n  pgoff: 30\n"
      "  maj: 11\n  min: 12\n  ino: 13\n  ino_generation: 14\n  prot: 5\n  flags: 16\n"
      "  filename: /a");
  check_forms(Lost{0x1a, 0x2b}, "PERF_RECORD_LOST  1a, 2b",
              "PERF_RECORD_LOST\n  id: 1a\n  lost: 2b");
  check_forms(Comm{pid, tid, ""}, "PERF_RECORD_COMM  a/b, ",
              "PERF_RECORD_COMM\n  pid: a\n  tid: b\n  comm: ");
  check_forms(Comm{pid, tid, "sh", misc_bit::comm_exec}, "PERF_RECORD_COMM.EXEC  a/b, sh",
              "PERF_RECORD_COMM.EXEC\n  pid: a\n  tid: b\n  comm: sh");
  check_forms(Exit{pid, ppid, tid, ptid, Time{0xe}}, "PERF_RECORD_EXIT  a/b, c/d, e",
              "PERF_RECORD_EXIT\n  pid: a\n  ppid: c\n  tid: b\n  ptid: d\n  time: e");
  check_forms(Fork{pid, ppid, tid, ptid, Time{0xe}}, "PERF_RECORD_FORK  a/b, c/d, e",
              "PERF_RECORD_FORK\n  pid: a\n  ppid: c\n  tid: b\n  ptid: d\n  time: e");
  check_forms(Throttle{Time{0xa}, 0xb, 0xc}, "PERF_RECORD_THROTTLE  a, b, c",
              "PERF_RECORD_THROTTLE\n  time: a\n  id: b\n  stream_id: c");
  check_forms(Unthrottle{Time{0xa}, 0xb, 0xc}, "PERF_RECORD_UNTHROTTLE  a, b, c",
              "PERF_RECORD_UNTHROTTLE\n  time: a\n  id: b\n  stream_id: c");
  check_forms(Aux{0xa0, 0xb0, 2}, "PERF_RECORD_AUX  a0, b0, 2",
              "PERF_RECORD_AUX\n  aux offset: a0\n  aux size: b0\n  flags: 2");
  check_forms(Aux{0, 0, 1}, "PERF_RECORD_AUX.TRUNCATED  0, 0, 1",
              "PERF_RECORD_AUX.TRUNCATED\n  aux offset: 0\n  aux size: 0\n  flags: 1");
  check_forms(ItraceStart{pid, tid}, "PERF_RECORD_ITRACE_START  a/b",
              "PERF_RECORD_ITRACE_START\n  pid: a\n  tid: b");
  check_forms(LostSamples{0x1f}, "PERF_RECORD_LOST_SAMPLES  1f",
              "PERF_RECORD_LOST_SAMPLES\n  lost: 1f");
  check_forms(Switch{}, "PERF_RECORD_SWITCH.IN", "PERF_RECORD_SWITCH.IN");
  check_forms(Switch{out}, "PERF_RECORD_SWITCH.OUT", "PERF_RECORD_SWITCH.OUT");
  check_forms(SwitchCpuWide{pid, tid}, "PERF_RECORD_SWITCH_CPU_WIDE.IN  a/b",
              "PERF_RECORD_SWITCH_CPU_WIDE.IN\n  prev pid: a\n  prev tid: b");
  check_forms(SwitchCpuWide{pid, tid, out}, "PERF_RECORD_SWITCH_CPU_WIDE.OUT  a/b",
              "PERF_RECORD_SWITCH_CPU_WIDE.OUT\n  next pid: a\n  next tid: b");
  check_forms(Ksymbol{.name = "bpf", .misc = 0x2a}, "UNKNOWN (11, 2a)",
              "UNKNOWN\n  type: 11\n  misc: 2a");
}

BOOST_AUTO_TEST_CASE(the_sampled_fields_follow) {
  const Records records = Records(pevent::sample_bit::trailer)
                              .sampled({pevent::Pid{0xa}, pevent::Tid{0xb}, pevent::Time{0xc}, 0xd,
                                        0xe, pevent::Cpu{0xf}, 0x10})
                              .add(pevent::Switch{});
  add(records);
  BOOST_TEST(dump(ptsbp_compact) == "PERF_RECORD_SWITCH.IN  { a/b c d cpu-f e 10 }\n");
  add(records);
  BOOST_TEST(dump(ptsbp_verbose) ==
             "PERF_RECORD_SWITCH.IN\n  pid: a\n  tid: b\n  time: c\n  id: d\n  cpu: f\n"
             "  stream id: e\n  identifier: 10\n");
}

BOOST_AUTO_TEST_CASE(flags_choose_how_a_line_starts) {
  Records records(pevent::sample_bit::time);
  for (std::uint64_t time = 1; time <= 5; ++time) records.at(time).add(pevent::Switch{});
  add(records);
  BOOST_TEST(dump(0, 1) == "");
  BOOST_TEST(dump(ptsbp_filename, 2) == channel + "  \n");
  BOOST_TEST(dump(ptsbp_file_offset, 3) == "0000000000000020  \n");
  BOOST_TEST(dump(ptsbp_filename | ptsbp_file_offset | ptsbp_tsc | ptsbp_compact, 4) ==
             channel + ":0000000000000030  0000000000000004  PERF_RECORD_SWITCH.IN  { 4 }\n");
  add(Records(0).add(pevent::Switch{}));
  BOOST_TEST(dump(ptsbp_tsc | ptsbp_compact, 4) == "PERF_RECORD_SWITCH.IN  { }\n");
}

BOOST_AUTO_TEST_CASE(an_event_prints_what_it_applies_and_a_dump_applies_nothing) {
  add(Records(pevent::sample_bit::time).at(1).starts(1).at(2).starts(2));
  BOOST_TEST(dump(ptsbp_compact, 1) == "PERF_RECORD_ITRACE_START  1/1  { 1 }\n");
  const pt_event event = event_at(ptev_enabled, 2, user_address);
  BOOST_TEST(printed([&](FILE* stream) {
               pt_sb_event(session, &image, &event, sizeof event, stream, ptsbp_compact);
             }) == "PERF_RECORD_ITRACE_START  2/2  { 2 }\n");
  BOOST_TEST(switches == "pid-2 ");
}

BOOST_AUTO_TEST_CASE(a_record_after_one_of_odd_size_is_read_from_aligned_memory) {
  Records records(0);
  records.bytes = {99, 0, 0, 0, 0, 0, 9, 0, 0};
  add(records.add(pevent::Lost{0x1a, 0x2b}));
  BOOST_TEST(dump(ptsbp_compact) == "UNKNOWN (63, 0)  { }\nPERF_RECORD_LOST  1a, 2b  { }\n");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test

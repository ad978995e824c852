// The perf plugin's input: ranges, time, losses, damage, and records from memory.
#include "rig.hpp"

namespace ptsb::test {
namespace {

std::string due_at(std::uint64_t time, std::int64_t offset) {
  Rig rig;
  rig.config.tsc_offset = static_cast<std::uint64_t>(offset);
  rig.add(Records().at(time).starts(1));
  return rig.dump(ptsbp_tsc);
}

ptsb_feed* make_feed(Rig& rig) {
  rig.config.filename = "ring";
  rig.config.sample_type = Records().sample_type();
  rig.config.primary = 1;
  ptsb_feed* feed = nullptr;
  BOOST_REQUIRE_EQUAL(ptsb_feed_alloc(&feed, rig.session, &rig.config), 0);
  return feed;
}

std::string running(const Rig& rig) {
  ptsb_task task{sizeof task};
  if (ptsb_session_task(rig.session, &task) == -pte_nosync) return "none";
  return std::to_string(task.pid) + '/' + std::to_string(task.tid) + ' ' + task.comm;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(streams, Rig)

BOOST_AUTO_TEST_CASE(a_range_of_the_file_is_read_and_offsets_count_from_its_start) {
  config.begin = 32;
  config.end = 96;
  add(Records().starts(1).starts(2).starts(3).starts(4));
  BOOST_TEST(dump(ptsbp_file_offset) == "0000000000000000  \n0000000000000020  \n");
  config.begin = 96;
  config.end = 1 << 20;
  add(Records().starts(1).starts(2).starts(3).starts(4));
  enable_at(0);
  BOOST_TEST(switches == "pid-4 ");
  BOOST_TEST(notices.empty());
}

BOOST_AUTO_TEST_CASE(a_bad_range_or_file_is_refused) {
  stage(Records().starts(1));
  config.begin = config.end = 8;
  BOOST_TEST(pt_sb_alloc_pevent_decoder(session, &config) == -pte_invalid);
  config.begin = 33;
  config.end = 0;
  BOOST_TEST(pt_sb_alloc_pevent_decoder(session, &config) == -pte_bad_file);
  config.begin = 0;
  for (const char* name : {"/no/such/file", "/"}) {
    config.filename = name;
    BOOST_TEST(pt_sb_alloc_pevent_decoder(session, &config) == -pte_bad_file);
  }
  config.filename = nullptr;
  BOOST_TEST(pt_sb_alloc_pevent_decoder(session, &config) == -pte_invalid);
}

BOOST_AUTO_TEST_CASE(the_config_is_copied) {
  namespace bit = pevent::sample_bit;
  code("root/a", 1);
  std::string root = scratch / "root";
  std::uint64_t table[] = {1, 0, bit::tid | bit::identifier};
  stage(Records(table[2]).maps(1, 0x1000, "/a").add(pevent::Lost{}));
  config.sample_type = 0;
  config.sysroot = root.c_str();
  config.sample_config = reinterpret_cast<pev_sample_config*>(table);
  BOOST_TEST(pt_sb_alloc_pevent_decoder(session, &config) == 0);
  const std::string name = channel;
  std::filesystem::resize_file(name, 0);
  root[1] = channel[1] = '?';
  table[2] = 0;
  pt_sb_init_decoders(session);
  enable_at(0);
  BOOST_TEST(tag_in(1, 0x1000) == 1);
  BOOST_TEST(notices.at(0).file == name);
}

BOOST_AUTO_TEST_CASE(time_is_converted_and_moved_by_a_signed_offset_that_saturates) {
  BOOST_TEST(due_at(0x30, 0x10) == "0000000000000020  \n");
  BOOST_TEST(due_at(0x30, 0x31) == "0000000000000000  \n");
  BOOST_TEST(due_at(0x30, -0x10) == "0000000000000040  \n");
  BOOST_TEST(due_at(UINT64_MAX - 1, -2) == "ffffffffffffffff  \n");
  config.time_zero = 100;
  config.time_mult = 3;
  config.time_shift = 1;
  add(Records().at(130).starts(1));
  enable_at(19);
  BOOST_TEST(!image);
  enable_at(20);
  BOOST_TEST(switches == "pid-1 ");
}

BOOST_AUTO_TEST_CASE(a_record_without_time_is_due_at_once) {
  config.tsc_offset = static_cast<std::uint64_t>(-5);
  add(Records(0).starts(1));
  enable_at(0);
  BOOST_TEST(switches == "pid-1 ");
}

BOOST_AUTO_TEST_CASE(lost_records_warn_everywhere_and_lost_trace_only_on_its_own_channel) {
  Records records;
  records.add(pevent::Aux{}).add(pevent::LostSamples{}).add(pevent::Lost{});
  records.add(pevent::Aux{.flags = pevent::aux_flag::truncated});
  add(records, false);
  enable_at(0);
  BOOST_TEST(codes() == std::vector<int>{ptse_lost});
  add(records);
  enable_at(0);
  BOOST_TEST(codes() == (std::vector<int>{ptse_lost, ptse_lost, ptse_trace_lost}));
}

BOOST_AUTO_TEST_CASE(a_negative_answer_of_the_notifier_ends_the_channel) {
  error_verdict = -pte_bad_file;
  add(Records().add(pevent::Lost{}).starts(1));
  enable_at(0);
  BOOST_TEST(codes() == std::vector<int>{ptse_lost});
  BOOST_TEST(!image);
}

BOOST_AUTO_TEST_CASE(a_stream_cut_anywhere_is_reported_and_counts_up_to_the_cut) {
  const Records whole = Records().switches_in(1).starts(2);
  const std::size_t first = Records().switches_in(1).bytes.size();
  for (std::size_t size = first + 1; size < whole.bytes.size(); ++size) {
    Rig rig;
    Records cut = whole;
    cut.bytes.resize(size);
    rig.add(cut);
    rig.enable_at(0);
    BOOST_TEST(rig.switches == "pid-1 ");
    BOOST_TEST(rig.codes() == std::vector<int>{-pte_bad_packet});
    BOOST_TEST(rig.notices.at(0).offset == first);
  }
}

BOOST_AUTO_TEST_CASE(an_unreadable_record_ends_the_channel_with_an_error) {
  for (const auto& [at, error] : {std::pair{0U, -pte_bad_packet}, {6U, -pte_nosync}}) {
    Rig rig;
    Records records = Records().starts(1).starts(2).starts(3);
    records.bytes.at(32 + at) = 0;  // the second record's type, or its size
    rig.add(records);
    rig.enable_at(0);
    BOOST_TEST(rig.switches == "pid-1 ");
    BOOST_TEST(rig.codes() == std::vector<int>{error});
  }
}

BOOST_AUTO_TEST_CASE(a_feed_takes_records_in_any_pieces) {
  Records records;
  for (std::uint32_t pid = 1; pid <= 3; ++pid) records.at(pid).starts(pid).add(pevent::Lost{});
  for (std::size_t step = 1; step < records.bytes.size(); step += 5) {
    Rig rig;
    ptsb_feed* feed = make_feed(rig);
    for (std::size_t at = 0; at < records.bytes.size(); at += step) {
      const std::size_t size = std::min(step, records.bytes.size() - at);
      BOOST_REQUIRE_EQUAL(ptsb_feed_records(feed, &records.bytes[at], size), 0);
      rig.enable_at(2);
    }
    BOOST_TEST(rig.switches == "pid-1 pid-2 ");
    BOOST_TEST(ptsb_feed_end(feed) == 0);
    rig.enable_at(3);
    BOOST_TEST(rig.codes() == std::vector<int>(3, ptse_lost));
    BOOST_TEST(rig.notices.back().file == "ring");
    BOOST_TEST(rig.notices.back().offset == records.bytes.size() - 40);
  }
}

BOOST_AUTO_TEST_CASE(a_feed_that_ends_inside_a_record_says_so) {
  ptsb_feed* feed = make_feed(*this);
  const Records records = Records().starts(1);
  ptsb_feed_records(feed, records.bytes.data(), 20);
  BOOST_TEST(notices.empty());
  ptsb_feed_end(feed);
  BOOST_TEST(codes() == std::vector<int>{-pte_bad_packet});
  BOOST_TEST(ptsb_feed_records(feed, records.bytes.data(), 1) == -pte_eos);
}

BOOST_AUTO_TEST_CASE(proc_maps_gives_a_process_its_first_mappings) {
  const std::string file = code("a b\nc", 1, 2);
  const std::string escaped = scratch / "a b\\012c";
  const std::string good = "00001000-00002000 r-xp 00001000 fd:01 131  " + escaped + "\r\n" +
                           "00002000-00003000 rw-p 00000000 fd:01 131  " + escaped + "\n\n" +
                           "00003000-00004000 rwxp 00000000 00:00 0 \n";
  const std::string text = good + "nonsense\n5000-6000 r-xs 0 fd:01 131 " + escaped;
  BOOST_TEST(ptsb_feed_maps(make_feed(*this), 7, text.data(), text.size()) == -pte_bad_packet);
  BOOST_TEST(tag_in(7, 0x1000) == 2);
  BOOST_TEST(tag_in(7, 0x2000) == nothing);
  BOOST_TEST(tag_in(7, 0x5000) == 1);
  BOOST_TEST(codes() == (std::vector<int>{ptse_section_lost, -pte_bad_packet}));
  BOOST_TEST(notices.at(1).file == "/proc/7/maps");
  BOOST_TEST(notices.at(1).offset == good.size());
}

BOOST_AUTO_TEST_CASE(the_task_changes_where_a_switch_would) {
  add(Records()
          .at(1)
          .names(1, 1, "sh")
          .starts(1)
          .spawns(1, 2)
          .names(1, 2, "worker")
          .at(5)
          .switches_in(1, 2));
  BOOST_TEST(running(*this) == "none");
  enable_at(1);
  offer(event_at(ptev_tick, 5, user_address));
  BOOST_TEST(running(*this) == "1/1 sh");
  enable_at(6);
  BOOST_TEST(running(*this) == "1/2 worker");
  BOOST_TEST(switches == "pid-1 ");
}

BOOST_AUTO_TEST_CASE(a_session_knows_the_file_at_an_address) {
  const std::string root = scratch.path();
  config.sysroot = root.c_str();
  const std::string file = code("a", 1, 4);
  add(Records().maps(1, 0x1000, "/a", 3 * page, page).maps(1, 0x2000, "//anon").starts(1));
  enable_at(0);
  ptsb_mapping found{sizeof found};
  BOOST_TEST(ptsb_session_mapping(session, 0x3010, &found) == 0);
  BOOST_TEST((found.begin == 0x3000 && found.end == 0x4000 && found.offset == 3 * page));
  BOOST_TEST(found.name == "/a");
  BOOST_TEST(found.path == file);
  BOOST_TEST(ptsb_session_mapping(session, 0x2000, &found) == 0);
  BOOST_TEST(!found.path);
  BOOST_TEST(ptsb_session_mapping(session, 0x4000, &found) == -pte_nomap);

  const ptsb_mapping hole{sizeof hole, 0x1000, 0x1800};
  BOOST_TEST(ptsb_context_map(context(1), &hole) == 0);
  BOOST_TEST(ptsb_session_mapping(session, 0x1000, &found) == -pte_nomap);
  BOOST_TEST(tag_at(image, 0x1000) == nothing);
  BOOST_TEST(tag_at(image, 0x1800) == 2);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test

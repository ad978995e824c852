// The records and files that the builder writes.
#include <filesystem>

#include "listings.hpp"
#include "pevent/reader.hpp"
#include "pevent/sample.hpp"

namespace ptsb::synth {
namespace {

Output two_threads_share_a_cpu(const Options& options) {
  OneThread a("0f05 0f05", options);
  Thread other = a.thread.runs().spawns(101);
  other.runs().exits();
  a.thread.runs().exits();
  return a.story.finish();
}

}  // namespace

BOOST_AUTO_TEST_SUITE(sideband)

BOOST_AUTO_TEST_CASE(cpu_wide_events_have_no_aux_record_at_a_switch_and_see_the_last_one) {
  BOOST_TEST(records_of(two_threads_share_a_cpu({.mode = Mode::cpu_wide})) ==
             "ITRACE_START:0 OUT:0>100 IN:100<0 EXEC:100:a MMAP2:/a FORK:101 OUT:100>101 "
             "IN:101<100 EXIT:101 OUT:-1>0 IN:0<-1 OUT:0>100 IN:100<0 EXIT:100 OUT:100>0 "
             "IN:0<100 AUX:0");
}

BOOST_AUTO_TEST_CASE(per_thread_buffers_have_no_switches_and_no_time) {
  const Output output = two_threads_share_a_cpu({.mode = Mode::per_thread});
  BOOST_TEST(records_of(output, 1) == "ITRACE_START:101 AUX:101 EXIT:101");
  BOOST_TEST(raw(output.buffers[1].tid) == 101U);
  BOOST_TEST((output.sample_type & pevent::sample_bit::time) == 0U);
  const auto reader = pevent::Reader::from_bytes(output.perf_data).value();
  const auto indexes = records_in<pevent::IdIndex>(reader);
  BOOST_TEST(indexes.at(1).entries.at(0).tid == 101U);
  BOOST_TEST(indexes.at(1).entries.at(0).id != indexes.at(0).entries.at(0).id);
}

BOOST_AUTO_TEST_CASE(aux_records_cover_the_trace_without_a_hole) {
  OneThread a("ffe0", {.watermark = 64});
  a.thread.wanders(200, {0x1000});
  const Output output = a.story.finish();
  const auto reader = pevent::Reader::from_bytes(output.perf_data).value();
  const auto chunks = records_in<pevent::Aux>(reader);
  std::uint64_t end = 0;
  for (const pevent::Aux& aux : chunks) {
    BOOST_TEST(aux.aux_offset == std::exchange(end, aux.aux_offset + aux.aux_size));
  }
  BOOST_TEST(chunks.size() > 10U);
  BOOST_TEST(end == output.buffers[0].trace.size());
  BOOST_TEST(output.executed.size() == 200U);
}

BOOST_AUTO_TEST_CASE(perf_reads_short_turns_and_short_threads_before_they_pile_up) {
  for (const Mode mode : {Mode::per_cpu, Mode::per_thread}) {
    OneThread a("0f05", {.mode = mode, .watermark = 2048});
    for (std::uint32_t tid = 101; tid < 300; ++tid) a.thread.spawns(tid).runs().exits();
    const Output output = a.story.finish();
    const auto reader = pevent::Reader::from_bytes(output.perf_data).value();
    BOOST_TEST(records_in<pevent::FinishedRound>(reader).size() >= 4U);
  }
}

BOOST_AUTO_TEST_CASE(flow_survives_a_read_just_after_an_interrupt) {
  OneThread a("90 90 90 0f05", {.mode = Mode::cpu_wide, .watermark = 64, .timing = Timing::none});
  a.thread.emits(Code(64, 0)).steps(2).interrupted();
  a.story.reads_buffers();
  a.thread.runs();
  BOOST_TEST(flow_of(a.story.finish(), 100) == "1000 1001 1002 1003");
}

BOOST_AUTO_TEST_CASE(thread_that_execs_takes_the_id_of_its_leader) {
  OneThread a("0f05");
  Thread other = a.thread.spawns(101);
  other.on(1).execs("b").maps(0x2000, "/b", hex("0f05")).runs();
  const Output output = a.story.finish();
  BOOST_TEST(records_of(output, 0).ends_with("EXIT:100"));
  BOOST_TEST(records_of(output, 1) == "ITRACE_START:101 IN:101 EXEC:100:b MMAP2:/b AUX:100");
  BOOST_TEST(flow_of(output, 100) == "2000");
}

BOOST_AUTO_TEST_CASE(vfork_shares_memory_and_fork_copies_it) {
  OneThread a("0f05");
  a.thread.forks(101).writes_code(0x1000, hex("cc"));
  BOOST_TEST(a.thread.has_code(0x1000, hex("0f05")));
  a.thread.vforks(102).writes_code(0x1001, hex("34"));
  BOOST_TEST(a.thread.has_code(0x1000, hex("0f34")));
}

BOOST_AUTO_TEST_CASE(mapping_in_the_middle_keeps_both_ends) {
  OneThread a("01 02 03 04");
  a.thread.maps({.address = 0x1001, .code = hex("aa bb"), .size = 2});
  BOOST_TEST(a.thread.has_code(0x1000, hex("01 aa bb 04")));
}

BOOST_AUTO_TEST_CASE(records_have_the_given_times_and_found_processes_have_none) {
  Story story;
  Thread old = story.finds(100, "old", {{0x1000, "/old"}}, {101});
  old.at(10).maps(0x2000, "/new").at(20).exits();
  story.at(30).thread(101).renames("a-name-that-is-too-long");
  const Output output = story.finish();
  const auto reader = pevent::Reader::from_bytes(output.perf_data).value();
  std::string times;
  for (const pevent::Record& record : reader.records()) {
    if (record.type > pevent::RecordType::mmap2) continue;
    times += std::string(name(record.type)) + '@' +
             std::to_string(raw(pevent::sample_id(record).value().time)) + ' ';
  }
  BOOST_TEST(times == "FORK@0 COMM@0 MMAP2@0 FORK@0 COMM@0 MMAP2@10 EXIT@20 COMM@30 ");
  BOOST_TEST(records_in<pevent::Comm>(reader).back().comm == "a-name-that-is-");
  BOOST_TEST(reader.features().version == "ptsb-synth");
}

BOOST_AUTO_TEST_CASE(lost_records_are_counted_and_any_record_can_be_inserted) {
  OneThread a("0f05");
  a.thread.loses(Loss::records).renames("b").maps(0x2000, "/b").recovers();
  a.thread.inserts(pevent::Ksymbol{.name = "bpf_prog"});
  BOOST_TEST(records_of(a.story.finish()).ends_with("MMAP2:/a LOST:2 KSYMBOL:100 AUX:100"));
}

BOOST_AUTO_TEST_CASE(poke_records_the_old_bytes_and_changes_what_runs) {
  constexpr std::uint64_t text = 0xffff'ffff'8100'0000;
  OneThread a("90", {.kernel = true});
  a.story.kernel({.address = text, .code = hex("9090 48cf")});
  a.thread.pokes(text, hex("eb00")).steps(2);
  const Output output = a.story.finish();
  const auto reader = pevent::Reader::from_bytes(output.perf_data).value();
  const pevent::Bytes old = records_in<pevent::TextPoke>(reader).at(0).old_bytes;
  BOOST_TEST(Code(old.begin(), old.end()) == hex("9090"));
  BOOST_TEST(flow_of(output, 100) == "ffffffff81000000 ffffffff81000002");
  BOOST_TEST(pevent::as_text(*output.files.at("sysroot/proc/kcore")).ends_with("\x90\x90\x48\xcf"));
}

BOOST_AUTO_TEST_CASE(sample_holds_the_latest_trace) {
  OneThread a("ffe0", {.sample_size = 128, .psb_period = 64});
  a.thread.wanders(300, {0x1000}).sampled().wanders(300, {0x1000});
  const Output output = a.story.finish();
  const auto reader = pevent::Reader::from_bytes(output.perf_data).value();
  BOOST_TEST(records_in<pevent::Sample>(reader).at(0).aux.size() == 128U);
  BOOST_TEST(records_in<pevent::Auxtrace>(reader).empty());
  BOOST_TEST(!output.executed.empty());
  BOOST_TEST(output.executed.size() < 128U / 3);
}

BOOST_AUTO_TEST_CASE(sysroot_holds_files_only_and_a_second_build_by_its_id) {
  OneThread a("90");
  for (const char* name : {"//anon", "[heap]", "/gone (deleted)", "/memfd:x", "/../escape"}) {
    a.thread.maps(0x2000, name, hex("90"));
  }
  a.thread.maps({.name = "/a", .code = hex("cc"), .build_id = hex("abcdef")});
  a.thread.maps({.name = "/unsaved", .code = hex("cc"), .saved = false});
  a.thread.maps({.name = "[vdso]", .code = hex("c3"), .build_id = hex("1234")});
  std::string paths;
  for (const auto& file : a.story.finish().files) paths += file.first + ' ';
  BOOST_TEST(paths ==
             "sysroot/.debug/.build-id/12/34/vdso sysroot/.debug/.build-id/ab/cdef/elf "
             "sysroot/a sysroot/vdso/vdso-x64.so ");
}

BOOST_AUTO_TEST_CASE(bare_sideband_comes_with_its_configuration) {
  const test::Scratch scratch;
  OneThread a("0f05");
  a.thread.on(2).runs();
  const Output output = a.story.finish();
  const SidebandConfigs saved = output.save_sideband(scratch.path(), 2);
  BOOST_REQUIRE(saved.configs.size() == 3U);  // initial, CPU 0 and CPU 2
  const pt_sb_pevent_config& config = saved.configs[2];
  BOOST_TEST((config.primary == 1 && saved.configs[1].primary == 0));
  BOOST_TEST(test::read_file(config.filename) == pevent::as_text(output.buffers[2].records));
  BOOST_TEST(test::read_file(std::string(config.sysroot) + "/a") == "\x0f\x05");
  BOOST_TEST(config.sample_type == 0x10087U);
  BOOST_TEST(config.time_mult == output.options.clock.time_mult);
}

BOOST_AUTO_TEST_CASE(streaming_writes_what_saving_does_and_only_at_the_end) {
  const test::Scratch scratch;
  const auto tell = [](Story story) {
    story.launches(100, "a").maps(0x1000, "/a", hex("90 7400 ebfb")).wanders(9000).on(1).wanders(9);
    return story;
  };
  tell(Story({.watermark = 256})).finish().save(scratch / "saved");
  Story streaming = tell(Story({.watermark = 256}, scratch / "streamed"));
  BOOST_TEST(std::filesystem::is_empty(scratch / "streamed"));
  BOOST_TEST(streaming.finish().executed.empty());
  BOOST_TEST(test::shell("diff -r " + scratch / "saved " + scratch / "streamed").status == 0);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::synth

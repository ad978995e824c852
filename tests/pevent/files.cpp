// Whole recordings, in every form.
#include <zstd.h>

#include <random>

#include "builders.hpp"
#include "file/unwrapper.hpp"
#include "pevent/other_records.hpp"
#include "pevent/simpleperf.hpp"
#include "support/scratch.hpp"

namespace pevent::test {
namespace {

Features many_features() {
  return {.build_ids = {{no_pid, as_bytes("id"), "/bin/sh"}},
          .hostname = "host",
          .os_release = "6.1",
          .nr_cpus = {{8, 4}},
          .cpuid = "GenuineIntel,6,78,3",
          .total_memory_kb = 5,
          .command_line = {"perf", "record"},
          .numa_nodes = {{0, 2, 1, "0-3"}},
          .pmu_mappings = {{6, "intel_pt"}},
          .groups = {{"g", 0, 2}},
          .sample_time = {{Time{1}, Time{2}}},
          .pmu_caps = {{{{"branches", "32"}}, "cpu_core"}},
          .simpleperf_meta_info = {{"key", "value"}}};
}

void check_many_features(const Features& read) {
  BOOST_TEST(
      (read.hostname == "host" && read.os_release == "6.1" && read.cpuid == "GenuineIntel,6,78,3"));
  BOOST_TEST((read.nr_cpus.value().available == 8 && read.nr_cpus->online == 4 &&
              read.total_memory_kb == 5U));
  BOOST_TEST((read.command_line == std::vector<std::string_view>{"perf", "record"}));
  BOOST_TEST((as_text(read.build_ids.at(0).id) == "id" && read.build_ids[0].filename == "/bin/sh"));
  BOOST_TEST((read.numa_nodes.at(0).cpus == "0-3" && read.pmu_mappings.at(0).name == "intel_pt"));
  BOOST_TEST((read.groups.at(0).members == 2 && read.sample_time.value().last == Time{2}));
  BOOST_TEST((read.pmu_caps.at(0).pmu == "cpu_core" && read.pmu_caps[0].caps.at(0).value == "32"));
  BOOST_TEST(
      (read.simpleperf_meta_info.size() == 1 && read.simpleperf_meta_info[0].value == "value"));
  BOOST_TEST((read.arch.empty() && !read.clock_data));
}

Buffer bare_comm(std::string_view name, std::uint64_t time) {
  return encoded(Comm{.comm = name}, {.time = Time{time}}, {tid_and_time});
}

// The pieces of one zstd stream, which is flushed at each.
std::vector<Buffer> zstd_pieces(const std::vector<Bytes>& inputs) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                     ZSTD_freeCCtx);
  std::vector<Buffer> pieces;
  for (const Bytes input : inputs) {
    Buffer& piece = pieces.emplace_back(input.size() + 1000);
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    ZSTD_outBuffer out{piece.data(), piece.size(), 0};
    BOOST_TEST_REQUIRE(ZSTD_compressStream2(context.get(), &out, &in, ZSTD_e_flush) == 0);
    piece.resize(out.pos);
  }
  return pieces;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(files)

BOOST_AUTO_TEST_CASE(a_file_is_laid_out_as_perf_lays_it_out) {
  const Buffer bytes = recording([](Writer& writer) {
    writer.add_event({{.type = 1, .size = 64}, {9}});
    writer.set_features({.hostname = "h"});
    writer.write(Auxtrace{.tid = {}, .cpu = {}});
  });
  BOOST_TEST(hex(bytes) ==
             hex(spelled("'PERFILE2' 68_7 50_7  70_7 50_7  c0_7 30_7  _16  080004 _29 "
                         "09_7  01_3 40_3 _56 68_7 08_7  47000000 0000 3000 _40 "
                         "1001_6 44_7  5401_6 18_7  40_3 'h' _63  01_7 c0_7 30_7")));
}

BOOST_AUTO_TEST_CASE(a_big_endian_file_with_feature_bits_in_words_of_32) {
  const Buffer bytes = spelled(
      "'2ELIFREP' _7 68 _7 50  _7 68 _7 50  _7 b8 _7 20  _16  00000008 _28 "
      "00000001 00000040 _16 _7 04 _8 000020 _5 _16 _16 "
      "00000003 0000 0020 00000001 00000002 'sh' _6 _7 2a "
      "_7 e8 _7 0c  00000008 'ppc' _5");
  const Reader reader = Reader::from_bytes(bytes).value();
  BOOST_TEST(messages(reader.damage()) == "");
  BOOST_TEST(reader.features().hostname == "ppc");
  BOOST_TEST(printed(*reader.records().next()) ==
             R"(COMM pid=1 tid=2 comm="sh" sample_id={time=0.000000042})");
}

BOOST_AUTO_TEST_CASE(events_features_and_records_come_back_from_every_form) {
  for (const Form form : {Form::file, Form::pipe}) {
    for (const ByteOrder order : {ByteOrder::little, ByteOrder::big}) {
      for (const int level : {0, 3}) {
        const std::vector events{
            event_with(tid_and_time | sample_bit::identifier, {1, 2}, "first"),
            event_with(sample_bit::cpu | sample_bit::identifier, {3}, "second")};
        const Buffer bytes = recording(
            [&](Writer& writer) {
              for (const Event& event : events) writer.add_event(event);
              writer.set_features(many_features());
              writer.set_section(Feature{200}, as_bytes("unknown"));
              write_comm(writer, "a", 5);
              writer.write(Switch{}, {.cpu = Cpu{6}}, 1);
            },
            {form, order, level});
        const Reader reader = Reader::from_bytes(bytes).value();
        BOOST_TEST((reader.form() == form && reader.byte_order() == order &&
                    reader.compressed() == (level != 0)));
        BOOST_TEST(messages(reader.damage()) == "");
        BOOST_TEST((reader.events() == events));
        check_many_features(reader.features());
        BOOST_TEST(as_text(reader.sections().back().bytes) == "unknown");
        std::string text;
        for (const Record& record : reader.records()) {
          if (record.event != nullptr) text += record.event->name + ": " + printed(record) + "\n";
        }
        BOOST_TEST(text ==
                   "first: COMM pid=7 tid=7 comm=\"a\" sample_id={pid=7 tid=7 time=0.000000005 "
                   "identifier=1}\n"
                   "second: SWITCH sample_id={cpu=6 identifier=3}\n");
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(a_recording_with_no_records_is_whole) {
  for (const Features& features : {Features{}, Features{.hostname = "h"}}) {
    const Buffer bytes = recording([&](Writer& writer) { writer.set_features(features); });
    const Reader reader = Reader::from_bytes(bytes).value();
    BOOST_TEST(story(reader) + messages(reader.damage()) == "");
  }
}

BOOST_AUTO_TEST_CASE(attributes_older_and_newer_than_ours) {
  for (const std::uint32_t size :
       {0U, 64U, 72U, 80U, 96U, 104U, 112U, 120U, 128U, 136U, 144U, 160U}) {
    Event event{{.size = size,
                 .config1 = 1,
                 .config2 = size >= 72 ? 2U : 0U,
                 .config4 = size >= 144 ? 4U : 0U}};
    if (size == 160) event.attr.tail = spelled("'a newer kernel..'");
    const Buffer bytes = recording([&](Writer& writer) { writer.add_event(event); });
    BOOST_TEST((Reader::from_bytes(bytes).value().events().at(0) == event), size);
  }
}

BOOST_AUTO_TEST_CASE(a_plain_id_tells_events_apart_and_an_unknown_one_is_not_guessed) {
  constexpr std::uint64_t common = sample_bit::ip | sample_bit::id | sample_bit::cpu;
  const Buffer bytes = recording([](Writer& writer) {
    writer.add_event(event_with(common, {1}));
    writer.add_event(event_with(common | sample_bit::period, {2}));
    writer.write(Sample{.id = {.id = 2}, .period = 9}, {}, 1);
    writer.write(Sample{.id = {.id = 0}});
    writer.write(Sample{.id = {.id = 3}});
    writer.write(Switch{}, {.id = 3});
  });
  const Reader reader = Reader::from_bytes(bytes).value();
  RecordStream records = reader.records();
  BOOST_TEST(parse<Sample>(*records.next()).value().period == 9);
  BOOST_TEST(records.next()->event == reader.events().data());
  BOOST_TEST((parse<Sample>(*records.next()).error().code == ErrorCode::unknown_event));
  // The trailers of both events are alike.
  BOOST_TEST(sample_id(*records.next()).value().id == 3);
  BOOST_TEST(records.next() == nullptr);
}

BOOST_AUTO_TEST_CASE(an_oversized_record_finds_its_event_after_its_body) {
  const Buffer bytes =
      recording(
          [](Writer& writer) {
            writer.add_event(event_with(sample_bit::identifier, {1}));
            writer.add_event(event_with(tid_and_time | sample_bit::identifier, {2}));
          },
          {Form::pipe}) +
      spelled("12000000 0000 4000 _16  _8 2a_7 02_7  'left over bytes.'");
  const Reader reader = Reader::from_bytes(bytes).value();
  Record last;
  for (const Record& record : reader.records()) last = record;
  BOOST_TEST(last.event == &reader.events()[1]);
  BOOST_TEST(raw(sample_id(last).value().time) == 42);
}

BOOST_AUTO_TEST_CASE(a_record_may_straddle_compressed_records_of_both_kinds) {
  const Buffer inner = bare_comm("a", 1) + bare_comm("b", 2) + bare_comm("c", 3);
  const auto pieces = zstd_pieces({Bytes(inner).first(43), Bytes(inner).subspan(43)});
  const Buffer start =
      recording_of({}, {Form::pipe}) + encoded(Compressed{pieces[0]}) + encoded(FinishedRound{});
  const Buffer whole = start + encoded(Compressed2{pieces[1]});
  const Reader reader = Reader::from_bytes(whole).value();
  BOOST_TEST(story(reader) == "ATTR a FINISHED_ROUND b c");
  BOOST_TEST(messages(reader.damage()) == "");

  const Reader cut = Reader::from_bytes(start).value();
  BOOST_TEST(story(cut) == "ATTR a FINISHED_ROUND");
  BOOST_TEST(contains(messages(cut.damage()), "cut short in the middle of a compressed"));
}

BOOST_AUTO_TEST_CASE(compressed_data_is_read_whatever_its_data_size_says) {
  const auto pieces = zstd_pieces({bare_comm("a", 1), bare_comm("b", 2)});
  for (const bool padded : {true, false}) {
    for (const std::uint64_t data_size :
         {std::uint64_t{0}, pieces[0].size() + 16, ~std::uint64_t{0}}) {
      Buffer first = encoded(Compressed2{pieces[0]});
      BOOST_TEST_REQUIRE(first.size() > 16 + pieces[0].size());
      if (!padded) first.resize(16 + pieces[0].size());
      poke(first, 6, first.size(), 2);
      poke(first, 8, data_size);
      const Buffer bytes = recording_of({}, {Form::pipe}) + first + encoded(Compressed2{pieces[1]});
      const Reader reader = Reader::from_bytes(bytes).value();
      BOOST_TEST(story(reader) == "ATTR a b");
      BOOST_TEST(messages(reader.damage()) == "");
      BOOST_TEST(
          contains(messages(reader.remarks()), "COMPRESSED2 record: its data_size does not fit"));
    }
  }
}

// perf 6.16 gives the first record of a push the size of them all, cut to 16 bits.
BOOST_AUTO_TEST_CASE(compressed_records_whose_size_overflowed_are_read) {
  constexpr std::size_t most_data = 65'519;
  // With the smaller size the stream just fits one record, whose size becomes 0.
  for (const std::size_t size : {65'504U, 150'000U}) {
    std::mt19937 random;
    Buffer noise(size - bare_comm("a", 1).size() - 48);
    for (std::uint8_t& byte : noise) byte = static_cast<std::uint8_t>(random());
    const Buffer inner = bare_comm("a", 1) + encoded(Auxtrace{.payload = noise});
    const Buffer stream = zstd_pieces({inner})[0];
    Buffer push;
    for (Bytes rest = stream; !rest.empty();) {
      const Bytes data = rest.first(std::min(rest.size(), most_data));
      Buffer header = spelled("53000000 _4 'leftover'");
      poke(header, 6, 16 + data.size(), 2);
      push = push + header + Buffer(data.begin(), data.end());
      rest = rest.subspan(data.size());
    }
    BOOST_TEST_REQUIRE(push.size() > 65'528U);
    poke(push, 6, (push.size() + 7) / 8 * 8, 2);
    poke(push, 8, push.size() - 16);
    const Buffer bytes = recording_of({}, {Form::pipe}) + push + bare_comm("b", 2);
    const Reader reader = Reader::from_bytes(bytes).value();
    BOOST_TEST(story(reader) == "ATTR a AUXTRACE b");
    BOOST_TEST(messages(reader.damage()) == "");
    BOOST_TEST(reader.remarks().size() == 1U);
  }
}

BOOST_AUTO_TEST_CASE(data_that_expands_past_its_allowance_is_refused) {
  Buffer rounds;
  while (rounds.size() < 500'000) append(rounds, FinishedRound{}).value();
  const Buffer bytes = encoded(Compressed{zstd_pieces({rounds})[0]});
  const auto unwrapped = [&](std::uint64_t allowance) {
    auto out = support::OutputFile::temporary().value();
    return Unwrapper(out, host_order, allowance).take(frame(bytes, 0, {}).value());
  };
  BOOST_TEST(static_cast<bool>(unwrapped(rounds.size())));
  const auto refused = unwrapped(0);
  BOOST_TEST_REQUIRE(!refused);
  BOOST_TEST(contains(refused.error().cause, "more than 2,000 times its size"));
}

BOOST_AUTO_TEST_CASE(a_large_simpleperf_record_is_split_and_joined) {
  const std::string symbols(150'000, 'k');
  const Buffer bytes = recording(
      [&](Writer& writer) { writer.write(simpleperf::KernelSymbol{symbols}); }, {Form::pipe});
  BOOST_TEST(hex(Bytes(bytes).subspan(16, 16)) ==
             hex(spelled("04800000 0000 ffff  01800000 0200 fc49")));
  const Reader reader = Reader::from_bytes(bytes).value();
  BOOST_TEST(story(reader) == "SIMPLEPERF_KERNEL_SYMBOL");
  BOOST_TEST(
      (parse<simpleperf::KernelSymbol>(*reader.records().next()).value().kallsyms == symbols));
}

BOOST_AUTO_TEST_CASE(a_pipe_names_events_in_records) {
  const Buffer bytes = recording(
      [](Writer& writer) {
        writer.add_event({{.config = 1}, {1}});
        writer.add_event({{.config = 2}, {2}});
        writer.write(EventUpdate{EventUpdate::Kind::name, 1, "by id"});
        writer.write(HeaderEventType{2, "by config"});
      },
      {Form::pipe});
  const Reader reader = Reader::from_bytes(bytes).value();
  BOOST_TEST(reader.events().at(0).name + ", " + reader.events().at(1).name == "by id, by config");
}

BOOST_AUTO_TEST_CASE(simpleperf_adds_ids_and_names_in_its_own_way) {
  const Buffer bytes = recording([](Writer& writer) {
    writer.add_event(event_with(0, {1}));
    writer.set_features(
        {.simpleperf_meta_info = {{"event_type_info", "other,0,0\ncpu-clock,1,0"}}});
    writer.write(simpleperf::EventId{{{0, 5}}});
  });
  const Reader reader = Reader::from_bytes(bytes).value();
  BOOST_TEST_REQUIRE(reader.event_of(5) != nullptr);
  BOOST_TEST(reader.event_of(5)->name == "cpu-clock");
}

BOOST_AUTO_TEST_CASE(a_directory_has_its_files_in_numeric_order) {
  const ptsb::test::Scratch scratch;
  scratch.write("d/data", as_text(recording_of({"main"})));
  scratch.write("d/kcore_dir/kcore", "");
  scratch.write("d/data.old", "not ours");
  for (std::uint64_t i = 0; i <= 10; ++i)
    scratch.write("d/data." + std::to_string(i), as_text(bare_comm(std::to_string(i), 20 - i)));
  const Reader reader = Reader::open(scratch / "d").value();
  BOOST_TEST((reader.form() == Form::directory));
  BOOST_TEST(reader.kcore_dir() == scratch / "d/kcore_dir");
  BOOST_TEST(story(reader) == "main 0 1 2 3 4 5 6 7 8 9 10");
  BOOST_TEST(story(reader, Order::time) == "main 10 9 8 7 6 5 4 3 2 1 0");
  const Reader by_file = Reader::open(scratch / "d/data").value();
  BOOST_TEST(story(by_file) == story(reader));
  BOOST_TEST(by_file.name() == scratch / "d");

  std::filesystem::remove(scratch / "d/data.4");
  BOOST_TEST(messages(Reader::open(scratch / "d").value().damage()) ==
             scratch / "d/data.4" + ": is missing, with the records it held");
}

BOOST_AUTO_TEST_CASE(time_order_is_exact_even_for_a_straggler) {
  for (const int level : {0, 1}) {
    const Buffer bytes = recording(
        [](Writer& writer) {
          writer.add_event(event_with(tid_and_time));
          write_comm(writer, "c", 30);
          write_comm(writer, "b1", 20);
          writer.write(FinishedRound{});
          write_comm(writer, "b2", 20);
          writer.write(FinishedRound{});
          write_comm(writer, "a", 10);
          write_comm(writer, "untimed", 0);
        },
        {.compression_level = level});
    BOOST_TEST(story(Reader::from_bytes(bytes).value(), Order::time) ==
               "FINISHED_ROUND FINISHED_ROUND untimed a b1 b2 c");
  }
}

BOOST_AUTO_TEST_CASE(time_order_merges_more_records_than_it_holds_in_memory) {
  constexpr std::uint64_t count = 140'000;
  const Buffer bytes = recording(
      [](Writer& writer) {
        writer.add_event(event_with(sample_bit::time));
        for (std::uint64_t i = 0; i < count; ++i)
          writer.write(Switch{}, {.time = Time{1 + i * 7919 % count}});
      },
      {.compression_level = 1});
  const Reader reader = Reader::from_bytes(bytes).value();
  std::uint64_t seen = 0, in_place = 0;
  for (const Record& record : reader.records(Order::time).value())
    in_place += raw(sample_id(record)->time) == ++seen ? 1U : 0U;
  BOOST_TEST(in_place == count);
}

BOOST_AUTO_TEST_CASE(other_hardware_traces_are_named) {
  const auto refusal = [](TraceKind kind) {
    const Buffer bytes =
        recording([&](Writer& writer) { writer.write(AuxtraceInfo{kind}); }, {Form::pipe});
    return Reader::from_bytes(bytes).value().intel_pt().error().message();
  };
  BOOST_TEST(refusal(TraceKind::coresight) ==
             "memory: offset 0x10: holds Arm CoreSight trace; decode handles Intel PT only");
  BOOST_TEST(contains(refusal(TraceKind::intel_bts), "Intel BTS"));
  BOOST_TEST(contains(refusal(TraceKind::arm_spe), "Arm SPE"));
  const Buffer plain = recording_of({"a"});
  BOOST_TEST(contains(Reader::from_bytes(plain).value().intel_pt().error().cause, "no Intel PT"));
}

BOOST_AUTO_TEST_CASE(a_writer_that_fails_or_is_dropped_leaves_no_file) {
  const ptsb::test::Scratch scratch;
  write_comm(*std::make_unique<Writer>(Writer::create(scratch / "dropped").value()), "a");
  Writer late = Writer::create(scratch / "late").value();
  write_comm(late, "a");
  late.add_event({});
  BOOST_TEST(late.finish().error().cause == "an event was added after the first record");
  BOOST_TEST(std::filesystem::is_empty(scratch.path()));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace pevent::test

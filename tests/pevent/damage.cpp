// Recordings as crashes, full disks and shells leave them.
#include "builders.hpp"
#include "pevent/other_records.hpp"
#include "support/random/dice.hpp"
#include "support/scratch.hpp"

namespace pevent::test {
namespace {

constexpr std::size_t attrs_size_offset = 32, data_size_offset = 48;

Buffer traced_recording(const WriterOptions& options = {}) {
  return recording(
      [](Writer& writer) {
        writer.add_event(event_with(tid_and_time | sample_bit::identifier, {1}, "e"));
        writer.set_features({.build_ids = {{no_pid, as_bytes("id"), "/a"}}, .hostname = "h"});
        writer.write(IntelPtInfo{});
        write_comm(writer, "a", 1);
        writer.write(Auxtrace{.payload = as_bytes("0123456789abcdef")});
        write_comm(writer, "b", 2);
      },
      options);
}

std::string refusal_of(const Buffer& bytes) {
  const auto reader = Reader::from_bytes(bytes, "f");
  return reader ? "accepted" : reader.error().message();
}

}  // namespace

BOOST_AUTO_TEST_SUITE(damage)

BOOST_AUTO_TEST_CASE(what_is_no_recording_is_called_by_its_name) {
  BOOST_TEST(refusal_of({}) == "f: offset 0x0: is empty");
  BOOST_TEST(refusal_of(spelled("'PERF'")) == "f: offset 0x0: cut short inside its header");
  BOOST_TEST(contains(refusal_of(spelled("'some text, no more'")), "is not a perf recording"));
  BOOST_TEST(contains(refusal_of(spelled("1f8b08 _20")), "gzip"));
  BOOST_TEST(contains(refusal_of(spelled("'perf.data' _248 'ustar' _250")), "tar archive"));
  BOOST_TEST(contains(refusal_of(spelled("28b52ffd _20")), "zstd"));
  const ptsb::test::Scratch scratch;
  BOOST_TEST(Reader::open(scratch / "none").error().cause ==
             "cannot open: No such file or directory");
  BOOST_TEST(contains(Reader::open(scratch.path()).error().cause, "is a folder"));
  BOOST_TEST(contains(Reader::open("/dev/zero").error().cause, "is not a perf recording"));
}

BOOST_AUTO_TEST_CASE(a_file_cut_anywhere_says_so_once_and_gives_all_before_the_cut) {
  const Buffer whole = traced_recording();
  const Reader intact = Reader::from_bytes(whole).value();
  const std::uint64_t first_record = intact.records().next()->offset;
  for (std::size_t size = 0; size < whole.size(); ++size) {
    const Buffer cut(whole.data(), whole.data() + size);
    const auto reader = Reader::from_bytes(cut);
    BOOST_TEST_REQUIRE(static_cast<bool>(reader) == (size >= first_record));
    if (!reader) continue;
    BOOST_TEST_REQUIRE(reader->damage().size() == 1);
    BOOST_TEST_REQUIRE(
        (reader->damage()[0].code == ErrorCode::truncated && reader->damage()[0].offset == size));
    RecordStream records = reader->records();
    for (const Record& expected : intact.records()) {
      const std::size_t end = expected.offset + expected.bytes.size();
      if (end > size) break;
      const Record* record = records.next();
      BOOST_TEST_REQUIRE((record != nullptr && record->offset == expected.offset));
      BOOST_TEST_REQUIRE(record->payload.size() == std::min(expected.payload.size(), size - end));
    }
    BOOST_TEST_REQUIRE(records.next() == nullptr);
  }
}

BOOST_AUTO_TEST_CASE(a_cut_chunk_of_trace_is_delivered_whole_and_copied_without_made_up_zeros) {
  const Buffer cut = spelled("'PERFILE2' 10_7  47000000 0000 3000 40_7 _32 'one word' 'abc'");
  const Reader reader = Reader::from_bytes(cut).value();
  BOOST_TEST(messages(reader.damage()) ==
             "memory: offset 0x10: AUXTRACE record: cut short, 11 bytes into its data");
  const Record record = *reader.records().next();
  BOOST_TEST((parse<Auxtrace>(record)->cut() && as_text(record.payload) == "one wordabc"));
  const Buffer copy = recording([&](Writer& writer) { writer.copy(record); }, {Form::pipe});
  BOOST_TEST(hex(copy) == hex(spelled("'PERFILE2' 10_7  47000000 0000 3000 08_7 _32 'one word'")));
}

BOOST_AUTO_TEST_CASE(a_killed_perf_leaves_records_up_to_the_end_of_the_file) {
  Buffer bytes = recording_of({"a", "b", "c"});
  poke(bytes, data_size_offset, 0);
  poke(bytes, 72, 0xffc);
  bytes.resize(bytes.size() - 5);
  const Reader reader = Reader::from_bytes(bytes).value();
  BOOST_TEST(story(reader) == "a b");
  BOOST_TEST_REQUIRE(reader.damage().size() == 1);
  BOOST_TEST((reader.damage()[0].code == ErrorCode::unfinished));
}

BOOST_AUTO_TEST_CASE(perfs_messages_after_a_pipe_recording_cost_nothing) {
  const std::string line = "[ perf record: Woken up 1 times to write data ]\n";
  for (const std::size_t lines : {1U, 2000U}) {
    Buffer bytes = recording_of({"a"}, {Form::pipe});
    for (std::size_t i = 0; i < lines; ++i) bytes.insert(bytes.end(), line.begin(), line.end());
    const Reader reader = Reader::from_bytes(bytes).value();
    BOOST_TEST(story(reader) == "ATTR a");
    BOOST_TEST((reader.damage().empty() && reader.remarks().size() == 1));
  }
  // The first byte of a cut MMAP2 is a line break.
  const Buffer cut = recording_of({"a"}, {Form::pipe}) + spelled("0a");
  BOOST_TEST(Reader::from_bytes(cut).value().damage().size() == 1);
}

BOOST_AUTO_TEST_CASE(text_before_a_pipe_recording_and_between_its_records_costs_nothing) {
  for (const ByteOrder order : {ByteOrder::little, ByteOrder::big}) {
    const Layout layout{.sample_type = tid_and_time, .order = order};
    for (const Buffer& text : {spelled("'x'"), spelled("0a"), spelled("'Warning: caf' c3a9 0a")}) {
      // The types of MMAP2 and FINISHED_ROUND are a line break and a letter.
      const Buffer bytes = text + recording_of({"a"}, {Form::pipe, order}) + text +
                           encoded(Mmap2{}, {}, layout) + text +
                           encoded(FinishedRound{}, {}, layout) + text +
                           encoded(Comm{.comm = "b"}, {.time = Time{2}}, layout);
      const Reader reader = Reader::from_bytes(bytes).value();
      BOOST_TEST(story(reader) == "ATTR a MMAP2 FINISHED_ROUND b");
      BOOST_TEST(story(reader, Order::time) == "ATTR MMAP2 FINISHED_ROUND a b");
      BOOST_TEST((reader.damage().empty() && reader.remarks().size() == 1));
    }
  }
}

BOOST_AUTO_TEST_CASE(text_that_may_have_gone_into_the_trace_is_damage) {
  const Buffer bytes = recording_of({}, {Form::pipe}) +
                       encoded(Auxtrace{.payload = as_bytes("hello...")}) + spelled("'trace'") +
                       encoded(FinishedRound{});
  const Reader reader = Reader::from_bytes(bytes).value();
  BOOST_TEST(story(reader) == "ATTR AUXTRACE FINISHED_ROUND");
  BOOST_TEST(contains(messages(reader.damage()), "text follows a chunk of trace"));
}

BOOST_AUTO_TEST_CASE(an_erased_end_is_not_taken_for_text) {
  const Buffer bytes = recording_of({"a"}, {Form::pipe}) + Buffer(512, 0xff);
  BOOST_TEST(Reader::from_bytes(bytes).value().lacks_records());
}

BOOST_AUTO_TEST_CASE(stray_zeros_among_build_ids_cost_nothing) {
  for (const std::size_t type : {0U, 67U}) {
    for (const std::size_t misc : {0x0001U, 0x8002U, 0x2002U}) {
      Buffer entry = encoded(BuildId{no_pid, as_bytes("id"), "/a"});
      poke(entry, 0, type, 4);
      poke(entry, 4, misc, 2);
      for (std::size_t zeros = 0; zeros < 10; ++zeros) {
        const Buffer section =
            Buffer(zeros) + entry + Buffer(zeros) + entry + Buffer(40'000 + zeros);
        const Buffer bytes =
            recording([&](Writer& writer) { writer.set_section(Feature::build_id, section); });
        const Reader reader = Reader::from_bytes(bytes).value();
        BOOST_TEST(messages(reader.damage()) == "");
        BOOST_TEST_REQUIRE(reader.features().build_ids.size() == 2);
        BOOST_TEST(reader.features().build_ids[1].filename == "/a");
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(a_zeroed_header_is_damage) {
  const Buffer bytes =
      recording([](Writer& writer) { writer.set_section(Feature::hostname, Buffer(68)); });
  BOOST_TEST(contains(messages(Reader::from_bytes(bytes).value().damage()), "it holds only zeros"));
}

BOOST_AUTO_TEST_CASE(a_damaged_section_costs_only_itself) {
  const Buffer bytes = recording([](Writer& writer) {
    writer.set_section(Feature::command_line, spelled("ffffffff"));
    writer.set_features({.hostname = "h"});
  });
  const Reader reader = Reader::from_bytes(bytes).value();
  BOOST_TEST(reader.features().hostname == "h");
  BOOST_TEST(contains(messages(reader.damage()), "the CMDLINE section is damaged"));
}

BOOST_AUTO_TEST_CASE(a_bad_header_or_bad_zstd_ends_the_records_with_a_message) {
  for (const Buffer& bad :
       {spelled("03000000 0000 0400"), encoded(Compressed{as_bytes("no zstd at all")})}) {
    const Buffer bytes = recording_of({"a"}, {Form::pipe}) + bad + encoded(FinishedRound{});
    const Reader reader = Reader::from_bytes(bytes).value();
    BOOST_TEST(story(reader) == "ATTR a");
    BOOST_TEST(contains(messages(reader.damage()), "offset 0xc0: "));
    BOOST_TEST(contains(messages(reader.damage()), "the records after it are lost"));
  }
}

BOOST_AUTO_TEST_CASE(a_last_compressed_record_that_lacks_its_end_is_cut) {
  const Buffer whole =
      recording_of({"one", "two", "three"}, {.form = Form::pipe, .compression_level = 1});
  std::size_t last = 16;
  const auto size_at = [&](std::size_t offset) -> std::size_t {
    return whole[offset + 6] + 256U * whole[offset + 7];
  };
  while (whole.at(last) != raw(RecordType::compressed)) last += size_at(last);
  for (std::size_t lacking = 1; lacking <= 16; ++lacking) {
    const std::size_t size = size_at(last) - lacking;
    Buffer bytes = whole;
    bytes.resize(last + size);
    poke(bytes, last + 6, size, 2);
    const std::string damage = messages(Reader::from_bytes(bytes).value().damage());
    BOOST_TEST(contains(damage, "in the middle of a compressed"), damage);
  }
}

BOOST_AUTO_TEST_CASE(claims_past_the_limits_are_refused_at_once) {
  Buffer events = recording_of({});
  poke(events, attrs_size_offset, std::uint64_t{144} * 65'537);
  BOOST_TEST(refusal_of(events) == "f: offset 0x20: claims more than 65,536 events");

  // Two events claim the whole file for their ids.
  Buffer ids = recording([](Writer& writer) { writer.add_event({}), writer.add_event({}); });
  for (const std::size_t place : {104U + 128, 104U + 144 + 128})
    poke(ids, place, 0), poke(ids, place + 8, ids.size());
  BOOST_TEST(contains(refusal_of(ids), "claims more event ids than it holds"));

  const auto with_cpus = [](std::uint32_t count) {
    return recording([&](Writer& writer) { writer.set_features({.nr_cpus = {{count, 1}}}); });
  };
  BOOST_TEST(refusal_of(with_cpus(65'536)) == "accepted");
  BOOST_TEST(refusal_of(with_cpus(65'537)) == "f: offset 0x78: claims more than 65,536 CPUs");

  const Buffer piped_events = recording(
      [](Writer& writer) {
        for (int i = 0; i <= 65'536; ++i) writer.add_event({{.size = 64}});
      },
      {Form::pipe});
  BOOST_TEST(contains(refusal_of(piped_events), "more than 65,536 events"));
}

BOOST_AUTO_TEST_CASE(changed_bytes_give_an_error_or_records_inside_the_file) {
  ptsb::test::Dice dice(3);
  int opened = 0;
  for (const Buffer& whole : {traced_recording(), traced_recording({Form::pipe}),
                              traced_recording({.compression_level = 1})}) {
    for (int round = 0; round < 500; ++round) {
      Buffer bytes = whole;
      for (int i = 0; i < 3; ++i)
        bytes[dice.below(bytes.size())] = dice.pick<std::uint8_t>({0, 1, 9, 0x47, 0x80, 0xff});
      const auto reader = Reader::from_bytes(bytes);
      BOOST_TEST_REQUIRE((reader || reader.error().offset));
      if (!reader) continue;
      ++opened;
      for (const Record& record : reader->records()) {
        BOOST_TEST_REQUIRE((record.wrapped || record.offset + record.size() <= bytes.size()));
        BOOST_TEST_REQUIRE(printed(record).find('\n') == std::string::npos);
      }
    }
  }
  BOOST_TEST(opened > 1000);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace pevent::test

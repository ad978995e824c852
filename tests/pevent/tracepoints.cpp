#include "builders.hpp"
#include "pevent/tracefs.hpp"

namespace pevent::test {
namespace {

constexpr std::string_view every_kind_of_field =
    "name: mixed\nID: 42\nformat:\n"
    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
    "\tfield:short delta;\toffset:2;\tsize:2;\tsigned:1;\n"
    "\tfield:char comm[TASK_COMM_LEN];\toffset:4;\tsize:4;\tsigned:0;\n"
    "\tfield:s16 pair[2];\toffset:8;\tsize:4;\tsigned:1;\n"
    "\tfield:__data_loc char[] path;\toffset:12;\tsize:4;\tsigned:0;\n"
    "\tfield:__rel_loc unsigned long[] words;\toffset:16;\tsize:4;\tsigned:0;\n"
    "\tfield:const char * where;\toffset:20;\tsize:4;\tsigned:0;\n"
    "\tfield:struct thing blob;\toffset:24;\tsize:4;\tsigned:0;\n\n"
    "print fmt: \"delta=%d; name: x\", REC->delta\n";

std::string printed_sample(std::string_view format_text, std::string_view raw,
                           std::uint8_t long_size = 8, ByteOrder order = ByteOrder::little) {
  tracefs::Format format = tracefs::parse_format(format_text, long_size).value();
  format.system = "test";
  const Buffer stored = to_bytes(tracefs::TracingData{order, long_size, 4096, {format}});
  const Buffer raw_bytes = spelled(raw);
  const Buffer bytes = recording(
      [&](Writer& writer) {
        writer.add_event({{.type = event_type::tracepoint,
                           .config = format.id,
                           .sample_type = sample_bit::raw}});
        writer.set_features({.tracing_data = stored});
        writer.write(Sample{.raw = raw_bytes});
      },
      {Form::pipe, order});
  const Reader reader = Reader::from_bytes(bytes).value();
  const auto tracing = tracefs::parse_tracing_data(reader.features().tracing_data).value();
  BOOST_TEST((tracing.formats.at(0) == format));
  std::string line;
  for (const Record& record : reader.records()) line = printed(record, &tracing);
  return line.substr(line.find("common_fields"));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(tracepoints)

BOOST_AUTO_TEST_CASE(a_format_is_parsed_and_written_back) {
  const auto format = tracefs::parse_format(every_kind_of_field).value();
  BOOST_TEST((format.name == "mixed" && format.id == 42 && format.common_fields.size() == 1 &&
              format.fields.size() == 7));
  BOOST_TEST(format.print_fmt == "\"delta=%d; name: x\", REC->delta");
  BOOST_TEST((format.find("pair")->offset == 8 && format.find("common_type")->size == 2 &&
              format.find("none") == nullptr));
  BOOST_TEST(!format.is_event_header());
  BOOST_TEST(to_text(format) == every_kind_of_field);
}

BOOST_AUTO_TEST_CASE(a_format_saved_on_windows_is_the_same) {
  std::string text = "\xef\xbb\xbf";
  for (const char letter : every_kind_of_field)
    text += letter == '\n' ? "\r\n" : std::string(1, letter);
  BOOST_TEST(
      (tracefs::parse_format(text).value() == tracefs::parse_format(every_kind_of_field).value()));
}

BOOST_AUTO_TEST_CASE(values_follow_the_size_of_long_and_the_byte_order) {
  constexpr auto little =
      "2a00 feff 'sh' _2 0100 ffff 1c00 0400 0c00 0800 efbe0000 'blob' '/a' _2 01_3 02_3";
  const std::string start =
      R"(common_fields={common_type=42} fields={delta=-2 comm="sh" pair=[1 -1] path="/a" )";
  BOOST_TEST(printed_sample(every_kind_of_field, little, 4) ==
             start + "words=[1 2] where=0xbeef blob=626c6f62}");
  BOOST_TEST(printed_sample(every_kind_of_field, little, 8) ==
             start + "words=[8589934593] where=0xbeef blob=626c6f62}");
  constexpr auto big =
      "002a fffe 'sh' _2 0001 ffff 0004 001c 0008 000c 0000beef 'blob' '/a' _2 _3 01 _3 02";
  BOOST_TEST(printed_sample(every_kind_of_field, big, 4, ByteOrder::big) ==
             start + "words=[1 2] where=0xbeef blob=626c6f62}");
}

BOOST_AUTO_TEST_CASE(a_field_outside_the_data_is_an_error) {
  BOOST_TEST(contains(
      printed_sample(every_kind_of_field, "_12 1c00 ff00 _12"),
      R"(pair=[0 0]} error="SAMPLE record: tracepoint field path lies outside the raw data")"));
}

BOOST_AUTO_TEST_CASE(an_event_header_gives_its_fields_and_the_rest) {
  constexpr std::string_view text =
      "name: Provider_L5K0\nID: 7\nformat:\n"
      "\tfield:int common_pid;\toffset:0;\tsize:4;\tsigned:1;\n"
      "\tfield:u8 eventheader_flags;\toffset:4;\tsize:1;\tsigned:0;\n";
  constexpr auto raw = "01_3 07 01 0200 0300 04 05 'the rest'";
  const Buffer bytes = spelled(raw);
  const auto header = decode_event_header(tracefs::parse_format(text).value(), bytes).value();
  BOOST_TEST((header.flags == 7 && header.version == 1 && header.id == 2 && header.tag == 3 &&
              header.opcode == 4 && header.level == 5));
  BOOST_TEST(as_text(header.rest) == "the rest");
  BOOST_TEST(printed_sample(text, raw) ==
             "common_fields={common_pid=1} fields={eventheader_flags=7 "
             "eventheader_data=7468652072657374}");
  BOOST_TEST(!decode_event_header(tracefs::parse_format(text).value(), Bytes(bytes).first(11)));
}

BOOST_AUTO_TEST_CASE(stored_formats_are_found_by_id_and_a_bad_one_costs_only_itself) {
  const Buffer bytes = spelled(
      "170844 'tracing0.5' 00 00 08 00100000 'header_page' 00 _8 'header_event' 00 _8 _4 "
      "01_3 'sched' 00 02_3 05_7 'hello' 0d_7 'name: a' 0a 'ID: 9'");
  const auto tracing = tracefs::parse_tracing_data(bytes).value();
  BOOST_TEST_REQUIRE(tracing.find({.type = event_type::tracepoint, .config = 9}) != nullptr);
  BOOST_TEST(tracing.formats[0].system == "sched");
  BOOST_TEST(tracing.find({.type = event_type::software, .config = 9}) == nullptr);
  BOOST_TEST(messages(tracing.damage) == "offset 0x57: tracepoint format: it has no name or no ID");
  for (std::size_t size = 1; size < bytes.size(); ++size)
    BOOST_TEST(!tracefs::parse_tracing_data(Bytes(bytes).first(size)));
  BOOST_TEST(tracefs::parse_format("name: a\nID: 1\nfield:int x; size:4;").error().message() ==
             "offset 0xe: tracepoint format: a field lacks its name, offset or size");
}

BOOST_AUTO_TEST_CASE(a_format_past_the_limits_is_refused) {
  const auto parsed = [](std::size_t fields, std::size_t name_size) {
    std::string text = "name: a\nID: 1\n";
    for (std::size_t i = 0; i < fields; ++i)
      text += "field:int " + std::string(name_size, 'x') + "; offset:0; size:4;\n";
    return tracefs::parse_format(text);
  };
  BOOST_TEST(parsed(1024, 1020).value().fields.size() == 1024);
  BOOST_TEST(parsed(1025, 1).error().cause == "tracepoint format: more than 1,024 fields");
  BOOST_TEST(contains(parsed(1, 1021).error().cause, "longer than 1,024 bytes"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace pevent::test

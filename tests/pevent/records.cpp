// Records that are odd, damaged or impossible.
#include "builders.hpp"
#include "pevent/other_records.hpp"

namespace pevent::test {

BOOST_AUTO_TEST_SUITE(records)

BOOST_AUTO_TEST_CASE(an_unknown_type_and_an_unknown_tail_are_written_back_as_they_were) {
  for (const Buffer& bytes :
       {spelled("63000000 0500 0d00 'later'"), spelled("0d000000 0000 1800 01_7 'the rest'")}) {
    Buffer again;
    rewrite(again, frame(bytes, 0, {}).value(), ByteOrder::little).value();
    BOOST_TEST(hex(again) == hex(bytes));
  }
  BOOST_TEST(printed(spelled("63000000 0500 0a00 abcd")) == "UNKNOWN type=99 misc=0x5 data=abcd");
}

BOOST_AUTO_TEST_CASE(an_oversized_ksymbol_has_its_trailer_after_its_name) {
  const Buffer bytes = spelled("11000000 0000 3000  _16 'f' _7  2a_7  ffffffffffffffff");
  BOOST_TEST(raw(sample_id(frame(bytes, 0, {sample_bit::time}).value()).value().time) == 42);
}

BOOST_AUTO_TEST_CASE(errors_name_the_offset_the_record_and_the_field) {
  const Buffer bytes = spelled("_8 03000000 0000 1800 _8 'unending'");
  const Record record = frame(bytes, 8, {}).value();
  BOOST_TEST(parse<Comm>(record).error().message() ==
             "offset 0x8: COMM record: comm has no terminator");
  BOOST_TEST(parse<Lost>(record).error().message() == "offset 0x8: COMM record: parsed as LOST");
  BOOST_TEST(frame(bytes, 0, {}).error().message() ==
             "offset 0x0: a record's header has an impossible size");
  BOOST_TEST((frame(bytes, 99, {}).error().code == ErrorCode::truncated));
  BOOST_CHECK_THROW(parse<Comm>(record).value(), Exception);
  BOOST_TEST(
      printed(record) ==
      R"(COMM data=0000000000000000756e656e64696e67 error="COMM record: comm has no terminator")");
}

BOOST_AUTO_TEST_CASE(a_name_cannot_borrow_its_terminator_from_the_trailer) {
  const Buffer bytes = spelled("03000000 0000 2000 _8 'unending' _8");
  BOOST_TEST(!parse<Comm>(frame(bytes, 0, {sample_bit::time}).value()));
}

BOOST_AUTO_TEST_CASE(a_count_that_the_record_cannot_back_allocates_nothing) {
  const Buffer bytes = spelled("09000000 0000 1800 ffffffffffffff7f _8");
  Sample sample;
  const auto parsed = parse(frame(bytes, 0, {sample_bit::callchain}).value(), sample);
  BOOST_TEST(parsed.error().cause == "SAMPLE record: callchain runs past the end");
  BOOST_TEST(sample.callchain.capacity() == 0);
}

BOOST_AUTO_TEST_CASE(parsing_into_a_used_sample_keeps_its_memory_and_nothing_else) {
  Sample sample{.period = 5, .callchain = std::vector<Address>(100)};
  const Buffer bytes = spelled("09000000 0000 1000 07_7");
  parse(frame(bytes, 0, {sample_bit::ip}).value(), sample).value();
  BOOST_TEST((raw(sample.ip) == 7 && sample.period == 0 && sample.callchain.empty()));
  BOOST_TEST(sample.callchain.capacity() >= 100);
}

BOOST_AUTO_TEST_CASE(what_cannot_be_written_leaves_the_buffer_alone) {
  Buffer bytes{1, 2, 3};
  const std::string name(65'528, 'x');
  BOOST_TEST(append(bytes, Comm{.comm = name}).error().cause ==
             "cannot write a COMM record: its size would pass 65,535 bytes");
  BOOST_TEST(!append(bytes, Comm{.comm = std::string_view("a\0b", 3)}));
  BOOST_TEST(
      !append(bytes, Mmap2{.build_id = as_bytes(name).first(21), .misc = misc_bit::mmap_build_id}));
  BOOST_TEST(!append(bytes, Sample{.regs_user = {2, {1}}}, {},
                     {.sample_type = sample_bit::regs_user, .sample_regs_user = 3}));
  BOOST_TEST(hex(bytes) == "010203");
}

BOOST_AUTO_TEST_CASE(names_stay_text_in_both_styles) {
  const Buffer bytes = encoded(Comm{Pid{1}, Tid{2}, "a \"b\"\n\x1b\xff\xc3\xa9"}, {.time = Time{3}},
                               {sample_bit::time});
  const Record record = frame(bytes, 0, {sample_bit::time}).value();
  BOOST_TEST(
      printed(record) ==
      "COMM pid=1 tid=2 comm=\"a \\\"b\\\"\\x0a\\x1b\\xff\xc3\xa9\" sample_id={time=0.000000003}");
  std::string json;
  Printer(json, Printer::Style::json).print(record).value();
  BOOST_TEST(
      json ==
      R"({"type":3,"name":"COMM","offset":0,"misc":0,"size":40,)"
      R"("record":{"pid":1,"tid":2,"comm":"a \"b\"\n\u001B\\xff\u00E9"},"sample_id":{"time":3}})"
      "\n");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace pevent::test

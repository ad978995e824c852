// The BPF_PROG_INFO section.
#include "builders.hpp"

namespace pevent::test {
namespace {

// As perf writes it: a bpf_prog_info of 232 bytes, then the code, the addresses and the lengths.
Buffer stored_bpf_program(std::uint32_t id) {
  Buffer bytes = spelled(
      "e8000000 20000000 19_7 "
      "_16 05000000 _4 00_7 _72 02000000 02000000 08_7 18_7 _104 "
      "90c3 31c0c3 _3  001000c0ffffffff 002000c0ffffffff  02000000 03000000");
  poke(bytes, 20, id, 4);
  return bytes;
}
constexpr std::size_t bpf_code_field = 16 + 24, bpf_addresses_field = 16 + 112;

// "7: ADDRESS=CODE; 8:; ", and then any damage.
std::string bpf_programs_in(const Buffer& bytes) {
  const Reader reader = Reader::from_bytes(bytes).value();
  std::string text;
  for (const Features::BpfProgram& program : reader.features().bpf_programs) {
    text += std::to_string(program.id) + ':';
    for (const auto& function : program.functions)
      text += ' ' + hex(raw(function.address)) + '=' + hex(function.code);
    text += "; ";
  }
  for (const Error& error : reader.damage()) text += error.cause;
  return text;
}

std::string bpf_section_of(const Buffer& first, const Buffer& second) {
  const Buffer section = spelled("02000000") + first + second;
  return bpf_programs_in(recording([&](Writer& writer) {
    writer.add_event(event_with(tid_and_time));
    writer.set_section(Feature::bpf_prog_info, section);
  }));
}

const std::string two_bpf_functions = " 0xffffffffc0001000=90c3 0xffffffffc0002000=31c0c3; ";

}  // namespace

BOOST_AUTO_TEST_SUITE(bpf_programs)

BOOST_AUTO_TEST_CASE(each_function_gets_its_address_and_its_part_of_the_code) {
  BOOST_TEST(bpf_section_of(stored_bpf_program(7), stored_bpf_program(8)) ==
             "7:" + two_bpf_functions + "8:" + two_bpf_functions);
}

BOOST_AUTO_TEST_CASE(hidden_addresses_are_no_damage) {
  Buffer hidden = stored_bpf_program(7);
  poke(hidden, bpf_code_field, 0 - 0x5555'0000'1000ULL);
  poke(hidden, bpf_addresses_field, 0 - 0x5555'0000'1000ULL);
  BOOST_TEST(bpf_section_of(hidden, stored_bpf_program(8)) == "7:; 8:" + two_bpf_functions);
}

BOOST_AUTO_TEST_CASE(a_damaged_program_is_reported_and_costs_no_other) {
  const std::size_t first_length = 16 + 232 + 24, address_count = 16 + 104;
  for (const auto& [field, value] : {std::pair{bpf_code_field, 30U},
                                     {bpf_addresses_field, 4000U},
                                     {first_length, 1U},
                                     {address_count, ~0U}}) {
    Buffer damaged = stored_bpf_program(7);
    poke(damaged, field, value, 4);
    BOOST_TEST(bpf_section_of(damaged, stored_bpf_program(8)) ==
               "7:; 8:" + two_bpf_functions +
                   "the BPF_PROG_INFO section is damaged: a program has functions that do not fit "
                   "its data");
  }
  BOOST_TEST(bpf_section_of(stored_bpf_program(7), spelled("e8000000")) ==
             "7:" + two_bpf_functions +
                 "the BPF_PROG_INFO section is damaged: a program runs past the end");
}

BOOST_AUTO_TEST_CASE(programs_are_written_in_every_form_and_byte_order) {
  const Buffer first = spelled("90c3"), second = spelled("31c0c3");
  const Features features{
      .bpf_programs = {
          {7, {{Address{0xffff'ffff'c000'1000}, first}, {Address{0xffff'ffff'c000'2000}, second}}},
          {8}}};
  const auto write = [&](Writer& writer) {
    writer.add_event(event_with(tid_and_time));
    writer.set_features(features);
  };
  BOOST_TEST(bpf_programs_in(recording(write, {Form::file, ByteOrder::big})) ==
             "7:" + two_bpf_functions + "8:; ");
  BOOST_TEST(bpf_programs_in(recording(write, {Form::pipe})) == "7:" + two_bpf_functions + "8:; ");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace pevent::test

// Event trace, software interrupts, and events in trace that has no branches.
#include <boost/test/unit_test.hpp>

#include "literal_trace.hpp"

namespace ptsb::test {

BOOST_AUTO_TEST_SUITE(event_trace)

BOOST_AUTO_TEST_CASE(a_page_fault_has_its_address_its_vector_and_its_return) {
  const std::string fault = " 0253 00 efbe000000000000 0213 010e 3d0110 2d0410 ";
  const Decoded decoded = decode_packets("90 90 0f05 48cf", start + fault + "0213 0200 2d0110 01");
  BOOST_TEST(decoded.listing(100) == "1000 1004 1001 1002");
  BOOST_TEST(decoded.event_list() ==
             "fault_address:1001=beef interrupt_vector:1001=e interrupt:1001>1004 "
             "interrupt_return");
}

BOOST_AUTO_TEST_CASE(a_fup_that_only_locates_an_event_is_no_interrupt) {
  const Decoded decoded = decode_packets("90 7400 0f05", start + "0213 8300 3d0110 04 01");
  BOOST_TEST(decoded.listing(100) == "1000 1001 1003");
  BOOST_TEST(decoded.event_list() == "smi:1001");
}

BOOST_AUTO_TEST_CASE(a_change_of_the_interrupt_flag_is_not_the_partner_of_a_later_tip) {
  const Decoded decoded = decode_packets("fb 90 ffe0 0f05", start + "9905 3d0110 2d0410 01");
  BOOST_TEST(decoded.listing(100) == "1000 1001 1002 1004");
  BOOST_TEST(decoded.event_list() == "interrupts_enabled:1001");
}

BOOST_AUTO_TEST_CASE(events_come_while_tracing_is_off_and_unknown_ones_do_no_harm) {
  const Decoded decoded = decode_packets("0f05 0f05", start + "01 0213 1f07 310210 01");
  BOOST_TEST(decoded.listing(100) == "1000 1002");
  BOOST_TEST(decoded.event_list() == "unknown_event=1f07");
}

BOOST_AUTO_TEST_CASE(data_that_cannot_belong_to_its_event_is_damage) {
  const std::string fault_address = " 0253 00 efbe000000000000 ";
  BOOST_TEST(decode_packets("48cf", start + fault_address + "0213 0200 01").gap_list() ==
             "trace_damaged:100");
}

BOOST_AUTO_TEST_CASE(int_n_ran_if_its_thread_goes_on_after_it_or_a_cfe_says_so) {
  constexpr std::string_view code = "90 cd80 0f05";
  BOOST_TEST(decode_packets(code, start + "3d0110 01 310310 01").listing(100) == "1000 1001 1003");
  BOOST_TEST(decode_packets(code, start + "0213 0e80 3d0110 01").listing(100) == "1000 1001");
  BOOST_TEST(decode_packets(code, start + "3d0110 01").listing(100) == "1000");

  const Decoded twice = decode_packets(code, start + "3d0110 01 310110 3d0110 01 310310 01");
  BOOST_TEST(twice.listing(100) == "1000 1001 1003");
  BOOST_TEST(twice.event_list() == "interrupt:1001");
}

BOOST_AUTO_TEST_CASE(int_n_is_listed_once_wherever_its_thread_runs_next) {
  Launched a("90 cd80 0f05");
  a.thread.steps(1).on(1).steps(1).on(0).runs();
  BOOST_TEST(decode_exactly(a.story.finish()).listing(100) == "1000 1001 1003");
}

BOOST_AUTO_TEST_CASE(int_n_that_sleeps_and_wakes_on_another_cpu_is_listed) {
  // To the simulated processor, this is an interrupt before the INT and a return after it.
  Launched a("90 cd80 0f05");
  a.thread.steps(1).sleeps().starts_at(0x1003).on(1).runs();
  BOOST_TEST(decode(a.story.finish()).listing(100) == "1000 1001 1003");
}

BOOST_AUTO_TEST_CASE(without_branches_a_ptwrite_has_its_address_its_file_and_its_value) {
  const std::string trace = psb + tsc(100) + psb_end + "0292 07000000 7d011000000000" + tsc(200) +
                            overflow + tsc(300) + "0292 09000000 7d011000000000";
  const Decoded decoded = decode_packets("90 f30faee0", trace);
  BOOST_TEST(decoded.event_list() == "ptwrite:1001=7 ptwrite:1001=9");
  for (const Event& event : decoded.events_of(Event::Kind::ptwrite)) {
    BOOST_TEST(event.file != nullptr);
    BOOST_TEST(event.file_offset == 1U);
    BOOST_TEST(raw(event.place.thread.tid) == 100U);
  }
  BOOST_TEST_REQUIRE(decoded.gap_list() == "overflow:100");
  BOOST_TEST(raw(decoded.gaps[0].place.time) == 200U);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

// Packets that only some processors and some options give.
#include <boost/test/unit_test.hpp>
#include <numeric>

#include "literal_trace.hpp"

namespace ptsb::test {

BOOST_AUTO_TEST_SUITE(packets)

BOOST_AUTO_TEST_CASE(a_tip_can_be_deferred_until_after_later_tnt_bits) {
  constexpr std::string_view code = "7400 ffe0 90 7401 90 0f05";
  const std::string flow = "1000 1002 1005 1008";
  BOOST_TEST(decode_packets(code, start + "04 2d0510 06 01").listing(100) == flow);
  BOOST_TEST(decode_packets(code, start + "0a 2d0510 01").listing(100) == flow);
}

BOOST_AUTO_TEST_CASE(several_tips_can_be_deferred_behind_one_tnt_packet) {
  BOOST_TEST(decode_packets("7400 ffe0 7400 ffe0 7401 90 0f05", start + "12 2d0410 2d0810 01")
                 .listing(100) == "1000 1002 1004 1006 1008 100b");
}

BOOST_AUTO_TEST_CASE(a_packet_cut_off_by_the_end_is_no_damage) {
  BOOST_TEST(decode_packets("7400 ffe0", start + "04 2d05").listing(100) == "1000 #trace_cut");
}

BOOST_AUTO_TEST_CASE(a_32_bit_mode_above_4_gib_is_a_mismatch) {
  const std::string trace = psb + psb_end + "9902 71001000000100 01";
  BOOST_TEST(decode_packets("90 cd80", trace).gap_list() == "mismatch:100");
}

BOOST_AUTO_TEST_CASE(bytes_before_the_first_psb_are_a_gap) {
  BOOST_TEST(decode_packets("0f05", "0604" + start + "01").listing(100) == "#trace_missing 1000");
}

BOOST_AUTO_TEST_CASE(timing_packets_can_come_before_a_deferred_tip) {
  for (const std::string timing : {"5901", "0b", "1900100000000000"}) {
    BOOST_TEST(decode_packets("7400 ffe0 90 7401 90 0f05",
                              (start + "0a").append(timing).append("2d0510 01"))
                   .listing(100) == "1000 1002 1005 1008");
  }
}

// The code at 0x5000 is missing. It took some of the TNT bits, and jumped to 0x1002.
BOOST_AUTO_TEST_CASE(after_a_gap_flow_is_uncertain_while_a_deferred_tip_could_change_it) {
  // A loop goes round for each bit that is left over, so every number of them fits.
  const Decoded looped = decode_packets("ffe0 90 75fd 0f05", start + "2d0050 fe 2d0210 04 01");
  BOOST_TEST(looped.listing(100) == "1000 #no_mapping 1002 1003 [deferred_tip 1005 ]");

  // Here the one branch needs exactly the bit that follows.
  BOOST_TEST(decode_packets("ffe0 7401 90 0f05", start + "2d0050 fe 2d0210 04 01").listing(100) ==
             "1000 #no_mapping 1002 1004 1005");
}

BOOST_AUTO_TEST_CASE(after_a_gap_the_only_number_of_deferred_bits_that_fits_is_taken) {
  const Decoded decoded = decode_packets("ffe0 7401 90 0f05", start + "2d0050 0a 2d0210 01");
  BOOST_TEST((decoded.flow(100) == Addresses{0x1000, 0x1002, 0x1005}));
}

BOOST_AUTO_TEST_CASE(after_a_gap_a_return_may_have_taken_a_deferred_bit_and_not_the_next_tip) {
  const Decoded decoded =
      decode_packets("ffe0 c3 7400 0f05", start + "2d0050 06 2d0210 2d0310 06 01");
  BOOST_TEST(decoded.listing(100) == "1000 #no_mapping [deferred_tip 1002 ] 1003 1005");
}

BOOST_AUTO_TEST_CASE(deferred_bits_may_have_taken_a_loop_round_before_an_interrupt) {
  const Decoded decoded =
      decode_packets("ffe0 eb00 75fe 0f05", start + "2d0050 06 2d0210 3d0410 01 310410 04 01");
  BOOST_TEST(decoded.listing(100) == "1000 #no_mapping [deferred_tip 1002 ] 1004 1006");
}

BOOST_AUTO_TEST_CASE(the_doubt_about_deferred_bits_outlasts_an_event_with_no_address) {
  // With a deferred bit, flow is at 0x1006 when the CBR comes, and reaches the jump at 0x1008.
  const Decoded decoded = decode_packets("ffe0 7400 7400 7402 ffe0 ffe0 0f05",
                                         start + "2d0050 04 2d0210 5901 04 02030900 04 2d0c10 01");
  BOOST_TEST(decoded.gap_list() == "no_mapping:100 return_lost:100");
}

BOOST_AUTO_TEST_CASE(the_tip_after_a_guessed_return_may_have_been_deferred_too) {
  // Any of the six bits can be the return, and the loop at 0x1004 then takes the rest.
  const Decoded decoded = decode_packets("ffd0 ffe3 75fe 0f05", start + "2d0050 fe 2d0410 04 01");
  BOOST_TEST(decoded.listing(100) ==
             "1000 #no_mapping [guessed_return 1002 ] 1004 [deferred_tip 1006 ]");
}

BOOST_AUTO_TEST_CASE(a_tip_that_may_have_been_deferred_does_not_cost_the_guessed_callers) {
  const Decoded decoded =
      decode_packets("e802000000 0f05 ffd0 ffd3 c3 c3", start + "2d0050 06 2d0c10 5901 0e 01");
  BOOST_TEST((decoded.flow(100) == Addresses{0x1000, 0x1007, 0x1009, 0x100c, 0x100b, 0x1005}));
  BOOST_TEST(decoded.gap_list() == "no_mapping:100");
}

BOOST_AUTO_TEST_CASE(pebs_blocks_are_stepped_over) {
  // Each item's header and some of its bytes look like TNT packets.
  const std::string wide = " 026304 04 0606060606060606 5901 0c 0404040404040404 ";
  const std::string narrow = " 026384 04 06060606 ";
  constexpr std::string_view code = "7401 90 7401 90 0f05";
  for (const std::string& block : {wide + "0233", narrow + wide + "0233", wide + "02b3 3d0310"}) {
    const Decoded decoded = decode_packets(code, (start + "06").append(block).append("04 01"));
    BOOST_TEST(decoded.listing(100) == "1000 1003 1005 1006");
    BOOST_TEST(decoded.event_list() == "");
  }
}

BOOST_AUTO_TEST_CASE(a_trigger_comes_where_its_fup_or_its_count_says) {
  constexpr std::string_view code = "90 90 90 90 0f05";
  const Decoded located = decode_packets(code, start + "d98005 3d0210 01");
  BOOST_TEST(located.listing(100) == "1000 1001 1002 1003 1004");
  BOOST_TEST(located.event_list() == "trigger:1002=5");

  const std::string counted = decode_packets(code, start + "d940050300 01").transcript;
  BOOST_TEST(counted.find("1000+3") < counted.find("trigger"), counted);
  BOOST_TEST(counted.find("trigger") < counted.find("1003+2"), counted);
}

BOOST_AUTO_TEST_CASE(without_tnt_flow_goes_from_each_tip_to_the_next_conditional_branch) {
  Launched a("90 ffe0 90 7400 90 ffe0 0f05", {.return_compression = false, .tnt = false});
  a.thread.runs("T", {0x1003, 0x1009});
  BOOST_TEST(decode(a.story.finish()).listing(100) == "1000 1001 1003 1004 #no_tnt 1009");
}

BOOST_AUTO_TEST_CASE(trace_of_a_guest_is_a_gap_though_the_host_has_code_at_its_addresses) {
  const std::string enters = " 0243 010000000000 2d0010 ";
  const std::string exits = " 3d0410 0243 000000000000 2d0410 ";
  const Decoded decoded = decode_packets("90 0f01c2 90 0f05", start + enters + "06" + exits + "01");
  BOOST_TEST(decoded.listing(100) == "1000 1001 #guest 1004 1005");
}

BOOST_AUTO_TEST_CASE(a_guest_goes_on_across_a_psb_and_its_tsc_does_not_count) {
  const std::string in_guest = psb + tsc(9000) + "0243 010000000000 9901 3d0010" + psb_end;
  const Decoded decoded =
      decode_packets("90 0f01c2 90 0f05", start + tsc(100) + "0243 010000000000 2d0010" + in_guest +
                                              "3d0410 0243 000000000000 2d0410 01");
  BOOST_TEST(decoded.listing(100) == "1000 1001 #guest 1004 1005");
  BOOST_TEST(raw(decoded.times.at(Tid{100}).back()) == 100U);
}

BOOST_AUTO_TEST_CASE(an_event_before_the_first_branch_comes_after_the_enable) {
  const Decoded decoded = decode_packets("7400 0f05", start + "0203 2000 04 01");
  Words names;
  for (const Event& event : decoded.events) names.emplace_back(name(event.kind));
  BOOST_TEST((names == Words{"enabled", "frequency", "disabled"}));
}

BOOST_AUTO_TEST_CASE(cyc_packets_of_any_length_and_padding_can_come_between_branches) {
  const std::string trace =
      psb + tsc(1000) + "0203 1800" + psb_end + "9901 310010" +
      "0b 06 00 0f04 06 000000 070504 06 07010104 06 0000000000000000 00 0b 04" +
      std::string(64, '0') + "01";
  const Decoded decoded =
      decode_packets("75fe 0f05", trace, [](pt_config& config) { config.nom_freq = 24; });
  std::vector<std::uint64_t> cycles;
  for (const Time time : decoded.times.at(Tid{100})) cycles.push_back(raw(time));
  std::adjacent_difference(cycles.begin(), cycles.end(), cycles.begin());
  const std::vector<std::uint64_t> expected{1000,    1, 1 + (2 << 5), (2 << 5) + (2 << 12),
                                            2 << 19, 1};
  BOOST_TEST(cycles == expected, boost::test_tools::per_element());
}

// An MTC comes at every tick of the crystal, which is 100 ticks of the TSC. A cycle is one.
BOOST_AUTO_TEST_CASE(time_goes_on_after_an_overflow_and_inside_a_psb) {
  const auto last_time = [](const std::string& trace) {
    const Decoded decoded = decode_packets("90 0f05", trace, [](pt_config& config) {
      config.cpuid_0x15_eax = 1;
      config.cpuid_0x15_ebx = 100;
      config.nom_freq = 24;
    });
    return raw(decoded.times.at(Tid{100}).back());
  };
  const std::string clocks = psb + tsc(1000) + "0273 0000 000000 0203 1800 9901";
  BOOST_TEST(last_time(clocks + psb_end + "310010" + overflow + "5907 3d0010 01") == 1700U);
  BOOST_TEST(last_time(clocks + "5903" + psb_end + "310010 01") == 1300U);
  BOOST_TEST(last_time(clocks + "5903 2b" + psb_end + "310010 01") == 1305U);
  BOOST_TEST(last_time(clocks + psb_end + "5901 5902 59f0 5910 310010 01") == 1000U + 100 * 0x110);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

// Traces that only some processors write, from literal bytes.
#include <boost/test/unit_test.hpp>

#include "programs.hpp"

namespace ptsb::test {
namespace {

const std::string psb = " 02820282028202820282028202820282 ";
const std::string psb_end = " 0223 ";
const std::string overflow = " 02f3 ";
const std::string start = psb + psb_end + "9901 310010 ";  // MODE.Exec, and TIP.PGE to 0x1000

// Decodes `trace` as thread 100's, with `code` at 0x1000.
Decoded decode_packets(
    std::string_view code, const std::string& trace,
    const std::function<void(pt_config&)>& configure = [](pt_config&) {}) {
  const synth::Output output = Launched(code, {.mode = synth::Mode::per_thread}).story.finish();
  const synth::Code bytes = hex(trace);
  pt_config config;
  pt_config_init(&config);
  configure(config);
  RawRecording raw = raw_recording(output);
  raw.buffers.at(0).trace = bytes;
  raw.config = &config;
  return decode(Saved(output).open(raw));
}

}  // namespace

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

BOOST_AUTO_TEST_CASE(bdm70_puts_a_fup_in_a_psb_while_tracing_is_off) {
  const std::string trace = psb + "9901 3d0010" + psb_end + "310010 01";
  const auto erratum = [](pt_config& config) { config.errata.bdm70 = 1; };
  BOOST_TEST(decode_packets("90 0f05", trace, erratum).listing(100) == "1000 1001");
  BOOST_TEST(decode_packets("90 0f05", trace).listing(100) == "#trace_damaged");
}

BOOST_AUTO_TEST_CASE(bdm64_gives_the_branch_before_an_abort_a_wrong_target) {
  // The jump really went to 0x1004, where the abort is.
  const std::string trace = start + "2d0210 9922 3d0410 2d0510 01";
  const auto erratum = [](pt_config& config) { config.errata.bdm64 = 1; };
  BOOST_TEST(decode_packets("ffe0 ffe0 90 0f05", trace, erratum).listing(100) == "1000 1005");
  BOOST_TEST(decode_packets("ffe0 ffe0 90 0f05", trace).gap_list() == "mismatch:100");
}

BOOST_AUTO_TEST_CASE(skd007_lets_an_overflow_cut_a_cyc) {
  const std::string trace = start + "04 07" + overflow + "3d0410 01";
  const auto erratum = [](pt_config& config) { config.errata.skd007 = 1; };
  BOOST_TEST(decode_packets("7400 7400 0f05", trace, erratum).listing(100) ==
             "1000 #overflow 1004");
}

BOOST_AUTO_TEST_CASE(skd010_drops_the_fup_after_an_overflow) {
  BOOST_TEST(
      decode_packets("7400 7400 0f05", start + "04" + overflow + "06 2d0410 01").listing(100) ==
      "1000 #overflow 1004");
}

BOOST_AUTO_TEST_CASE(skd022_reports_a_vm_entry_that_ran_as_interrupted) {
  const std::string trace = start + "3d0110 01";
  const auto erratum = [](pt_config& config) { config.errata.skd022 = 1; };
  BOOST_TEST(decode_packets("90 0f01c2", trace, erratum).listing(100) == "1000 1001");
  BOOST_TEST(decode_packets("90 0f01c2", trace).listing(100) == "1000");
}

BOOST_AUTO_TEST_CASE(skl014_leaves_a_filter_without_naming_the_target) {
  const auto erratum = [](pt_config& config) {
    config.errata.skl014 = 1;
    config.addr_filter.config.ctl.addr0_cfg = 1;  // a filter, not a stop
    config.addr_filter.addr0_a = 0x1000;
    config.addr_filter.addr0_b = 0x1003;
  };
  BOOST_TEST(decode_packets("eb00 eb00 90 0f05", start + "01", erratum).listing(100) ==
             "1000 1002");
}

BOOST_AUTO_TEST_CASE(apl11_ends_an_overflow_with_a_fup_while_tracing_is_off) {
  const std::string trace = start + "04" + overflow + "3d0210 310410 01";
  const auto erratum = [](pt_config& config) { config.errata.apl11 = 1; };
  BOOST_TEST(decode_packets("7400 7400 0f05", trace, erratum).listing(100) ==
             "1000 #overflow 1004");
}

BOOST_AUTO_TEST_CASE(apl12_adds_a_disable_after_an_overflow) {
  BOOST_TEST(
      decode_packets("7400 7400 0f05", start + "04" + overflow + "01 310410 01").listing(100) ==
      "1000 #overflow 1004");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

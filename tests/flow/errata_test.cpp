// Traces that break Intel's manual, on the processors that are known to.
#include <boost/test/unit_test.hpp>
#include <cstring>

#include "literal_trace.hpp"
#include "sideband/raw_trace.hpp"

namespace ptsb::test {
namespace {

const Configure broadwell = on_model(0x3d), skylake = on_model(0x5e), goldmont = on_model(0x5c),
                tremont = on_model(0x86), raptor_lake = on_model(0xb7),
                diamond_rapids = on_model(1, 19), future_model = on_model(0x42, 20),
                no_cpuid = [](pt_config&) {};

// The bits of pt_errata, which has more fields with each release of libipt.
std::uint32_t errata_for_libipt(std::uint8_t model, std::uint16_t family = 6) {
  const Saved saved(Launched("0f05", {.cpu = {.family = family, .model = model}}).story.finish());
  const pt_config config = decoder_config(saved.open());
  std::uint32_t bits = 0;
  std::memcpy(&bits, &config.errata, sizeof bits);
  return bits;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(errata)

BOOST_AUTO_TEST_CASE(bdm70_puts_a_fup_in_a_psb_while_tracing_is_off) {
  const std::string trace = psb + "9901 3d0010" + psb_end + "5901 9901 310010 01";
  for (const Configure& cpu : {broadwell, raptor_lake, diamond_rapids, future_model, no_cpuid})
    BOOST_TEST(decode_packets("90 0f05", trace, cpu).listing(100) == "1000 1001");
}

BOOST_AUTO_TEST_CASE(bdm64_gives_the_branch_before_an_abort_a_wrong_target) {
  // The jump really went to 0x1004, where the abort is.
  const std::string trace = start + "2d0210 9922 3d0410 2d0510 01";
  BOOST_TEST(decode_packets("ffe0 ffe0 90 0f05", trace, broadwell).listing(100) == "1000 1005");
  for (const Configure& cpu : {skylake, no_cpuid})
    BOOST_TEST(decode_packets("ffe0 ffe0 90 0f05", trace, cpu).gap_list() == "mismatch:100");
}

BOOST_AUTO_TEST_CASE(skd007_lets_an_overflow_cut_a_cyc) {
  const std::string trace = start + "04 07" + overflow + "3d0410 01";
  BOOST_TEST(decode_packets("7400 7400 0f05", trace, skylake).listing(100) ==
             "1000 #overflow 1004");
}

BOOST_AUTO_TEST_CASE(skd010_drops_the_fup_after_an_overflow) {
  const std::string trace = start + "04" + overflow + "06 2d0410 01";
  BOOST_TEST(decode_packets("7400 7400 0f05", trace, skylake).listing(100) ==
             "1000 #overflow 1004");
}

BOOST_AUTO_TEST_CASE(skd022_reports_a_vm_entry_that_ran_as_interrupted) {
  const std::string stops = start + "3d0110 01";
  BOOST_TEST(decode_packets("90 0f01c2", stops, skylake).listing(100) == "1000 1001");
  BOOST_TEST(decode_packets("0f01c3", start + "3d0010 01", raptor_lake).listing(100) == "1000");
  BOOST_TEST(decode_packets("90 0f01c2", stops, tremont).listing(100) == "1000");
  // With a TIP it is a real interrupt.
  BOOST_TEST(decode_packets("90 0f01c2 0f05", start + "3d0110 2d0410 01", skylake).listing(100) ==
             "1000 1004");
}

BOOST_AUTO_TEST_CASE(skl014_leaves_a_filter_without_naming_the_target) {
  const auto filtered = [](pt_config& config) {
    skylake(config);
    config.addr_filter.config.ctl.addr0_cfg = 1;  // a filter, not a stop
    config.addr_filter.addr0_a = 0x1000;
    config.addr_filter.addr0_b = 0x1003;
  };
  BOOST_TEST(decode_packets("eb00 eb00 90 0f05", start + "01", filtered).listing(100) ==
             "1000 1002");
}

BOOST_AUTO_TEST_CASE(skz84_garbles_a_tma_and_makes_it_longer) {
  const std::string trace = start + tsc(100) + "0273 0000ff0000 06 04 01";
  BOOST_TEST(decode_packets("7401 90 0f05", trace, diamond_rapids).listing(100) ==
             "1000 1002 1003");
  BOOST_TEST(decode_packets("7401 90 0f05", trace, raptor_lake).gap_list() == "trace_damaged:100");
}

BOOST_AUTO_TEST_CASE(apl11_adds_a_disable_after_an_overflow) {
  const std::string trace = start + "04" + overflow + "01 310410 01";
  BOOST_TEST(decode_packets("7400 7400 0f05", trace, tremont).listing(100) ==
             "1000 #overflow 1004");
}

BOOST_AUTO_TEST_CASE(apl12_ends_an_overflow_with_a_fup_while_tracing_is_off) {
  const std::string trace = start + "04" + overflow + "3d0210 310410 01";
  BOOST_TEST(decode_packets("7400 7400 0f05", trace, goldmont).listing(100) ==
             "1000 #overflow 1004");
}

BOOST_AUTO_TEST_CASE(on_goldmont_an_interrupt_can_name_the_address_after_an_indirect_branch) {
  const std::string trace = start + "3d0310 2d0410 01";
  BOOST_TEST(decode_packets("90 ffe0 90 0f05", trace, goldmont).listing(100) == "1000 1001 1004");
  BOOST_TEST(decode_packets("90 ffe0 90 0f05", trace, skylake).gap_list() == "mismatch:100");
}

BOOST_AUTO_TEST_CASE(a_callers_libipt_gets_the_errata_of_models_that_it_does_not_know) {
  constexpr std::uint32_t bdm70 = 1, skd022 = 8, apl11 = 0x80, skz84 = 0x200;
  BOOST_TEST(errata_for_libipt(0xc6) == (bdm70 | skd022 | apl11));
  BOOST_TEST(errata_for_libipt(1, 19) == (bdm70 | skd022 | skz84));
  BOOST_TEST(errata_for_libipt(0xdd) == apl11);
  BOOST_TEST((errata_for_libipt(0x42, 20) & bdm70) == bdm70);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

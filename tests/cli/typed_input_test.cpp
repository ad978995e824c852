// What people type or paste is read as they mean it.
#include "support.hpp"

namespace ptsb::test {

BOOST_AUTO_TEST_SUITE(typed_input)

BOOST_FIXTURE_TEST_CASE(each_way_to_say_it_selects_the_same, TwoProcesses) {
  for (const std::string selection :
       {"--pid 0200", "--tid 0xc8", "--pid ' 200 '", "--pid '7, 200,'", "--pid \"$(seq 199 201)\"",
        "--pid $(seq 199 201)", "--cpu '3, 1'", "--cpu 01", "--time 2.5,", "--time ' 2.5: , 4. '",
        "--comm 'none, two'", "-j 08 --comm two"}) {
    BOOST_TEST(output("ptsb decode -F ip " + selection + " .") == second_flow, selection);
  }
  BOOST_TEST(output("ptsb decode . -F ip --time .5,2.5") == first_flow);
  BOOST_TEST(output("ptsb decode . -F ip --pid 0310") == "");
}

BOOST_FIXTURE_TEST_CASE(an_empty_list_does_not_stand_for_all, TwoProcesses) {
  for (const std::string selection :
       {"--pid ''", "--tid ,", "--cpu ' '", "--time .", "--pid 4294967296"}) {
    BOOST_TEST(run("ptsb decode . " + selection).status == 2, selection);
  }
}

BOOST_FIXTURE_TEST_CASE(a_long_name_matches_the_part_that_the_kernel_keeps, Workplace) {
  synth::Story story;
  story.launches(100, "a-rather-long-p").maps(small_program()).steps(1);
  story.finish().save(path());
  BOOST_TEST(output("ptsb decode . -F ip --comm a-rather-long-program") == "1000\n");
  BOOST_TEST(output("ptsb decode . -F ip --comm a-rather-long") == "");
}

BOOST_FIXTURE_TEST_CASE(a_list_of_symbols_that_gives_none_is_named, Workplace) {
  synth::Story story({.kernel = true});
  story.kernel(
      {.address = 0xffffffff81000000, .code = synth::hex("480f07"), .symbols = {{"entry", 0, 3}}});
  story.launches(100, "vm").maps(0x5000, "//anon", synth::hex("0f05 ebfc")).runs().steps(1);
  story.finish().save(path());
  const auto message_for = [&](const std::string& file, const std::string& text) {
    write("sysroot" + file, text);
    return run("ptsb last .").err;
  };
  using namespace std::string_literals;
  BOOST_TEST(contains(message_for("/proc/kallsyms", "0000000000000000 T entry\n"),
                      "kallsyms gives no symbols: it has only zeros for addresses"));
  BOOST_TEST(contains(message_for("/proc/kallsyms", "f\0f\0 \0T\0"s),
                      "kallsyms gives no symbols: it has no line"));
  BOOST_TEST(contains(message_for("/tmp/perf-100.map", "<html>\n"),
                      "perf-100.map gives no symbols: it has no line"));
  BOOST_TEST(contains(message_for("/tmp/perf-100.map", "0 4 f\n"),
                      "perf-100.map gives no symbols: it has only zeros"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

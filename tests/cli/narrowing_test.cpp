// The options that narrow a listing or a timeline, and the hints for those who know perf.
#include "support.hpp"

namespace ptsb::test {
namespace {

// 1000 main: call outer; call outer; syscall.
// 100c outer: call inner; ret.
// 1012 inner: ptwrite rax; jnz inner; ret.
synth::Mapping nested_program() {
  return {.address = 0x1000,
          .name = "/bin/nested",
          .code = synth::hex("e807000000 e802000000 0f05 e801000000 c3 f3480faee0 75f9 c3"),
          .symbols = {{"main", 0, 12}, {"outer", 12, 6}, {"inner", 18, 8}}};
}

// Each call of `inner` is interrupted: the first from 2 s to 3 s, the second from 3 s to 5 s.
struct TwoSlowCalls : Workplace {
  TwoSlowCalls() {
    synth::Story story;
    synth::Thread thread = story.launches(100, "nested").maps(nested_program());
    thread.at(2'000'000'000).steps(2).ptwrites(0xaa).interrupted();
    thread.at(3'000'000'000).steps(5, "N").ptwrites(0xbb).interrupted();
    thread.at(5'000'000'000).runs("N").exits();
    story.finish().save(path());
  }

  // The names of the events of these categories.
  [[nodiscard]] std::string timeline(const std::string& options,
                                     const std::string& categories = "call|started|ptwrite") const {
    return output("ptsb export . --format perfetto " + options + R"( | grep -E '"cat":"()" +
                  categories + R"x()"' | grep -o '"name":"[^"]*' | cut -c9- | xargs)x");
  }
};

}  // namespace

BOOST_AUTO_TEST_SUITE(narrowing)

BOOST_FIXTURE_TEST_CASE(symbols_addresses_and_files_select_instructions, TwoProcesses) {
  const auto listed = [&](const std::string& options) {
    return output("ptsb decode . -F ip " + options + " | xargs");
  };
  BOOST_TEST(listed("--tid 100 -S main") == "1000 1005\n");
  BOOST_TEST(listed("--tid 200 --symbols 'f(int, char),main' -S 0x1008") == "1000 1008 1005\n");
  BOOST_TEST(listed("--tid 200 -S 1005 --addr-range 3") == "1007 1005\n");
  BOOST_TEST(listed("--dsos other -S work") == "1007 1008 100a\n");
  BOOST_TEST(listed("--dsos /bin/small -S 1007") == "1007 1007\n");
  BOOST_TEST(listed("--tid 200 -S work --branches") == "100a return => 1005\n");
  BOOST_TEST(listed("--tid 200 -S 1008 --blocks") == "1007 2 instructions, conditional\n");
  BOOST_TEST(run("ptsb decode . --addr-range 3 -S main").status == 2);

  const std::string remarks = run("ptsb decode . -S wrok,0x7 --dsos small,othre").err;
  BOOST_TEST(contains(remarks, "by the name wrok; nearest: work"));
  BOOST_TEST(contains(remarks, "by the name othre; nearest: other"));
  BOOST_TEST(contains(remarks, "no instruction in the flow is at 0x7"));
}

BOOST_FIXTURE_TEST_CASE(gaps_and_doubt_outlast_a_filter, Workplace) {
  synth::Story story;
  synth::Thread thread = story.launches(100, "a").maps(small_program()).steps(3, "T");
  thread.loses(synth::Loss::partial).steps(2, "T").recovers().runs("N").exits();
  story.finish().save(path());
  const std::string marks = run("ptsb decode . | grep '^#'").out;
  BOOST_TEST(contains(marks, "# gap"));
  BOOST_TEST(contains(marks, "# uncertain"));
  const Outcome filtered = run("ptsb decode . -S nosuch");
  BOOST_TEST(filtered.out == marks);
  BOOST_TEST(filtered.status == 3);
}

BOOST_FIXTURE_TEST_CASE(the_elf_address_is_the_one_that_nm_gives, Workplace) {
  const std::string hello = " " PTSB_SOURCE_DIR "/examples/hello";
  const std::string address =
      output("nm" + hello + "/sysroot/example/hello | sed -n 's/^0*\\(.*\\) . say$/\\1/p'");
  BOOST_TEST(address == output("ptsb decode -S say -F elfaddr" + hello + " | sed -n 1p"));

  // The same file, loaded elsewhere.
  synth::Story story;
  const std::uint64_t linked = std::stoull(address, nullptr, 16), moved = 0x7000000;
  story.launches(1, "a")
      .maps({.address = moved,
             .name = "/a",
             .code = synth::file_bytes(hello.substr(1) + "/sysroot/example/hello")})
      .starts_at(moved + linked % 0x1000)
      .steps(1);
  story.finish().save(path());
  BOOST_TEST(json_values(output("ptsb decode . --json -F +elfaddr"), {"/elf_address"}) + '\n' ==
             "0x" + address);
}

BOOST_FIXTURE_TEST_CASE(relative_times_count_from_the_first_instruction, TwoSlowCalls) {
  BOOST_TEST(output("ptsb decode . --reltime -F time").starts_with("0.000000000\n"));
  BOOST_TEST(output("ptsb decode . --reltime -F time --time 4, | cut -c1-5 | uniq") == "3.000\n");
  BOOST_TEST(
      contains(output("ptsb decode . --reltime --time ',2.5 4,' | grep '^#'"), "time 3.000"));
}

BOOST_FIXTURE_TEST_CASE(several_ranges_of_time_leave_a_marked_hole, TwoSlowCalls) {
  for (const std::string times : {"',2.5 4,'", "4,6 --time 1,2.5", "'4,5.5 1,2.5 4.5,6'"}) {
    BOOST_TEST(output("ptsb decode . -F ip --time " + times + " | cut -d'(' -f1 | xargs") ==
                   "1000 100c 1012 # gap not_selected 1017 1019 1011 100a\n",
               times);
  }
  const std::string both = " . --time ',2.5 4,'";
  BOOST_TEST(json_values(output("ptsb stat --json" + both), {"/instructions", "/complete"}) ==
             "7 true");
  BOOST_TEST(output("ptsb dump --packets" + both + " | grep -c ptw") == "1\n");
  BOOST_TEST(output("ptsb dump --type mmap2,exit . --time ',1.5 4,' | wc -l") == "2\n");
  BOOST_TEST(output("ptsb dump --type mmap2,exit . --time ',0.5 1.5,4 6,'") == "");
  // The first call of `inner` must not seem to return when the second does.
  BOOST_TEST(output("ptsb calls" + both + " --function inner | grep -o 'inner.*'") ==
             "inner [end not seen]\ninner [already running]\n");
  BOOST_TEST(!contains(output("ptsb decode . --time '1,3.5 3.4,6'"), "#"));
  BOOST_TEST(run("ptsb decode . --time 1,2,3").status == 2);
}

BOOST_FIXTURE_TEST_CASE(trace_between_two_ranges_is_not_decoded, Workplace) {
  synth::Story story({.timing = synth::Timing::cyc});
  synth::Thread thread = story.launches(100, "a").maps(0x1000, "/a", synth::hex("ffe0"));
  for (std::uint64_t second = 2; second <= 6; ++second) {
    thread.at(second * 1'000'000'000).wanders(second == 4 ? 60'000 : 10, {0x1000}).interrupted();
  }
  story.finish().save(path());
  const std::string stat = output("ptsb stat . --json --time '1.5,2.5 5.5,6.5'");
  BOOST_TEST(json_values(stat, {"/instructions"}) == "20");
  BOOST_TEST(2 * std::stoul(json_values(stat, {"/decoded_bytes"})) <
             std::stoul(json_values(stat, {"/trace_bytes"})));
}

BOOST_FIXTURE_TEST_CASE(a_timeline_keeps_the_calls_asked_for, TwoSlowCalls) {
  BOOST_TEST(timeline("") == "ptwrite 0xaa inner outer ptwrite 0xbb inner outer main\n");
  BOOST_TEST(timeline("--min-duration 1500ms") == "ptwrite 0xaa ptwrite 0xbb inner outer main\n");
  BOOST_TEST(timeline("--depth 2", "call|started") == "outer outer main\n");
  BOOST_TEST(timeline("--function outer --depth 1 --min-duration 1.5s", "call|started") ==
             "outer\n");
  BOOST_TEST(timeline("--function inner") == "ptwrite 0xaa inner ptwrite 0xbb inner\n");
  BOOST_TEST(timeline("--function nosuch") == "\n");
  for (const std::string wrong :
       {"perfetto --min-duration 10", "perfetto --min-duration=-1us", "perfetto --depth 0",
        "folded --depth 1", "ptxed -o out --function main"}) {
    BOOST_TEST(run("ptsb export . --format " + wrong).status == 2, wrong);
  }
}

BOOST_FIXTURE_TEST_CASE(an_unknown_word_gets_a_hint, Workplace) {
  const std::pair<std::string, std::string> cases[] = {
      {"decod", "nearest: decode"},
      {"script --help", "use `ptsb decode`"},
      {"script --call-trace", "use `ptsb calls`"},
      {"annotate", "`ptsb profile --annotate NAME`"},
      {".", "put one before the recording"},
      {"decode --itrace=b", "use `ptsb decode --branches` for branches\n"},
      {"decode --itrace=i100ic", "for instructions, and `ptsb calls` for calls and returns\n"},
      {"decode --insn-trace --xed", "'--xed' is perf's; use `ptsb decode -F +disasm`"},
      {"calls --ns", "always have nanoseconds"},
      {"stat --reltime", "is an option of `ptsb decode`"},
      {"decode --brnches", "nearest: --branches"},
      {"decode -F +addr", "`--branches` gives"}};
  for (const auto& [words, hint] : cases) {
    const Outcome outcome = run("ptsb " + words);
    BOOST_TEST(outcome.status == 2, words);
    BOOST_TEST(contains(outcome.err, hint));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

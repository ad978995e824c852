#include <rapidjson/document.h>

#include <boost/test/unit_test.hpp>
#include <cmath>
#include <random>
#include <sstream>

#include "report/end/end_report.hpp"
#include "report/listing/listing.hpp"
#include "scene.hpp"
#include "stacks/end_collector.hpp"
#include "support/lines.hpp"

namespace ptsb::test {
namespace {

// The last column of a call trace.
std::string call_tree(std::string_view text) {
  constexpr std::size_t columns = 53;
  std::string tree;
  pevent::support::take_line(text);
  while (!text.empty()) {
    const std::string_view line = pevent::support::take_line(text);
    tree.append(line.starts_with('#') ? line.substr(0, line.find(" (")) : line.substr(columns)) +=
        '\n';
  }
  return tree;
}

rapidjson::Document parsed_json(const std::string& text) {
  rapidjson::Document document;
  document.Parse<rapidjson::kParseValidateEncodingFlag>(text.c_str());
  BOOST_TEST_REQUIRE(!document.HasParseError(), text);
  return document;
}

struct Slice {
  std::string name;
  std::int64_t begin, end;
};

// Those of thread 7, outer ones first.
std::vector<Slice> slices_of(const Scene& scene) {
  const rapidjson::Document timeline = parsed_json(scene.perfetto());
  std::vector<Slice> slices;
  for (const auto& event : timeline["traceEvents"].GetArray()) {
    if (*event["ph"].GetString() != 'X' || event["tid"].GetInt() != 7) continue;
    const std::int64_t begin = std::llround(event["ts"].GetDouble() * 1000);
    slices.push_back(
        {event["name"].GetString(), begin, begin + std::llround(event["dur"].GetDouble() * 1000)});
  }
  std::sort(slices.begin(), slices.end(), [](const Slice& a, const Slice& b) {
    return std::pair(a.begin, b.end) < std::pair(b.begin, a.end);
  });
  return slices;
}

std::string listing_of(const Scene& scene, const report::ListingOptions& options) {
  return scene.listed(report::listing_formats(scene.symbols(), options)());
}

ThreadEnd end_of(const Scene& scene, std::size_t steps) {
  ptsb::stacks::EndCollector collector(scene.symbols(), {.steps = steps});
  for (const Item& item : scene.items()) collector.add(item);
  return collector.finish().at(0);
}

std::vector<std::string> json_lines_of(const Scene& scene) {
  return {listing_of(scene, {.json = true}),
          listing_of(scene, {.unit = report::ListingOptions::Unit::branch, .json = true}),
          listing_of(scene, {.unit = report::ListingOptions::Unit::block, .json = true}),
          scene.calls({.json = true}),
          report::end_report(std::array{end_of(scene, 9)}, scene.symbols(), {.json = true})};
}

std::vector<std::string> texts_of(const Scene& scene) {
  return {listing_of(scene, {}), scene.calls(), scene.folded(),
          report::end_report(std::array{end_of(scene, 9)}, scene.symbols())};
}

}  // namespace

BOOST_AUTO_TEST_SUITE(views)

BOOST_AUTO_TEST_CASE(the_stack_at_a_last_call_keeps_nothing_of_an_earlier_one) {
  Scene scene;
  scene.runs("main:call f:call g:call probe:ret g+1:ret f+1").gap();
  scene.runs("f+2:call h:call probe");
  ptsb::stacks::EndCollector collector(
      scene.symbols(), {.at = [](const Function& function) { return function.name == "probe"; }});
  for (const Item& item : scene.items()) collector.add(item);
  const std::vector<ThreadEnd> ends = collector.finish();
  std::string names;
  for (const Frame& frame : ends.at(0).stack)
    names += frame.function->name + (frame.before_gap ? "? " : " ");
  BOOST_TEST(names == "main? f h probe ");
}

BOOST_AUTO_TEST_CASE(a_listing_has_the_chosen_fields) {
  Scene scene;
  scene.runs("main+1").gap(GapCause::file_missing, "/lib/x.so");
  const std::string gap = "# gap file_missing (tid 7, cpu 0, time 1.000000100): /lib/x.so\n";
  BOOST_TEST(listing_of(scene, {.fields = {.tid = true, .ip = true}}) ==
             "7 1010\n7 1014\n7 1018\n7 101c\n" + gap);
  BOOST_TEST(listing_of(scene, {.fields = {.ip = true}}) == "1010\n1014\n1018\n101c\n" + gap);
  BOOST_TEST(listing_of(scene, {.fields = {.sym = true}}) == "main\nmain\nmain\nmain\n" + gap);
  BOOST_TEST(listing_of(scene, {}).starts_with(
      "1.000000000 [000] scene 7/7 1010 main+0x10 (/bin/scene)\n"));
  BOOST_TEST(listing_of(scene, {.fields = {.insn = true, .disasm = true}})
                 .starts_with("insn: 0f 1f 40 00  nop [rax], eax\n"));
}

BOOST_AUTO_TEST_CASE(branches_are_the_taken_ones) {
  Scene scene;
  scene.runs("main:if main+1:if main+4:call f f+1:ret");
  BOOST_TEST(listing_of(scene, {report::ListingOptions::Unit::branch, {.ip = true, .sym = true}}) ==
             "101c main conditional => 1040 main\n104c main call => 1100 f\n111c f return => ?\n");
}

BOOST_AUTO_TEST_CASE(a_call_has_its_duration_and_instructions) {
  BOOST_TEST(
      Scene().runs("main:call f f+1:ret main+1").calls() ==
      "            TIME     TID      DURATION INSTRUCTIONS  FUNCTION\n"
      "     1.000000000       7       0.300us           16  main [already running] [end not seen]\n"
      "     1.000000100       7       0.200us            8    f\n");
}

BOOST_AUTO_TEST_CASE(callers_that_show_later_come_first) {
  BOOST_TEST(call_tree(Scene().runs("g+1:call h:ret g+2:ret f+1:ret main+1:call k:ret").calls()) ==
             "main [already running] [end not seen]\n  f [already running]\n"
             "    g [already running]\n      h\n  k\n");
}

BOOST_AUTO_TEST_CASE(a_call_that_outlasts_the_window_gets_a_closing_line) {
  Scene scene;
  scene.runs("main:call f:call g:ret f+1:call g:ret f+2:call g:ret f+3:ret main+1");
  BOOST_TEST(call_tree(scene.calls({.functions = {"f"}, .window = 2})) ==
             "f\n  g\n  g\n  g\nf [ends]\n");
}

BOOST_AUTO_TEST_CASE(a_long_row_of_gaps_is_written_as_it_comes) {
  Scene scene;
  std::size_t written = 0;
  const auto view = report::make_call_trace(scene.symbols(), {.window = 4},
                                            [&](std::string_view text) { written += text.size(); });
  for (int gaps = 0; gaps < 10'000; ++gaps) view->add(Gap{});
  BOOST_TEST(written > 0U);
}

BOOST_AUTO_TEST_CASE(depth_counts_from_the_chosen_function) {
  Scene scene;
  scene.rename("f", "ns::f(int)");
  scene.runs("main:call f:call g:call h:ret g+1:ret f+1:ret main+1:call g:ret main+2");
  BOOST_TEST(call_tree(scene.calls({.depth = 2})) ==
             "main [already running] [end not seen]\n  ns::f(int)\n  g\n");
  BOOST_TEST(call_tree(scene.calls({.depth = 2, .functions = {"ns::f"}})) == "ns::f(int)\n  g\n");
  BOOST_TEST(call_tree(scene.calls({.functions = {"[gh]"}})) == "g\n  h\ng\n");
}

BOOST_AUTO_TEST_CASE(the_end_keeps_the_last_steps_and_the_gaps_among_them) {
  Scene scene;
  scene.runs("main:call f:ret main+1:call g").gap().runs("g+2:call h");
  const ThreadEnd end = end_of(scene, 3);
  BOOST_TEST(end.calls.at(0).callee->name == "g");
  BOOST_TEST(name(end.calls.at(1).gap->cause) == "overflow");
  BOOST_TEST(raw(end.calls.at(2).at.address) == 0x122cU);
  BOOST_TEST(end.instructions.size() == 3U);
  BOOST_TEST(raw(end.instructions.at(0).at.address) == 0x1304U);
}

BOOST_AUTO_TEST_CASE(no_view_takes_frames_from_before_a_gap_for_granted) {
  Scene scene;
  scene.runs("main:call f").gap().runs("g+1:ret main+1");
  BOOST_TEST(scene.folded() == "scene;[unknown];g 4\nscene;main 8\nscene;main;f 4\n");
  BOOST_TEST(scene.calls().find("[unknown] [the calls around it may have ended]") !=
             std::string::npos);
  BOOST_TEST(slices_of(scene).at(2).name == "[unknown] [the calls around it may have ended]");
}

BOOST_AUTO_TEST_CASE(uncertain_flow_is_marked_in_every_view) {
  Scene scene;
  scene.runs("main:call")
      .doubting(Doubt::code)
      .runs("f:jmp")
      .doubting(Doubt::none)
      .runs("f+1:ret main+1");
  BOOST_TEST(call_tree(scene.calls()) ==
             "main [already running] [end not seen]\n# uncertain code\n  f [uncertain]\n"
             "# end of uncertain flow\n");
  BOOST_TEST(scene.folded() ==
             "scene;main 8\nscene;main;f [uncertain] 4\nscene;main;f [uncertain];[uncertain] 4\n");
  BOOST_TEST(slices_of(scene).at(1).name == "f [uncertain]");
  for (const auto& outputs : {texts_of(scene), json_lines_of(scene)}) {
    for (const std::string& text : outputs)
      BOOST_TEST(text.find("uncertain") != std::string::npos, text);
  }
}

BOOST_AUTO_TEST_CASE(names_stay_text_in_every_view) {
  const std::string hostile = "a\"b;c\nd\x1b[2J\xff\\";
  Scene scene;
  scene.rename("f", hostile)
      .as_thread(7, hostile)
      .runs("main:call f")
      .gap(GapCause::file_missing, hostile);

  for (const std::string& text : texts_of(scene)) {
    BOOST_TEST(text.find_first_of("\x1b\xff") == std::string::npos, text);
    BOOST_TEST(text.find("\nd") == std::string::npos, text);
    BOOST_TEST(text.find(R"(c\x0ad\x1b[2J\xff\\)") != std::string::npos, text);
  }
  const std::string frame = R"(a"b\x3bc\x0ad\x1b[2J\xff\\)";
  BOOST_TEST(scene.folded() == frame + ";main 4\n" + frame + ";main;" + frame + " 4\n");
  BOOST_TEST(slices_of(scene).at(1).name == R"(a"b;c\x0ad\x1b[2J\xff\\)");
  for (const std::string& text : json_lines_of(scene)) {
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) {
      BOOST_TEST(parsed_json(line)["comm"].GetString() == std::string("a\"b;c\nd\x1b[2J\\xff\\"));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_name_cannot_pass_for_a_gap) {
  Scene scene;
  scene.as_thread(7, "# gap").runs("main");
  BOOST_TEST(listing_of(scene, {.fields = {.comm = true}}).starts_with("\\x23 gap\n"));
}

// Even flow that no program could have gives slices that nest, and weights that add up.
BOOST_AUTO_TEST_CASE(any_flow_nests_and_is_counted_once) {
  const std::vector<std::string> functions{"f",       "g",       "g.cold",        "x@plt",
                                           "longjmp", "_setjmp", "y_return_thunk"};
  const std::vector<std::string> endings{"if",  "call", "call",    "ret",
                                         "ret", "jmp*", "syscall", "iret"};
  for (unsigned seed = 0; seed < 300; ++seed) {
    BOOST_TEST_INFO_SCOPE("seed " << seed);
    std::mt19937 random(seed);
    const auto block = [&] {
      const std::string& function = functions[random() % functions.size()];
      return function + '+' + std::to_string(random() % 3);
    };
    Scene scene;
    constexpr int runs = 60;
    for (int i = 0; i < runs; ++i) {
      const std::string next = block();
      scene.runs(next + ':' + endings[random() % endings.size()]);
      const auto choice = random() % 24;
      if (choice < 3) scene.interrupted_before(block());
      if (choice == 3 || choice == 4)
        scene.gap(choice == 3 ? GapCause::overflow : GapCause::snapshot_edge);
      if (choice == 5) scene.leaves_traced_code();
      if (choice == 0 || choice > 20) scene.in_kernel(random() % 2 == 0);
    }

    std::istringstream lines(scene.folded());
    int weight = 0;
    for (std::string line; std::getline(lines, line);)
      weight += std::stoi(line.substr(line.rfind(' ')));
    BOOST_TEST(weight == 4 * runs);

    std::vector<std::int64_t> open;
    bool nests = true;
    for (const Slice& slice : slices_of(scene)) {
      while (!open.empty() && open.back() <= slice.begin) open.pop_back();
      nests = nests && (open.empty() || slice.end <= open.back());
      open.push_back(slice.end);
    }
    BOOST_TEST(nests);
    BOOST_TEST(scene.calls({.window = 4}).find("[18446") == std::string::npos);  // no depth below 0
  }
}

BOOST_AUTO_TEST_CASE(a_chosen_function_keeps_what_it_does_by_a_tail_call) {
  Scene scene;
  scene.runs("main:call f:jmp g:call h:ret g+1:ret main+1:call other:jmp g:ret main+2");
  const std::string calls = scene.calls({.functions = {"f"}});
  BOOST_TEST(calls.find("  f\n") < calls.find("  g [tail call]\n"));
  BOOST_TEST(calls.ends_with("    h\n"), calls);
}

BOOST_AUTO_TEST_CASE(time_off_the_cpu_is_shown_apart) {
  Scene scene;
  scene.runs("main:call read:syscall")
      .sleeps(127'000'000)
      .runs("read+1:ret main+1:call f:ret main+2");
  const std::string calls = scene.calls();
  BOOST_TEST(
      calls.find("127000.200us            8    read [off CPU 127000.000us]\n") != std::string::npos,
      calls);
  BOOST_TEST(calls.ends_with("    f\n"));
  BOOST_TEST(scene.calls({.functions = {"read"}, .json = true})
                 .find(R"("duration":127000200,"off_cpu":127000000,)") != std::string::npos);
}

BOOST_AUTO_TEST_CASE(a_timeline_counts_from_the_start_of_the_recording) {
  constexpr std::uint64_t year = 365ULL * 86'400'000'000'000;
  const std::string timeline =
      Scene().sleeps(year).runs("main:call f:ret main+1").perfetto(Time{year + 999'999'000});
  BOOST_TEST(timeline.find(R"("name":"f","ts":1.100,"dur":0.100)") != std::string::npos, timeline);
  BOOST_TEST(timeline.find(R"("name":"scene 7","ts":1.000,)") != std::string::npos);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test

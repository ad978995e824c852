// Each command, on recordings from the builder.
#include "support.hpp"

namespace ptsb::test {
BOOST_AUTO_TEST_SUITE(commands)

BOOST_FIXTURE_TEST_CASE(selections_pick_threads, TwoProcesses) {
  for (const std::string selection : {"--pid 200", "--tid 5,200", "--cpu 1-3", "--comm two,three",
                                      "--time 2.5,", "--time 2.5,4"}) {
    BOOST_TEST(output("ptsb decode . -F ip " + selection) == second_flow, selection);
  }
  BOOST_TEST(output("ptsb decode . -F ip --time ,2.5 -j1 --walker libipt") == first_flow);
  BOOST_TEST(contains(run("ptsb decode . --tid 5").err, "there is no trace"));
}

BOOST_FIXTURE_TEST_CASE(calls_names_a_function_that_never_ran, TwoProcesses) {
  const Outcome outcome = run("ptsb calls . --function 'w*k' --function nosuch");
  BOOST_TEST(outcome.status == 0);
  BOOST_TEST(contains(outcome.out, "work"));
  BOOST_TEST(outcome.err.starts_with(
      "ptsb: no function in the flow goes by the name nosuch\nptsb: unverified"));
}

BOOST_FIXTURE_TEST_CASE(decode_adds_and_removes_fields, TwoProcesses) {
  BOOST_TEST(contains(output("ptsb decode ."), " [001] two 200/200 1008 work+0x1 (/bin/other)\n"));
  BOOST_TEST(contains(output("ptsb decode . -F -time,-cpu,-dso,+insn,+disasm"),
                      "\ntwo 200/200 1008 work+0x1 insn: 75 fd  jnz 0x1007\n"));
}

BOOST_FIXTURE_TEST_CASE(decode_lists_branches_and_blocks, TwoProcesses) {
  BOOST_TEST(
      output("ptsb decode . --tid 100 --branches -F ip") ==
      "1000 call => 1007\n1008 conditional => 1007\n100a return => 1005\n1005 far_call => ?\n");
  BOOST_TEST(
      contains(output("ptsb decode . --blocks -F ip"), "\n1007 2 instructions, conditional\n"));
}

BOOST_FIXTURE_TEST_CASE(decode_shows_sideband_before_the_code_it_maps, TwoProcesses) {
  const std::string listing = output("ptsb decode . --tid 200 --sideband -F ip");
  BOOST_TEST(contains(listing.substr(0, listing.find("\n1000\n")), "/bin/other"));
}

BOOST_FIXTURE_TEST_CASE(decode_prints_json_lines, TwoProcesses) {
  BOOST_TEST(json_values(output("ptsb decode . --tid 200 --json -F tid,ip | sed -n 3p"),
                         {"/tid"}) == "200");
  const std::string line = output("ptsb decode . --tid 200 --json -F +insn | sed -n 3p");
  BOOST_TEST(json_values(line, {"/type", "/tid", "/ip", "/symbol", "/offset", "/bytes"}) ==
             "instruction 200 0x1008 work 0x1 75fd");
}

BOOST_FIXTURE_TEST_CASE(events_are_shown_only_on_request, Workplace) {
  synth::Story story;
  story.launches(1, "a").maps(0x1000, "/a", synth::hex("f3480faee0 0f05")).ptwrites(0xbeef).runs();
  story.finish().save(path());
  BOOST_TEST(output("ptsb decode . -F ip") == "1000\n1005\n");
  BOOST_TEST(contains(output("ptsb decode . --events"), "# ptwrite 0xbeef at 0x1000"));
}

BOOST_FIXTURE_TEST_CASE(stat_counts_threads_that_have_only_gaps, TwoProcesses) {
  const std::string stat = run("rm -rf sysroot/bin/other sysroot/.debug; ptsb stat . --json").out;
  BOOST_TEST(json_values(stat, {"/instructions", "/complete"}) == "7 false");
  BOOST_TEST(json_values(stat, {"/threads/1/pid", "/threads/1/comm", "/threads/1/instructions"}) ==
             "200 two 0");
  BOOST_TEST(json_values(stat, {"/gaps/0/cause", "/gaps/0/file", "/gaps/0/threads/0/tid"}) ==
             "file_missing /bin/other 200");
  BOOST_TEST(json_values(stat, {"/gaps/0/count"}) == json_values(stat, {"/threads/1/gaps"}));
}

BOOST_FIXTURE_TEST_CASE(calls_and_folded_show_the_same_stacks, TwoProcesses) {
  BOOST_TEST(contains(output("ptsb calls . --tid 100"), "us            5    work\n"));
  BOOST_TEST(output("ptsb export . --format folded") ==
             "one;main 2\none;main;work 5\ntwo;main 2\ntwo;main;work 3\n");
}

BOOST_FIXTURE_TEST_CASE(the_timeline_has_threads_and_cpus, TwoProcesses) {
  const std::string timeline = output("ptsb export . --format perfetto");
  BOOST_TEST(json_values(timeline, {"/traceEvents/0/ph"}) == "X");
  BOOST_TEST(contains(timeline, R"("pid":200,"tid":200,"name":"work")"));
  BOOST_TEST(contains(timeline, R"("name":"two 200")"));
  BOOST_TEST(contains(timeline, R"({"name":"CPU 1"})"));
}

BOOST_FIXTURE_TEST_CASE(maps_shows_a_time_or_an_address, TwoProcesses) {
  BOOST_TEST(contains(output("ptsb maps . --pid 200"),
                      "Process 200 (two)\n  1000-2000 00001000 /bin/other"));
  BOOST_TEST(output("ptsb maps . --pid 200 --time 0.5") == "");
  BOOST_TEST(
      output("ptsb maps -i . --pid 200 0x1008 | awk 'NR > 1 {print $2, $5, $6}'") ==
      "inherited /bin/small (FORK\ndropped_by_exec /bin/small (COMM\nmapped /bin/other (MMAP\n");
  BOOST_TEST(run("ptsb maps . --pid 5").status == 1);
}

BOOST_FIXTURE_TEST_CASE(maps_says_what_it_cannot_know, Workplace) {
  synth::Story story({.mode = synth::Mode::per_thread});
  synth::Thread thread = story.launches(100, "one").maps(small_program());
  thread.loses(synth::Loss::records).maps(small_program("/bin/lost")).recovers().exits();
  story.finish().save(path());
  const Outcome lossy = run("ptsb maps .");
  BOOST_TEST(lossy.status == 3);
  BOOST_TEST(contains(lossy.err, "sideband_lost"));
  BOOST_TEST(contains(run("ptsb maps . --time 1").err, "no times"));
}

BOOST_FIXTURE_TEST_CASE(last_names_a_call_into_nowhere, Workplace) {
  synth::Story story;
  story.launches(100, "one")
      .maps({.address = 0x1000,
             .name = "/one",
             .code = synth::hex("e800000000 ffd0"),
             .symbols = {{"main", 0, 5}, {"bad", 5, 2}}})
      .steps(1)
      .steps_to(0xdead0000)
      .exits();
  story.finish().save(path());
  const std::string text = run("ptsb last .").out;
  BOOST_TEST(contains(text, "Its last instruction called 0xdead0000, where no code is mapped."));
  BOOST_TEST(contains(text, "#0  0x1005 in bad+0x0 (/one)\n  #1  0x1000 in main+0x0 (/one)"));
}

BOOST_FIXTURE_TEST_CASE(last_names_the_cycle_that_a_thread_never_left, Workplace) {
  for (const auto& [code, kind] : {std::pair{"7400 e800000000 e8f6ffffff", "endless recursion"},
                                   {"7400 e900000000 e9f6ffffff", "an endless loop"}}) {
    synth::Story story;
    story.launches(100, "one")
        .maps({.address = 0x1000,
               .name = "/one",
               .code = synth::hex(code),
               .symbols = {{"main", 0, 2}, {"ping", 2, 5}, {"pong", 7, 5}}})
        .steps(81, "T")
        .interrupted()
        .exits();
    story.finish().save(path());
    const Outcome last = run("ptsb last .");
    BOOST_TEST(last.status == 3);
    BOOST_TEST(contains(last.out, std::string("It was in ") + kind + ": ping, pong"), last.out);
    BOOST_TEST(contains(run("ptsb last . --json").out, R"("functions":["ping","pong"])"));
  }
}

BOOST_FIXTURE_TEST_CASE(last_forgets_a_cycle_that_the_thread_has_left, Workplace) {
  synth::Story story;
  story.launches(100, "one")
      .maps({.address = 0x1000,
             .name = "/one",
             .code = synth::hex("ebfe 0f05"),
             .symbols = {{"main", 0, 4}}})
      .steps(10)
      .starts_at(0x1002)
      .runs()
      .exits();
  story.finish().save(path());
  const std::string text = run("ptsb last .").out;
  BOOST_TEST(contains(text, "uncounted_cycle"));
  BOOST_TEST(!contains(text, "It was in"));
}

BOOST_FIXTURE_TEST_CASE(decode_explains_each_change_of_thread, Workplace) {
  synth::Story story;
  synth::Thread first = story.launches(100, "one").maps(0x1000, "/one", synth::hex("0f05 ebfc"));
  first.runs().spawns(101).runs();
  story.finish().save(path());
  BOOST_TEST(output("ptsb decode . --explain | grep '^# explanation' | sed 's/:.*(/ /; s/,.*//'") ==
             "# explanation decided by time tid 100\n# explanation decided by time tid 101\n");
  BOOST_TEST(contains(output("ptsb decode . --explain --json"), R"("type":"explanation")"));
}

BOOST_FIXTURE_TEST_CASE(kernel_functions_are_named, Workplace) {
  synth::Story story({.kernel = true});
  story.kernel({.address = 0xffffffff81000000,
                .name = "[kernel.kallsyms]",
                .code = synth::hex("e803000000 480f07 c3"),
                .symbols = {{"entry", 0, 8}, {"sys_nothing", 8, 1}}});
  story.launches(100, "one").maps(small_program()).runs("N").steps(2);
  story.finish().save(path());
  BOOST_TEST(contains(run("ptsb export . --format folded").out, "main;entry;sys_nothing "));
}

BOOST_FIXTURE_TEST_CASE(a_perf_map_file_names_code_that_cannot_be_read, Workplace) {
  synth::Story story;
  story.launches(100, "vm")
      .maps({.address = 0x1000,
             .name = "/vm",
             .code = synth::hex("ffd0"),
             .symbols = {{"main", 0, 2}}})
      .maps(0x5000, "//anon", synth::hex("0f05"))
      .runs("", {0x5000});
  story.finish().save(path());
  write("sysroot/tmp/perf-100.map", "5000 2 JS:*hot app.js:3\n");
  BOOST_TEST(contains(run("ptsb last .").out, "#0  0x5000 in JS:*hot app.js:3+0x0"));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test

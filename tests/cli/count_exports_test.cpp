// The exports for lcov, BOLT and llvm-profgen, each read by its tool.
#include <map>
#include <sstream>

#include "support.hpp"

namespace ptsb::test {
namespace {

using CountsByName = std::map<std::string, std::string>;

struct Exporter : Workplace {
  Exporter() {
    succeeds("cd '" PTSB_SOURCE_DIR "/tests/cli/programs' && cp covered* branchy.c bare_start.s '" +
             path().string() + "' && cd - && as bare_start.s -o start.o");
  }

  void succeeds(const std::string& command) const {
    const Outcome outcome = run(command);
    BOOST_TEST_REQUIRE(outcome.status == 0, command << ": " << outcome.out << outcome.err);
  }

  void fails(const std::string& command, int status, const std::string& message) const {
    const Outcome outcome = run(command + " -o failed");
    BOOST_TEST(outcome.status == status, command);
    BOOST_TEST(contains(outcome.err, message));
    BOOST_TEST(!std::filesystem::exists(path() / "failed"));
  }

  // Makes `program` and `library.so`, and records them.
  void record(const std::string& compiler, const std::string& library,
              const std::string& program) const {
    const std::string compile = compiler + " -g -nostdlib -fno-exceptions -fno-stack-protector ";
    succeeds(compile + library + " -shared -fPIC -o library.so && " + compile + program +
             " start.o library.so -Wl,-rpath,\"$PWD\" -o program && "
             "ptsb synth --repeatable -o trace -- ./program");
  }

  // The command prints lines of a name and a count.
  [[nodiscard]] CountsByName counts_from(const std::string& command) const {
    std::istringstream words(output(command));
    CountsByName counts;
    for (std::string name, count; words >> name >> count;) counts[name] = count;
    return counts;
  }

  // In branchy.c, `function` is called 10 times, and calls rare() in 3 of them.
  void check_bolt(const std::string& binary, const std::string& function) const {
    const std::string said =
        output("ptsb export trace --format bolt -o counts --binary " + binary +
               " && llvm-bolt-16 " + binary + " -aggregate-only --pa -p counts -o fdata");
    BOOST_TEST(contains(said, "mismatching disassembled function contents: 0 "));
    BOOST_TEST(contains(said, "Out of range traces involving unknown regions: 0 "));
    // The fields: 1, a function and an offset for each end, and two counts.
    const auto counts_where = [&](const std::string& condition) {
      return output("awk -v f=" + function + " '" + condition + " {print $8}' fdata | sort");
    };
    BOOST_TEST(counts_where("$5 == f && $6 == \"0\"") == "10\n");
    BOOST_TEST(counts_where("$2 == f && $5 == f && !ways[$3]++ {first[$3] = $8; next} "
                            "$2 == f && $5 == f {print first[$3]} $2 == f && $5 == f") == "3\n7\n");
    succeeds("llvm-bolt-16 " + binary + " -data fdata -reorder-blocks=ext-tsp -o new && mv new " +
             binary + " && ./program");
  }

  void check_llvm(const std::string& binary, const std::string& function,
                  const std::string& flags) const {
    const std::string profile =
        output("ptsb export trace --format llvm -o counts --binary " + binary +
               " && llvm-profgen-14 --binary=" + binary +
               " --unsymbolized-profile=counts --use-offset=0 --format=text --output=profile && "
               "sed 's/:[0-9]*:/:/' profile");
    BOOST_TEST(contains(profile, function + ":10\n"));
    BOOST_TEST(contains(profile, ": 3 rare:3\n"));
    BOOST_TEST(contains(output("clang -O2 -g -fdebug-info-for-profiling -S -emit-llvm -o - "
                               "-fprofile-sample-use=profile branchy.c " +
                               flags),
                        "branch_weights"));
  }
};

constexpr const char* clang_for_optimizers = "clang -O2 -fdebug-info-for-profiling -Wl,-q";

// A program whose flow a story tells, with each instruction on the line of its comment.
struct ToldProgram : Exporter {
  ToldProgram() {
    write("loop.s", R"(.globl _start
      .type _start, @function
      _start: nop         # 3, at 401000
      again: nop          # 4, at 401001
      nop                 # 5, at 401002
      jnz again           # 6, at 401003
      syscall             # 7, at 401005
      nop                 # 8, at 401007
      .size _start, . - _start
      .type "odd,name", @function
      "odd,name": nop     # 11, at 401008
      syscall             # 12, at 401009
      jz again            # 13, at 40100b
      .size "odd,name", . - "odd,name"
)");
    succeeds("gcc -g -nostdlib -static -Wl,--build-id loop.s -o program");
  }

  synth::Thread launch(std::uint32_t pid, const std::string& file = "program", bool saved = true) {
    const std::string bytes = read_file(path() / file);
    return story.launches(pid, "program")
        .maps({.address = 0x400000,
               .name = "/bin/" + file,
               .code = {bytes.begin(), bytes.end()},
               .saved = saved})
        .starts_at(0x401000);
  }
  void save() { story.finish().save(*this / "trace"); }

  [[nodiscard]] std::string lines(const std::string& options = "") const {
    return run("ptsb export trace --format lcov " + options + " | sed -n 's/^DA://p' | xargs").out;
  }

  synth::Story story;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(count_exports, Exporter)

BOOST_AUTO_TEST_CASE(coverage_of_a_program_and_its_library_agrees_with_gcov) {
  record("g++", "covered_library.cpp", "covered.cpp");
  succeeds("ptsb export trace --format lcov -o ours && genhtml --branch-coverage -o html ours");
  succeeds("g++ --coverage covered.cpp covered_library.cpp -o counted && ./counted");
  const CountsByName gcov_lines = counts_from(
      "gcov -t -b *.gcda > theirs && awk -F: '$3 == \"Source\" {file = $4} "
      "$1 ~ /^ *[0-9#]+\\*?$/ && !seen[file, $2]++ {print file \":\" $2 + 0, $1 + 0}' theirs");
  const CountsByName lines = counts_from(
      "awk -F'[:,]' '/^SF/ {sub(/.*\\//, \"\"); file = $0} /^DA/ {print file \":\" $2, $3}' ours");
  // gcov alone lists the labels of cases.
  std::string differences;
  for (const auto& [line, count] : gcov_lines) {
    if (!lines.contains(line) || lines.at(line) != count) differences += line + ' ';
  }
  BOOST_TEST(gcov_lines.size() > 40U);
  BOOST_TEST(differences == "covered.cpp:35 covered.cpp:38 covered.cpp:41 ");

  CountsByName calls = counts_from(
      "awk '/^function/ {calls[$2] += $4} END {for (name in calls) print name, calls[name]}' "
      "theirs");
  BOOST_TEST(calls.size() == 10U);
  // gcov gives no summary of a function that two units have.
  calls["_ZL7clampedi"] = gcov_lines.at("covered.hpp:4");
  BOOST_TEST((counts_from("awk -F'[:,]' '/^FNDA/ {print $3, $2}' ours") == calls));

  // The two copies of clamped() take one way each.
  BOOST_TEST(output("sed -n '/covered.hpp/,/^end/p' ours | grep ^BRDA | cut -d, -f4 | sort -n") ==
             "1\n12\n");
  BOOST_TEST(contains(output("lcov --summary ours 2>&1"), "(9 of 11 functions)"));

  const std::string sources = " | sed -n 's|^SF:.*/||p' | xargs";
  BOOST_TEST(output("ptsb export trace --format lcov --binary library.so" + sources) ==
             "covered.hpp covered_library.cpp\n");
  const Outcome without =
      run("rm covered.hpp && ptsb export trace --format lcov -o ours && "
          "genhtml -o html ours");
  BOOST_TEST(without.status == 0, without.err);
  BOOST_TEST(contains(without.err, "left out, since they are not found"));
  BOOST_TEST(contains(without.err, "/covered.hpp\n"));
  BOOST_TEST(output("ptsb export trace --format lcov --keep-missing-sources" + sources) ==
             "covered.cpp covered.hpp covered_library.cpp\n");
}

BOOST_AUTO_TEST_CASE(optimizers_take_the_profiles_of_a_pie_and_of_a_library) {
  record(clang_for_optimizers, "-DLIBRARY branchy.c", "-fPIE -pie branchy.c");
  check_llvm("program", "pick_in_program", "");
  check_llvm("library.so", "pick_in_library", "-DLIBRARY");
  check_bolt("program", "pick_in_program");
  check_bolt("library.so", "pick_in_library");
}

BOOST_AUTO_TEST_CASE(optimizers_take_the_profile_of_a_program_at_a_fixed_address) {
  record(clang_for_optimizers, "-DLIBRARY branchy.c", "-fno-pie -no-pie branchy.c");
  check_llvm("program", "pick_in_program", "");
  check_bolt("program", "pick_in_program");
}

BOOST_AUTO_TEST_CASE(inlined_calls_count_and_a_loop_at_the_entry_is_no_call) {
  record("gcc -O2 -flto -fcf-protection=none", "-DLIBRARY branchy.c", "branchy.c");
  const std::string coverage = output("ptsb export trace --format lcov");
  for (const char* line : {"FN:12,note", "FNDA:20,note", "FNDA:6,rare", "FNDA:1,wait_for",
                           "FNDA:10,pick_in_library", "DA:17,20", "DA:26,23"}) {
    BOOST_TEST(contains(coverage, '\n' + std::string(line) + '\n'));
  }
}

BOOST_FIXTURE_TEST_CASE(interrupts_change_no_count_and_processes_add_up, ToldProgram) {
  launch(1)
      .steps(2)
      .interrupted()
      .steps(2, "T")
      .interrupted()
      .steps(6, "TN")
      .interrupted()
      .runs()
      .runs()
      .exits();
  launch(2).runs("N").runs().exits();
  save();
  BOOST_TEST(lines() == "3,2 4,4 5,4 6,4 7,2 8,2 11,2 12,2 13,0\n");
  const std::string coverage = output("ptsb export trace --format lcov");
  BOOST_TEST(contains(coverage, "BRDA:6,0,0,2\nBRDA:6,0,1,2\nBRDA:13,0,0,-\nBRDA:13,0,1,-\n"));
  BOOST_TEST(contains(coverage, "\nFNDA:2,odd\\x2cname\n"));
  // A range goes through a system call, and ends with its function.
  BOOST_TEST(output("ptsb export trace --format bolt --binary program") ==
             "B 0 401000 2 0\nB 0 401008 2 0\nB 401003 401001 2 0\n"
             "F 401000 401003 2\nF 401001 401007 2\nF 401008 401009 2\n");
}

BOOST_FIXTURE_TEST_CASE(lost_flow_makes_coverage_a_lower_bound, ToldProgram) {
  launch(1)
      .runs("N")
      .runs_to(0x401008)
      .loses(synth::Loss::overflow)
      .steps(1)
      .recovers()
      .runs()
      .exits();
  save();
  const Outcome outcome = run("ptsb export trace --format lcov");
  BOOST_TEST(outcome.status == 3);
  BOOST_TEST(contains(outcome.err, "coverage is a lower bound"));
  BOOST_TEST(contains(outcome.out, "\nDA:11,0\nDA:12,1\n"));
}

BOOST_FIXTURE_TEST_CASE(uncertain_flow_is_not_counted, ToldProgram) {
  launch(1).runs("N").loses(synth::Loss::partial).runs().recovers().exits();
  save();
  BOOST_TEST_REQUIRE(
      json_values(run("ptsb stat trace --json").out, {"/instructions", "/uncertain"}) == "5 5");
  const Outcome outcome = run("ptsb export trace --format lcov");
  BOOST_TEST(outcome.status == 3);
  BOOST_TEST(contains(outcome.out, "\nLH:0\n"));
  BOOST_TEST(contains(outcome.err, "coverage leaves out 5 uncertain instructions"));
  fails("ptsb export trace --format llvm --binary program", 1, "all flow in program is uncertain");
}

BOOST_FIXTURE_TEST_CASE(a_binary_is_known_by_its_build_and_not_by_its_path, ToldProgram) {
  succeeds(
      "strip program -o stripped && mkdir other && "
      "gcc -g -nostdlib -static -Wl,--build-id=0x1122334455667788 loop.s -o other/stripped && "
      "cp other/stripped unused && gcc -nostdlib -static -Wl,--build-id=0x8877665544332211 loop.s "
      "-o gone");
  launch(1, "stripped").runs("TN").exits();
  launch(2, "gone", false).runs("N").exits();
  save();
  const std::string bolt = "ptsb export trace --format bolt --binary ";
  BOOST_TEST(contains(run(bolt + "program").out, "B 401003 401001 1 0\n"));
  BOOST_TEST(contains(run(bolt + "stripped").err, "stripped is stripped"));
  fails(bolt + "other/stripped", 1, "another build than the recording's /bin/stripped");
  fails(bolt + "unused", 1, "no code of unused (build id 1122334455667788) ran");
  fails(bolt + "gone", 1, "/bin/gone could not be decoded");
  fails(bolt + "loop.s", 1, "loop.s: is not a little-endian ELF file");
  fails("ptsb export trace --format bolt", 2, "needs one --binary");
  fails("ptsb export trace --format folded --binary program", 2, "--binary is only for");

  const Outcome no_lines = run("ptsb export trace --format lcov --pid 1");
  BOOST_TEST(no_lines.status == 3);
  BOOST_TEST(contains(no_lines.err, "no coverage; build with -g: /bin/stripped"));
  BOOST_TEST(lines("--binary program --binary ./program") ==
             "3,1 4,2 5,2 6,2 7,1 8,0 11,0 12,0 13,0\n");
  BOOST_TEST(lines("--binary unused") == "3,0 4,0 5,0 6,0 7,0 8,0 11,0 12,0 13,0\n");
}

BOOST_FIXTURE_TEST_CASE(without_build_ids_a_binary_is_known_by_its_code, ToldProgram) {
  const std::string link = " | gcc -nostdlib -static -Wl,--build-id=none -x assembler - -o ";
  succeeds("cat loop.s" + link + "program && strip program -o copy && mkdir other && " +
           "sed s/jnz/jz/ loop.s" + link + "other/program");
  launch(1).runs("TN").exits();
  save();
  BOOST_TEST(output("ptsb export trace --format llvm --binary copy") ==
             "2\n401000-401003:1\n401001-401005:1\n2\n0->401000:1\n401003->401001:1\n");
  fails("ptsb export trace --format llvm --binary other/program", 1, "another build");
}

BOOST_FIXTURE_TEST_CASE(sources_that_moved_are_kept_and_can_be_found, ToldProgram) {
  succeeds("gcc -g -fdebug-prefix-map=\"$PWD\"=/built/there -nostdlib -static loop.s -o program");
  launch(1).runs("N").exits();
  save();
  const Outcome moved = run("ptsb export trace --format lcov");
  BOOST_TEST(contains(moved.out, "\nSF:/built/there/loop.s\n"));
  BOOST_TEST(contains(moved.err, "genhtml needs these sources"));
  succeeds(
      "ptsb export trace --format lcov --source-prefix /built/there/=\"$PWD\" -o found && "
      "genhtml -o html found");
  const Outcome broken =
      run("ptsb export trace --format lcov --source-prefix '/built=/line\nbreak'");
  BOOST_TEST(broken.out == "");
  BOOST_TEST(contains(broken.err, "cannot hold their names: /line\\x0abreak/there/loop.s"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

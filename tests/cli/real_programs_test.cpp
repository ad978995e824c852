// Call stacks of compiled programs, recorded with `ptsb synth`.
#include <sstream>

#include "support.hpp"

namespace ptsb::test {
namespace {

struct RealProgram : Workplace {
  // The programs are built apart from the tree, whose flags may add sanitizers.
  void record(const std::string& compiler, const std::string& source,
              const std::string& flags) const {
    const Outcome outcome =
        run("cp '" PTSB_SOURCE_DIR "/tests/cli/programs/" + source + "' . && '" + compiler +
            "' -g -O2 " + source + " -o program " + flags +
            " && ptsb synth --max-instructions 2000000 -o trace -- ./program");
    BOOST_TEST_REQUIRE(std::filesystem::exists(path() / "trace/perf.data"), outcome.err);
  }

  // The one stack that ends in `probe`, from `outermost` on.
  [[nodiscard]] std::string stack_at(const std::string& probe,
                                     const std::string& outermost = "main") {
    if (folded.empty()) folded = output("ptsb export trace --format folded");
    std::istringstream lines(folded);
    std::string stacks;
    for (std::string line; std::getline(lines, line);) {
      line.resize(line.rfind(' '));
      if (line.ends_with(probe)) stacks += line.substr(line.find(';' + outermost + ';') + 1);
    }
    return stacks;
  }

  std::string folded;
};

// What changes from one compiler, C library or run to the next: numbers in hex, times and ids.
std::string without_details(const std::string& line) {
  std::istringstream words(line);
  std::string text;
  for (std::string word; words >> word;) {
    word.erase(0, word.rfind('/') + 1);
    const bool is_number = word.find_first_not_of("0123456789abcdefx.,us") == std::string::npos &&
                           std::isdigit(static_cast<unsigned char>(word[0])) != 0;
    text += (is_number ? "N" : word) + ' ';
  }
  return text;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(real_programs, RealProgram)

BOOST_AUTO_TEST_CASE(stacks_survive_signals_longjmp_tail_calls_and_threads) {
  record(PTSB_C_COMPILER, "detours.c", "-pthread -Wl,-z,lazy");
  const std::string handler = stack_at("probe_in_handler");
  BOOST_TEST(handler.starts_with("main;signalled;raise;"), handler);
  BOOST_TEST(handler.ends_with(";on_signal;probe_in_handler"), handler);
  BOOST_TEST(stack_at("probe_after_signal") == "main;signalled;probe_after_signal");
  BOOST_TEST(stack_at("probe_after_longjmp") == "main;descend;descend;probe_after_longjmp");
  BOOST_TEST(stack_at("probe_after_tail_call") == "main;tail_callee;probe_after_tail_call");
  BOOST_TEST(stack_at("probe_in_callback").starts_with("main;qsort"));
  BOOST_TEST(stack_at("probe_in_thread", "worker") == "worker;probe_in_thread");
  BOOST_TEST(folded.find("[unknown]") == std::string::npos);
  BOOST_TEST(contains(output("ptsb decode trace -F sym"), "\nraise@plt\n"));
}

BOOST_AUTO_TEST_CASE(stacks_survive_exceptions) {
  // Binding the C++ library would take a million steps.
  record(PTSB_CXX_COMPILER, "throws.cpp", "-static-libstdc++ -static-libgcc");
  BOOST_TEST(stack_at("probe_in_cleanup()") ==
             "main;nest(int);nest(int);nest(int);probe_in_cleanup()");
  BOOST_TEST(stack_at("probe_in_catch()") == "main;nest(int);probe_in_catch()");
  BOOST_TEST(stack_at("probe_afterwards()") == "main;probe_afterwards()");
}

BOOST_AUTO_TEST_CASE(the_instruction_that_faults_is_the_innermost_frame) {
  record(PTSB_C_COMPILER, "null_read.c", "-static -fcf-protection=none");
  const std::string end = output("ptsb last trace --json");
  BOOST_TEST(json_values(end, {"/stack/0/function", "/stack/0/source/0/line"}) == "fetch 4");
  BOOST_TEST(json_values(end, {"/stack/1/function", "/stack/1/source/0/line"}) == "main 6");
}

BOOST_AUTO_TEST_CASE(a_stripped_program_takes_its_names_from_a_separate_debug_file) {
  record(PTSB_C_COMPILER, "null_read.c",
         "-static && objcopy --only-keep-debug program program.debug && "
         "objcopy --strip-all --add-gnu-debuglink=program.debug program");
  const std::string without = output("rm -rf trace/sysroot/.debug; ptsb last trace --json");
  BOOST_TEST(json_values(without, {"/stack/1/function"}).starts_with("program@0x"));
  const std::string with =
      output("cp program.debug \"trace/sysroot$(pwd -P)\"; ptsb last trace --json");
  BOOST_TEST(json_values(with, {"/stack/1/function", "/stack/1/source/0/line"}) == "main 6");
}

// Runs each "$ " line of the page. The lines after it must be in its output, in that order.
BOOST_AUTO_TEST_CASE(the_crash_walk_through_is_true) {
  std::filesystem::copy(PTSB_SOURCE_DIR "/examples/crash/crash.c", path());
  std::istringstream page(read_file(PTSB_SOURCE_DIR "/docs/crash.md"));
  std::istringstream printed;
  std::string command, all;
  int checked = 0;
  for (std::string line; std::getline(page, line);) {
    if (line.starts_with("```")) command.clear();
    if (line.starts_with("$ ")) {
      command = line.substr(2);
      all = run("cc() { '" PTSB_C_COMPILER "' \"$@\"; }; " + command).out;
      printed = std::istringstream(all);
    } else if (!command.empty() && !line.empty() && line.find("...") == std::string::npos) {
      bool found = false;
      for (std::string got; !found && std::getline(printed, got);) {
        found = without_details(got) == without_details(line);
      }
      BOOST_TEST(found, '`' << command << "` does not print\n" << line << "\nbut\n" << all);
      ++checked;
    }
  }
  BOOST_TEST(checked >= 10);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test

// Runs the commands that the README and the manual show.
#include <boost/test/unit_test.hpp>
#include <sstream>

#include "support/scratch.hpp"

namespace ptsb::test {
namespace {

// What changes from one compiler, C library or run to the next: addresses, times, ids and folders.
// A count that starts a line is the point of that line, and stays.
std::string without_details(const std::string& line) {
  std::istringstream words(line);
  std::string text;
  for (std::string word; words >> word;) {
    word.erase(0, word.rfind('/') + 1);
    word.erase(0, word.find_first_not_of("<+"));
    const bool is_number = word.find_first_not_of("0123456789abcdefx.,mnus") == std::string::npos &&
                           std::isdigit(static_cast<unsigned char>(word[0])) != 0;
    const bool is_count = text.empty() && word.find_first_not_of("0123456789") == std::string::npos;
    text += (is_number && !is_count ? "N" : word) + ' ';
  }
  return text;
}

struct ManualReader : Scratch {
  // The pages show the instructions that gcc chooses, whichever compiler built ptsb.
  [[nodiscard]] std::string output(const std::string& command) const {
    const Outcome outcome = shell("cd " + path().string() + "\ncc() { gcc \"$@\"; }\n" + command);
    BOOST_TEST(outcome.status == 0, '`' << command << "` fails: " << outcome.err);
    return outcome.out;
  }

  // Runs each "$ " line of the page. The lines after it must be in its output, in that order:
  // exactly so, until the page makes a recording of its own. Returns how many were compared.
  [[nodiscard]] int follow(const std::filesystem::path& file) const {
    std::istringstream page(read_file(PTSB_SOURCE_DIR / file));
    std::istringstream printed;
    std::string command, all;
    bool exactly = true;
    int compared = 0;
    for (std::string line; std::getline(page, line);) {
      if (line.starts_with("```")) command.clear();
      if (line.starts_with("$ ")) {
        command = line.substr(2);
        exactly = exactly && !command.starts_with("ptsb synth");
        all = output(command);
        printed = std::istringstream(all);
      } else if (!command.empty() && !line.empty() && without_details(line) != "... ") {
        bool found = false;
        for (std::string got; !found && std::getline(printed, got);) {
          found = exactly ? got == line : without_details(got) == without_details(line);
        }
        BOOST_TEST(found, '`' << command << "` does not print\n" << line << "\nbut\n" << all);
        ++compared;
      }
    }
    return compared;
  }

  // Runs the lines of the page's sh blocks that start with one of `programs`, and counts them.
  [[nodiscard]] int run_lines(const std::filesystem::path& file,
                              const std::vector<std::string>& programs) const {
    std::istringstream page(read_file(file));
    bool in_shell = false;
    int commands = 0;
    for (std::string line; std::getline(page, line);) {
      if (line.starts_with("```")) in_shell = line == "```sh";
      for (const std::string& program : programs) {
        if (!in_shell || !line.starts_with(program + ' ')) continue;
        static_cast<void>(output(line));
        ++commands;
      }
    }
    return commands;
  }

  void copy(const std::string& from, const std::string& to = "") const {
    std::filesystem::copy(PTSB_SOURCE_DIR "/" + from, path() / to,
                          std::filesystem::copy_options::recursive);
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(commands, ManualReader)

BOOST_AUTO_TEST_CASE(the_readme_is_true) {
  copy("examples", "examples");
  BOOST_TEST(follow("README.md") >= 8);
}

BOOST_AUTO_TEST_CASE(the_crash_walk_through_is_true) {
  copy("examples/crash");
  BOOST_TEST(follow("docs/crash.md") >= 25);
}

// What is left out needs Intel PT or Intel's tools, or builds and installs ptsb itself.
BOOST_AUTO_TEST_CASE(every_other_command_shown_succeeds) {
  copy("examples", "examples");
  copy("examples/hello/sysroot/example/hello");
  BOOST_TEST_REQUIRE(output("chmod +x hello && ptsb synth -o . -- ./hello") == "hello, world\n");
  std::vector<std::string> programs{"ptsb"};
  if (shell("perf version").status == 0) programs.emplace_back("perf script");
  int commands = 0;
  for (const auto& page : std::filesystem::directory_iterator(PTSB_SOURCE_DIR "/docs")) {
    BOOST_TEST_INFO_SCOPE(page.path());
    if (page.path().filename() != "crash.md") commands += follow(page);
    commands += run_lines(page, programs);
  }
  BOOST_TEST(commands >= 8);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test

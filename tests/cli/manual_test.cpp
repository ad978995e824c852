// Runs the commands that the README and the manual show.
#include <sstream>

#include "support.hpp"

namespace ptsb::test {
namespace {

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

struct ManualReader : Workplace {
  // Runs each "$ " line of the page. The lines after it must be in its output, in that order.
  [[nodiscard]] int follow(const std::string& file) const {
    std::istringstream page(read_file(PTSB_SOURCE_DIR "/" + file));
    std::istringstream printed;
    std::string command, all;
    int checked = 0;
    for (std::string line; std::getline(page, line);) {
      if (line.starts_with("```")) command.clear();
      if (line.starts_with("$ ")) {
        command = line.substr(2);
        // The pages show the instructions that gcc chooses, whichever compiler built ptsb.
        all = run("cc() { gcc \"$@\"; }; " + command).out;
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
    return checked;
  }

  void copy(const std::string& from, const std::string& to = "") const {
    std::filesystem::copy(PTSB_SOURCE_DIR "/" + from, path() / to,
                          std::filesystem::copy_options::recursive);
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(manual, ManualReader)

BOOST_AUTO_TEST_CASE(the_readme_is_true) {
  copy("examples", "examples");
  BOOST_TEST(follow("README.md") >= 8);
}

BOOST_AUTO_TEST_CASE(the_crash_walk_through_is_true) {
  copy("examples/crash/crash.c");
  BOOST_TEST(follow("docs/crash.md") >= 10);
}

BOOST_AUTO_TEST_CASE(every_other_command_shown_succeeds) {
  copy("examples/hello/sysroot/example/hello");
  BOOST_TEST_REQUIRE(run("chmod +x hello && ptsb synth -o . -- ./hello").status == 0);
  int commands = 0;
  for (const auto& file : std::filesystem::directory_iterator(PTSB_SOURCE_DIR "/docs")) {
    std::istringstream page(read_file(file));
    bool in_shell = false;
    for (std::string line; std::getline(page, line);) {
      if (line.starts_with("```")) in_shell = line == "```sh";
      if (!in_shell || !line.starts_with("ptsb ")) continue;
      const Outcome outcome = run(line);
      BOOST_TEST(outcome.status == 0, file.path() << ": " << line << '\n' << outcome.err);
      ++commands;
    }
  }
  BOOST_TEST(commands >= 8);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test

// Compiles a program of tests/cli/programs, and records it with `ptsb synth`.
#pragma once

#include <sstream>

#include "support.hpp"

namespace ptsb::test {

// Binding the C++ library would take a million steps.
inline constexpr const char* own_cxx_library = " -static-libstdc++ -static-libgcc";

struct RealProgram : Workplace {
  // The programs are built apart from the tree, whose flags may add sanitizers.
  void record(const std::string& compiler, const std::string& source,
              const std::string& flags) const {
    build(compiler, source, flags);
    record("");
  }

  void build(const std::string& compiler, const std::string& source,
             const std::string& flags) const {
    const Outcome outcome =
        run("cp '" PTSB_SOURCE_DIR "/tests/cli/programs/" + source + "' . && '" + compiler +
            "' -g -O2 " + source + " -o program " + flags);
    BOOST_TEST_REQUIRE(outcome.status == 0, outcome.err);
  }

  void record(const std::string& arguments) const {
    const Outcome outcome = run(
        "ptsb synth --repeatable --max-instructions 2000000 -o trace -- ./program " + arguments);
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

}  // namespace ptsb::test

// Recordings on disk, and checks on what a command prints.
#pragma once

#include <boost/test/unit_test.hpp>

#include "sideband/synth.hpp"
#include "support/scratch.hpp"

namespace ptsb::test {

// A folder that commands run in.
class Workplace : public Scratch {
 public:
  [[nodiscard]] Outcome run(const std::string& command) const {
    return shell("cd '" + path().string() + "' || exit 99\n" + command);
  }

  // The output of a command that must find nothing missing.
  [[nodiscard]] std::string output(const std::string& command) const {
    const Outcome outcome = run(command);
    BOOST_TEST(outcome.status == 0, command << ": " << outcome.status << ": " << outcome.err);
    return outcome.out;
  }
};

inline boost::test_tools::predicate_result contains(const std::string& text,
                                                    std::string_view part) {
  boost::test_tools::predicate_result result(text.find(part) != std::string::npos);
  result.message() << '"' << part << "\" is not in:\n" << text;
  return result;
}

// The values at some JSON pointers, such as {"/threads/0/tid", "/complete"}, between spaces.
std::string json_values(const std::string& text, const std::vector<const char*>& pointers);

// main: call work; syscall. work: nop; jnz work; ret.
inline synth::Mapping small_program(const std::string& name = "/bin/small") {
  return {.address = 0x1000,
          .name = name,
          .code = synth::hex("e802000000 0f05 90 75fd c3"),
          .symbols = {{"main", 0, 7}, {"work", 7, 4}}};
}

// Thread 100 runs on CPU 0 at 2 s, and thread 200 on CPU 1 at 3 s.
struct TwoProcesses : Workplace {
  TwoProcesses() {
    synth::Story story;
    synth::Thread one = story.launches(100, "one").maps(small_program());
    synth::Thread two = one.forks(200).on(1).execs("two").maps(small_program("/bin/other"));
    one.at(2'000'000'000).runs("TN").exits();
    two.at(3'000'000'000).runs("N").exits();
    story.finish().save(path());
  }

  static constexpr const char* first_flow = "1000\n1007\n1008\n1007\n1008\n100a\n1005\n";
  static constexpr const char* second_flow = "1000\n1007\n1008\n100a\n1005\n";
};

}  // namespace ptsb::test

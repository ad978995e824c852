// What all commands share: inputs, outputs, messages and exit statuses.
#include <sstream>

#include "support.hpp"

namespace ptsb::test {
namespace {

const std::vector<std::string> decoding_commands{
    "decode", "stat", "last", "calls", "export --format perfetto", "export --format folded"};

// Those that print their results, or write them to the file of -o.
const std::vector<std::string> printing_commands = [] {
  std::vector<std::string> commands = decoding_commands;
  commands.insert(commands.end(), {"maps", "info", "dump"});
  return commands;
}();

const std::vector<std::string> writing_commands = [] {
  std::vector<std::string> commands = printing_commands;
  commands.insert(commands.end(), {"convert", "pack", "export --format ptxed"});
  return commands;
}();

struct LongRecording : Workplace {
  LongRecording() {
    synth::Story story({.watermark = 1024});
    story.launches(100, "long").maps(small_program()).runs(std::string(60'000, 'T') + 'N').exits();
    recorded = story.finish();
    recorded.save(path());
  }
  synth::Output recorded;
};

}  // namespace

BOOST_AUTO_TEST_SUITE(conventions)

BOOST_FIXTURE_TEST_CASE(a_recording_is_a_file_a_folder_or_standard_input, TwoProcesses) {
  for (const std::string input : {".", "--symfs sysroot", "-i perf.data --sysroot sysroot/",
                                  "- --sysroot sysroot <perf.data"}) {
    BOOST_TEST(output("ptsb decode -F ip --tid 100 " + input) == first_flow);
  }
}

BOOST_FIXTURE_TEST_CASE(what_is_no_recording_fails_with_its_name, Workplace) {
  write("empty", "");
  write("text", "This is no recording, although it is long enough to have a header.\n");
  for (const std::string& command : writing_commands) {
    for (const std::string file : {"missing", "empty", "text"}) {
      const Outcome outcome = run(("ptsb " + command).append(" -o result ").append(file));
      BOOST_TEST(outcome.status == 1);
      BOOST_TEST(contains(outcome.err, "ptsb: " + file + ": "));
      BOOST_TEST(!std::filesystem::exists(path() / "result"));
    }
  }
}

BOOST_FIXTURE_TEST_CASE(a_recording_without_intel_pt_fails, Workplace) {
  // The pipe form, with one event of the smallest size.
  std::string bytes = std::string("PERFILE2\x10\0\0\0\0\0\0\0\x40\0\0\0\0\0\x48\0\0\0\0\0\x40", 29);
  bytes.resize(16 + 0x48);
  write("perf.data", bytes);
  const Outcome outcome = run("ptsb decode");
  BOOST_TEST(outcome.status == 1);
  BOOST_TEST(contains(outcome.err, "perf.data"));
  BOOST_TEST(contains(outcome.err, "Intel PT"));
}

BOOST_FIXTURE_TEST_CASE(a_cut_recording_is_decoded_as_far_as_it_goes, LongRecording) {
  const std::string whole = run("ptsb decode . -F ip").out;
  std::filesystem::resize_file(path() / "perf.data", recorded.perf_data.size() * 2 / 3);
  const Outcome outcome = run("ptsb decode . -F ip");
  BOOST_TEST(outcome.status == 3);
  BOOST_TEST(contains(outcome.err, "perf.data: offset 0x"));
  const std::string start = outcome.out.substr(0, outcome.out.find('#'));
  BOOST_TEST(start.size() > whole.size() / 2);
  BOOST_TEST(whole.starts_with(start));
}

BOOST_FIXTURE_TEST_CASE(missing_code_is_named_and_gives_status_3, TwoProcesses) {
  std::filesystem::remove(path() / "sysroot/bin/other");
  std::filesystem::remove_all(path() / "sysroot/.debug");
  for (const std::string& command : decoding_commands) {
    const Outcome outcome = run("ptsb " + command + " .");
    BOOST_TEST(outcome.status == 3, command);
    BOOST_TEST(
        contains(command == "stat" ? outcome.out : outcome.err, "in thread 200: /bin/other"));
  }
  BOOST_TEST(contains(run("ptsb decode . -F ip").out, "\n# gap file_missing (tid 200"));
  BOOST_TEST(output("ptsb decode . -F ip --tid 100") == first_flow);
}

BOOST_FIXTURE_TEST_CASE(wrong_usage_gives_status_2, TwoProcesses) {
  for (const std::string arguments : {"",
                                      "frobnicate",
                                      "decode --frobnicate",
                                      "decode -F tid,nothing",
                                      "decode a -i b",
                                      "decode --branches --blocks",
                                      "stat --time soon",
                                      "stat --time 3,2",
                                      "stat --cpu 3-1",
                                      "stat --tid x",
                                      "stat --walker x",
                                      "stat -j 100000",
                                      "last -n -1",
                                      "calls --depth 0",
                                      "export",
                                      "export --format x",
                                      "maps . xyz",
                                      "stat . --sysroot ''",
                                      "stat . --buildid-dir ''",
                                      "stat . --kcore ''",
                                      "stat . -k ''",
                                      "stat . --core ''",
                                      "stat ''",
                                      "stat -i ''"}) {
    const Outcome outcome = run("ptsb " + arguments);
    BOOST_TEST(outcome.status == 2, arguments);
    BOOST_TEST((outcome.out.empty() && !outcome.err.empty()), arguments);
  }
}

BOOST_FIXTURE_TEST_CASE(a_full_disk_fails, TwoProcesses) {
  for (const std::string& command : printing_commands) {
    for (const std::string sink : {" . >/dev/full", " . -o /dev/full"}) {
      const Outcome outcome = run(("ptsb " + command).append(sink));
      BOOST_TEST(outcome.status == 1, command + sink);
      BOOST_TEST(contains(outcome.err, "No space left"));
    }
  }
}

BOOST_FIXTURE_TEST_CASE(an_output_that_cannot_be_written_leaves_nothing, TwoProcesses) {
  const std::string before = output("ls -A");
  for (const std::string& command : writing_commands) {
    // The limit would also stop a message on its way to a file.
    const std::string said =
        output("(ulimit -f 0; ptsb " + command + " . -o result 2>&1; echo $?) | cat");
    BOOST_TEST(said.ends_with("cannot write: File too large\n1\n"), command << ": " << said);
    BOOST_TEST(run("ptsb " + command + " . -o ''").status == 2, command);
    BOOST_TEST(output("ls -A") == before);
  }
}

BOOST_FIXTURE_TEST_CASE(results_never_replace_the_recording, TwoProcesses) {
  for (const std::string& command : printing_commands)
    BOOST_TEST(run("ptsb " + command + " . -o perf.data").status == 2, command);
  BOOST_TEST(output("ptsb decode . -F ip --tid 100") == first_flow);
}

BOOST_FIXTURE_TEST_CASE(an_odd_file_name_stays_on_one_line_of_a_message, TwoProcesses) {
  const std::string whole = read_file(path() / "perf.data");
  write("a b\n\x1b\xff", std::string_view(whole).substr(0, whole.size() - 1));
  for (const std::string& command : writing_commands) {
    const Outcome outcome = run("rm -rf result; ptsb " + command + " a\\ b* -o result");
    BOOST_TEST(outcome.status == 3, command);
    BOOST_TEST(contains(outcome.err, R"(ptsb: a b\x0a\x1b\xff: offset)"));
  }
}

BOOST_FIXTURE_TEST_CASE(a_piped_recording_may_have_messages_around_it, TwoProcesses) {
  BOOST_TEST(output("{ seq 5000; ptsb convert --form pipe -o -; seq 20000; } | "
                    "ptsb decode - --sysroot sysroot -F ip --tid 100") == first_flow);
}

BOOST_FIXTURE_TEST_CASE(a_file_appears_whole_or_not_at_all, LongRecording) {
  write("result", "old");
  BOOST_TEST(run("ulimit -f 64; ptsb decode . -o result").status == 1);
  BOOST_TEST(read_file(path() / "result") == "old");
  BOOST_TEST(run("ptsb decode . -F tid,ip -o result && cmp result expected.txt").status == 0);
}

BOOST_FIXTURE_TEST_CASE(a_closed_pipe_ends_quietly, LongRecording) {
  for (const std::string start : {"", "trap '' PIPE; "}) {
    const Outcome outcome = run(start + "ptsb decode . -F ip | head -n 1");
    BOOST_TEST(outcome.out == "1000\n");
    BOOST_TEST(outcome.err == "");
  }
}

BOOST_FIXTURE_TEST_CASE(help_manual_and_completion_know_each_command, Workplace) {
  const std::string manual = output("ptsb --manual");
  const std::string reference = read_file(PTSB_SOURCE_DIR "/docs/commands.md");
  const auto complete = [&](const std::string& words, int index) {
    return output("bash -c 'eval \"$(ptsb --completion)\"; COMP_WORDS=(ptsb " + words +
                  "); COMP_CWORD=" + std::to_string(index) + "; _ptsb; echo \"${COMPREPLY[@]}\"'");
  };
  std::istringstream names(complete("\"\"", 1));
  int count = 0;
  for (std::string name; names >> name; ++count) {
    BOOST_TEST(contains(output("ptsb " + name + " --help"), "Example:\n  ptsb " + name));
    BOOST_TEST(contains(manual, ".SS \\&ptsb " + name));
    BOOST_TEST(contains(reference, "`ptsb " + name));
  }
  const std::string table = output("grep -c '^| \\[`ptsb ' '" PTSB_SOURCE_DIR "/docs/commands.md'");
  BOOST_TEST(count == std::stoi(table));
  BOOST_TEST(complete("decode --br", 2) == "--branches\n");
  BOOST_TEST(complete("export --format fo", 3) == "folded\n");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test

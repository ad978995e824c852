// No input is destroyed, and no copy hides its damage.
#include <filesystem>
#include <string>
#include <string_view>

#include "pevent/writer.hpp"
#include "support.hpp"

namespace ptsb::test {
namespace {

struct Replacing : Workplace {
  Replacing() {
    synth::Story story({.watermark = 1024});
    story.launches(100, "long").maps(small_program()).runs(std::string(30'000, 'T') + 'N').exits();
    recorded = story.finish();
    recorded.save(path());
    const std::string_view whole = pevent::as_text(recorded.perf_data);
    write("cut.data", whole.substr(0, whole.size() * 2 / 3));
  }

  void expect_kept(const std::string& file, const std::string& command, int status = 2) const {
    const std::string before = read_file(path() / file);
    const Outcome outcome = run(command);
    BOOST_TEST(outcome.status == status, command << ": " << outcome.err);
    BOOST_TEST(contains(outcome.err, "is not replaced"));
    BOOST_TEST((read_file(path() / file) == before), command);
  }

  synth::Output recorded;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(replacement, Replacing)

BOOST_AUTO_TEST_CASE(a_report_replaces_no_recording_program_or_read_only_file) {
  BOOST_TEST_REQUIRE(run("cp perf.data run2.data && ln run2.data hard && ln -s run2.data soft &&"
                         "{ seq 9000; ptsb convert --form pipe -o -; } >piped && gzip <piped >z &&"
                         "echo '#!/bin/sh' >script && echo old >kept && chmod 444 kept &&"
                         "mkdir d && cp perf.data d/data && touch d/data.0")
                         .status == 0);
  for (const std::string file :
       {"run2.data", "hard", "soft", "piped", "z", "script", "kept", "d/data.0"}) {
    expect_kept(file, "ptsb stat . -o " + file);
  }
  for (const std::string command : {"decode", "stat", "last", "calls", "maps", "info", "dump",
                                    "export --format folded", "convert"}) {
    expect_kept("sysroot/bin/small", "ptsb " + command + " . -o sysroot/bin/small");
    expect_kept("kept", "ptsb " + command + " . -o kept");
  }
}

BOOST_AUTO_TEST_CASE(a_report_replaces_no_text_that_the_run_reads) {
  synth::Story story;
  story.launches(100, "vm")
      .maps(0x1000, "/vm", synth::hex("ffd0"))
      .maps(0x5000, "//anon", synth::hex("0f05"))
      .runs("", {0x5000});
  story.finish().save(*this / "vm");
  write("vm/sysroot/tmp/perf-100.map", "5000 2 hot\n");
  expect_kept("vm/sysroot/vm", "ptsb stat vm -o vm/sysroot/vm");
  std::filesystem::create_hard_link(*this / "vm/sysroot/tmp/perf-100.map", *this / "map");
  expect_kept("map", "ptsb last vm -o map");
}

BOOST_AUTO_TEST_CASE(earlier_outputs_and_streams_are_written_to) {
  for (const std::string command : {"stat", "decode --json", "dump", "convert", "convert -z"}) {
    for (const char* target : {"result", "result", "/dev/null"}) {
      BOOST_TEST(output("ptsb " + command + " . -o " + target) == "");
    }
  }
  BOOST_TEST(contains(output("mkfifo fifo; cat fifo & ptsb stat . -o fifo; wait"), "long"));
  BOOST_TEST(
      output("ptsb convert -z -o perf.data && ptsb decode . -F tid,ip | cmp - expected.txt") == "");
}

BOOST_AUTO_TEST_CASE(a_damaged_input_is_never_replaced) {
  BOOST_TEST_REQUIRE(run("ln -s cut.data soft && ln cut.data hard").status == 0);
  for (const std::string command :
       {"ptsb convert cut.data -o cut.data", "ptsb convert cut.data -o soft",
        "ptsb convert hard -o cut.data", "ptsb convert - -o cut.data <cut.data",
        "cat cut.data | ptsb convert - -o cut.data"}) {
    expect_kept("cut.data", command);
  }
}

BOOST_AUTO_TEST_CASE(a_recording_in_a_folder_is_not_converted_into_itself) {
  BOOST_TEST_REQUIRE(run("mkdir d && cp perf.data d/data && touch d/data.0").status == 0);
  expect_kept("d/data", "ptsb convert d -o d/data");
  expect_kept("d/data.0", "ptsb convert d -o d/data.0");
}

BOOST_AUTO_TEST_CASE(damage_stays_known_in_every_copy) {
  const std::string decode = " --sysroot sysroot -F ip";
  for (const std::string options : {"", "--form pipe", "-z", "--tsc"}) {
    BOOST_TEST(run("ptsb convert cut.data -o copy " + options).status == 3);
    BOOST_TEST(run("ptsb convert copy --form file -o again").status == 3);
    BOOST_TEST(run("rm -rf p; ptsb pack again --sysroot sysroot -o p").status == 3);
    for (const std::string copy : {"copy", "again", "p"}) {
      const Outcome outcome = run(("ptsb decode " + copy).append(decode));
      BOOST_TEST(outcome.status == 3, options << ' ' << copy);
      BOOST_TEST(contains(outcome.err, ": is a copy of a damaged recording: cut.data: offset 0x"));
      BOOST_TEST(contains(outcome.err, "cut short"));
    }
    BOOST_TEST(run("ptsb info again 2>&1 | grep -o 'is a copy'").out == "is a copy\n");
  }
}

BOOST_AUTO_TEST_CASE(a_pipe_that_is_cut_between_two_records_stays_cut_as_a_file) {
  BOOST_TEST_REQUIRE(run("ptsb convert --form pipe -o pipe && head -c -8 pipe >short").status == 0);
  expect_kept("short", "ptsb convert short --form file -o short");
  BOOST_TEST(run("ptsb convert short --form file -o copy").status == 3);
  BOOST_TEST(contains(run("ptsb stat copy --sysroot sysroot").err, "did not finish the round"));
}

BOOST_AUTO_TEST_CASE(synth_replaces_only_its_own_folder) {
  const std::string synth = "ptsb synth --max-instructions 9 true -o ";
  BOOST_TEST(output(synth + "run && " + synth + "run") == "");
  write("real/perf.data", "a recording");
  write("target/sysroot/usr/bin/true", "another machine's");
  expect_kept("real/perf.data", synth + "real", 1);
  expect_kept("target/sysroot/usr/bin/true", synth + "target", 1);
  BOOST_CHECK_THROW(recorded.save(*this / "real"), pevent::Exception);

  write("elsewhere/small", "the real one");
  BOOST_TEST_REQUIRE(run("rm -r sysroot/bin && ln -s ../elsewhere sysroot/bin").status == 0);
  BOOST_CHECK_THROW(recorded.save(path()), pevent::Exception);
  BOOST_TEST(read_file(path() / "elsewhere/small") == "the real one");
}

BOOST_AUTO_TEST_CASE(a_writer_replaces_no_program_and_no_read_only_file) {
  std::filesystem::permissions(path() / "cut.data", std::filesystem::perms::owner_read);
  BOOST_TEST(!pevent::Writer::create(*this / "cut.data"));
  BOOST_TEST(!pevent::Writer::create(*this / "sysroot/bin/small"));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test

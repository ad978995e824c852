// Nothing private is spread: not by an output's mode, and not by a folder that is made to be sent.
#include <unistd.h>

#include <filesystem>
#include <string>
#include <tuple>

#include "pevent/writer.hpp"
#include "support.hpp"

namespace ptsb::test {
namespace {

constexpr const char* list_public = "find result ! -type l -perm /077";

// Only root can give a file to another user.
boost::test_tools::assertion_result is_root(boost::unit_test::test_unit_id /*unit*/) {
  return ::geteuid() == 0;
}

// A recording with no sysroot, whose files are at their own paths on this machine.
struct OnThisMachine : Workplace {
  OnThisMachine() = default;
  OnThisMachine(const OnThisMachine&) = delete;
  OnThisMachine& operator=(const OnThisMachine&) = delete;
  ~OnThisMachine() {
    std::error_code ignored;
    std::filesystem::remove(perf_map, ignored);
  }

  // Two more programs are mapped, and never run.
  void record(const synth::Mapping& program) {
    synth::Story story;
    synth::Mapping idle = small_program(*this / "idle");
    idle.address = 0x9000;
    synth::Mapping moved = small_program(*this / "moved");
    moved.address = 0xa000;
    moved.build_id = synth::hex("aabb");
    story.launches(pid, "app").maps(program).maps(idle).maps(moved).runs("N").exits();
    story.finish().save(path());
    // A file that is found only in the cache makes ptxed's export copy them all.
    BOOST_TEST_REQUIRE(
        run("mv sysroot$PWD/* . && rm -r sysroot && mkdir -p cache/.build-id/aa/bb &&"
            "mv moved cache/.build-id/aa/bb/elf")
            .status == 0);
  }

  [[nodiscard]] Outcome send(const std::string& command) const {
    return run("rm -rf result; ptsb " + command + " perf.data --buildid-dir cache -o result");
  }
  [[nodiscard]] std::string sent() const {
    return output("find result/sysroot -type f -printf '%f\\n' | sort");
  }

  // No process has this id, so no real perf map has this name.
  unsigned pid = (1U << 23U) + static_cast<unsigned>(::getpid());
  std::string perf_map = "/tmp/perf-" + std::to_string(pid) + ".map";
};

}  // namespace

BOOST_AUTO_TEST_SUITE(privacy)

BOOST_FIXTURE_TEST_CASE(every_output_is_its_owners_alone, TwoProcesses) {
  for (const std::string command :
       {"decode .", "stat .", "last .", "calls .", "maps .", "info .", "dump .", "convert .",
        "export . --format folded", "export . --format perfetto", "export . --format ptxed",
        "pack .", "convert - <perf.data", "synth --max-instructions 9 true"}) {
    const std::string make = "rm -rf result; umask 0; ptsb " + command + " -o result && ";
    BOOST_TEST(output(make + list_public) == "", command);
  }
}

BOOST_FIXTURE_TEST_CASE(an_output_does_not_take_the_mode_of_what_it_replaces, TwoProcesses) {
  for (const std::string command : {"stat", "convert"}) {
    const std::string make = "echo old >result; chmod 666 result; ptsb " + command;
    BOOST_TEST(output(make + " . -o result && " + list_public) == "", command);
  }
}

BOOST_FIXTURE_TEST_CASE(what_the_libraries_write_is_private_too, Workplace) {
  synth::Story story;
  story.launches(7, "app").maps(small_program()).runs("N");
  const synth::Output recorded = story.finish();
  recorded.save(*this / "result");
  std::ignore = recorded.save_sideband(*this / "result/raw", 0);
  pevent::Writer::create(*this / "result/written").value().finish().value();
  BOOST_TEST(output(list_public) == "");
}

BOOST_FIXTURE_TEST_CASE(only_programs_that_ran_are_copied_and_each_is_listed, OnThisMachine) {
  record(small_program(*this / "app"));
  for (const std::string command : {"pack", "export --format ptxed"}) {
    const Outcome outcome = send(command);
    BOOST_TEST(outcome.status == 0, outcome.err);
    BOOST_TEST(contains(outcome.err, "ptsb: copied " + *this / "app\n"));
    BOOST_TEST(sent() == "app\n", command);
  }
}

BOOST_FIXTURE_TEST_CASE(a_file_that_is_no_program_is_not_copied, OnThisMachine) {
  synth::Mapping secret = small_program(*this / "secret");
  secret.symbols.clear();  // so it is saved as it is, not as an ELF file
  record(secret);
  for (const std::string command : {"pack", "export --format ptxed"}) {
    const Outcome outcome = send(command);
    BOOST_TEST(outcome.status == 3, command);
    BOOST_TEST(contains(outcome.err, "secret is not copied: it is no ELF program"));
    BOOST_TEST(sent() == "", command);
  }
  for (const std::string make_sysroot :
       {"ln -s / sysroot", "mkdir -p top$PWD && mv secret top$PWD && ln -sfn top sysroot"}) {
    BOOST_TEST(run(make_sysroot + "; rm -r result; ptsb pack . -o result").status == 3);
    BOOST_TEST(sent() == "", make_sysroot);
  }
}

BOOST_FIXTURE_TEST_CASE(only_the_lines_of_a_perf_map_are_copied, OnThisMachine) {
  record(small_program(*this / "app"));
  std::filesystem::create_symlink(write("secret", "password\n"), perf_map);
  const Outcome outcome = send("pack");
  BOOST_TEST(outcome.status == 3);
  BOOST_TEST(contains(outcome.err, "secret is not copied: it is no perf map"));
  BOOST_TEST(sent() == "app\n");

  write("secret", "5000 2 hot\npassword\n");
  BOOST_TEST(send("pack").status == 0);
  BOOST_TEST(output("cat result/sysroot" + perf_map) == "5000 2 hot\n");
}

BOOST_FIXTURE_TEST_CASE(another_users_perf_map_is_neither_read_nor_copied, OnThisMachine,
                        *boost::unit_test::precondition(is_root)) {
  synth::Story story;
  story.launches(pid, "vm")
      .maps({.address = 0x1000,
             .name = *this / "vm",
             .code = synth::hex("ffd0"),
             .symbols = {{"main", 0, 2}}})
      .maps(0x5000, "//anon", synth::hex("0f05"))
      .runs("", {0x5000});
  story.finish().save(path());
  write("names", "5000 2 planted\n");
  BOOST_TEST_REQUIRE(run("mv sysroot$PWD/vm . && rm -r sysroot && mkdir cache").status == 0);
  for (const std::string plant : {"cp names ", "ln -sf $PWD/names "}) {
    BOOST_TEST(contains(run(plant + perf_map + "; ptsb last").out, "planted"));
    const Outcome outcome = run("chown -h 4242 " + perf_map + "; ptsb last");
    BOOST_TEST(!contains(outcome.out, "planted"));
    BOOST_TEST(contains(outcome.err, perf_map + " is in a shared folder"));
    BOOST_TEST(contains(run("ptsb last --force").out, "planted"));
    BOOST_TEST(send("pack").status == 3);
    BOOST_TEST(sent() == "vm\n");
  }
}

BOOST_FIXTURE_TEST_CASE(another_users_jitdump_is_not_read, Workplace,
                        *boost::unit_test::precondition(is_root)) {
  synth::Story story;
  story.launches(7, "vm")
      .maps({.address = 0x9000, .name = *this / "jit-7.dump", .size = 0x1000})
      .maps(0x5000, "//anon", synth::hex("0f05"))
      .starts_at(0x5000)
      .runs();
  story.finish().save(path());
  write("jit-7.dump", "cut");
  const std::string read = "the file ends inside its header";
  BOOST_TEST(contains(run("chown 4242 jit-7.dump; ptsb decode").err, read));
  const Outcome outcome = run("chmod 1777 .; ptsb decode");
  BOOST_TEST(!contains(outcome.err, read));
  BOOST_TEST(contains(outcome.out + outcome.err, "jit-7.dump is in a shared folder"));
}

BOOST_FIXTURE_TEST_CASE(another_users_unverified_program_is_not_copied, OnThisMachine,
                        *boost::unit_test::precondition(is_root)) {
  record(small_program(*this / "app"));
  BOOST_TEST_REQUIRE(run("chmod 1777 . && chown 4242 app").status == 0);
  BOOST_TEST(contains(send("pack").err, "app is in a shared folder"));
  BOOST_TEST(sent() == "");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test

#include <boost/test/unit_test.hpp>

#include "replay.hpp"

namespace ptsb::test {
namespace {

// A program with no build id that calls a library and the vdso, and maps a file that never runs.
struct SmallProgram : Replay {
  void record_with(const synth::Options& options = {}) {
    synth::Story story(options);
    synth::Thread app = story.launches(7, "app");
    app.maps(0x1000, "/my bin/app\xff", synth::hex("ffd0 ffd0 0f05"));
    app.maps({0x2000, "/lib/x.so", synth::hex("90 c3"), 0, 0, code_of(build_a)});
    app.maps({0x7fff00000000, "[vdso]", synth::hex("90 c3"), 0, 0, code_of(build_b)});
    app.maps(0x3000, "/lib/unused.so", synth::hex("c3")).runs("", {0x2000, 0x7fff00000000});
    record(story);
  }
  std::string files_in(const std::string& folder) const {
    return shell("cd " + scratch / folder + " && find . -type f | LC_ALL=C sort").out;
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(check_and_pack, SmallProgram)

BOOST_AUTO_TEST_CASE(check_says_which_files_are_verified) {
  record_with();
  const Outcome checked = run("check");
  BOOST_TEST(checked.status == 0);
  BOOST_TEST(mentions(checked.out, "  verified    /lib/x.so"), checked.out);
  BOOST_TEST(mentions(checked.out, "  unverified  /my bin/app\\xff"));
  BOOST_TEST(mentions(checked.out, "--buildid-mmap"));
  BOOST_TEST(mentions(checked.out, "can be decoded here in full: 7 instructions."));
}

BOOST_AUTO_TEST_CASE(check_names_the_file_to_fetch_with_its_build_id) {
  record_with();
  std::filesystem::remove(scratch / "sysroot/lib/x.so");
  std::filesystem::remove(scratch / "sysroot/lib/unused.so");
  const std::string id(40, 'a');
  const Outcome text = run("check");
  BOOST_TEST(text.status == 3);
  BOOST_TEST(mentions(text.out, "/lib/x.so: 1 gap: needs build id " + id), text.out);
  BOOST_TEST(!mentions(text.out, "unused"));
  const Outcome json = run("check --json");
  BOOST_TEST(json.status == 3);
  BOOST_TEST(json.out.starts_with(R"({"complete":false,)"));
  BOOST_TEST(mentions(json.out, R"({"cause":"file_missing","file":"/lib/x.so","build_id":")" + id));
}

BOOST_AUTO_TEST_CASE(check_names_the_option_to_change) {
  record_with();
  BOOST_TEST(!mentions(run("check").out, "mtc"));
  record_with({.timing = synth::Timing::tsc});
  BOOST_TEST(mentions(run("check").out, "mtc=1"));
  record_with({.timing = synth::Timing::none});
  BOOST_TEST(mentions(run("check").out, "tsc=0"));
  record_with({.switches = pevent::SwitchSource::none});
  BOOST_TEST(mentions(run("check").out, "--switch-events"));
}

BOOST_AUTO_TEST_CASE(check_reports_a_cut_recording) {
  record_with();
  std::filesystem::resize_file(scratch / "perf.data", output.perf_data.size() - 9);
  const Outcome checked = run("check");
  BOOST_TEST(checked.status == 3);
  BOOST_TEST(mentions(checked.out, "damaged_file"));
}

BOOST_AUTO_TEST_CASE(a_pack_holds_exactly_what_ran) {
  record_with();
  BOOST_TEST(run("pack -o " + scratch / "new/pack/").status == 0);
  BOOST_TEST(files_in("new") ==
             "./pack/perf.data\n./pack/sysroot/.debug/.build-id/bb/" + std::string(38, 'b') +
                 "/vdso\n./pack/sysroot/lib/x.so\n./pack/sysroot/my bin/app\xff\n"
                 "./pack/sysroot/vdso/vdso-x64.so\n");
  BOOST_TEST(read_file(scratch / "new/pack/perf.data") == text_of(output.perf_data));
}

BOOST_AUTO_TEST_CASE(a_pack_takes_debug_files_when_asked) {
  record_with();
  const std::string id_path = "/.build-id/aa/" + std::string(38, 'a');
  const std::string dwz_id(20, '\xcc'), dwz_link = std::string("/dwz") + '\0' + dwz_id;
  put("/usr/lib/debug" + id_path + ".debug",
      ElfBuilder::library(build_a).data(".gnu_debugaltlink", dwz_link).debug_only().bytes());
  put("/dwz", ElfBuilder::library(dwz_id).debug_only().bytes());
  run("pack -o " + scratch / "plain");
  BOOST_TEST(!mentions(files_in("plain"), id_path));
  run("pack --debug-files -o " + scratch / "full");
  BOOST_TEST(mentions(files_in("full"), id_path + "/debug\n"));
  BOOST_TEST(mentions(files_in("full"), "/cc/" + std::string(38, 'c') + "/debug\n"));
}

BOOST_AUTO_TEST_CASE(a_pack_can_be_made_from_a_pipe) {
  record_with({.pipe = true});
  const std::string in_scratch = "cd " + scratch.path().string() + " && ";
  BOOST_TEST(shell(in_scratch + "cat perf.data | ptsb pack - --sysroot sysroot -o p").status == 0);
  BOOST_TEST(shell(in_scratch + "ptsb check p").status == 0);
}

BOOST_AUTO_TEST_CASE(a_pack_with_code_missing_is_made_and_says_so) {
  record_with();
  std::filesystem::remove(scratch / "sysroot/lib/x.so");
  const Outcome packed = run("pack -o " + scratch / "pack");
  BOOST_TEST(packed.status == 3);
  BOOST_TEST(mentions(packed.err, "/lib/x.so"));
  BOOST_TEST(mentions(files_in("pack"), "my bin"));
}

BOOST_AUTO_TEST_CASE(a_pack_replaces_nothing_and_leaves_nothing_half_made) {
  record_with();
  scratch.write("out/mine", "kept");
  BOOST_TEST(run("pack -o " + scratch / "out").status == 1);
  const Outcome no_room = shell("trap '' XFSZ; ulimit -f 2; ptsb pack " + scratch.path().string() +
                                " -o " + scratch / "out/pack");
  BOOST_TEST(no_room.status == 1);
  BOOST_TEST(mentions(no_room.err, "out/pack/"), no_room.err);
  BOOST_TEST(shell("ls -A " + scratch / "out").out == "mine\n");
}

BOOST_AUTO_TEST_CASE(no_name_leads_out_of_a_pack) {
  synth::Story story;
  story.launches(7, "app").maps(0x1000, "/../../app", synth::hex("90 0f05")).runs();
  record(story);
  put("/app", text_of(synth::hex("90 0f05")));
  BOOST_TEST(run("pack -o " + scratch / "out/pack").status == 0);
  BOOST_TEST(files_in("out") == "./pack/perf.data\n./pack/sysroot/app\n");
}

BOOST_AUTO_TEST_CASE(a_pack_keeps_only_the_pages_of_a_core_that_ran) {
  const synth::Code code = synth::hex("90 0f05");
  synth::Story story;
  story.launches(7, "app").maps(0x52000, "//anon", code).runs();
  record(story);
  const std::string memory = std::string(0x10000, 's').replace(0x2000, 3, text_of(code));
  search.core = scratch.write("core", ElfBuilder::core_of(7).code(0x50000, memory).bytes());
  BOOST_TEST(run("pack -o " + scratch / "pack").status == 0);
  BOOST_TEST(std::filesystem::file_size(scratch / "pack/sysroot/proc/core") < 0x1400U);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

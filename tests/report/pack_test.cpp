// What goes into a pack, where names get in each other's way.
#include <boost/test/unit_test.hpp>

#include "sideband/synth.hpp"
#include "support/scratch.hpp"

namespace ptsb::test {
namespace {

struct Packing : Scratch {
  // In the folder "run": packs `input`, decodes the pack and lists its files.
  [[nodiscard]] std::string packed(const std::string& input = ".") const {
    const Outcome outcome = shell("cd " + *this / "run && ptsb pack " + input +
                                  " -o ../pack && cd ../pack && ptsb check . >&2 && "
                                  "find . -type f | LC_ALL=C sort");
    BOOST_TEST(outcome.status == 0, outcome.err);
    return outcome.out;
  }

  // Saves a recording of one program in "run", and then runs `change` in that folder.
  void record_then(const std::string& change) const {
    synth::Story story;
    story.launches(7, "app")
        .maps({.address = 0x1000,
               .name = "/app",
               .code = synth::hex("0f05"),
               .symbols = {{"main", 0, 2}}})
        .runs();
    story.finish().save(*this / "run");
    BOOST_TEST_REQUIRE(shell("cd " + *this / "run && " + change).status == 0);
  }

  void expect(const std::string& arguments, int status, const std::string& message) const {
    const Outcome outcome = shell("cd " + *this / "run && ptsb " + arguments);
    BOOST_TEST(outcome.status == status, arguments << ": " << outcome.err);
    BOOST_TEST(outcome.err.find(message) != std::string::npos, arguments << ": " << outcome.err);
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(pack, Packing)

BOOST_AUTO_TEST_CASE(a_file_that_became_a_folder_leaves_its_successor_to_the_cache) {
  synth::Story story;
  synth::Thread app = story.launches(7, "app");
  app.maps({0x1000, "/app", synth::hex("ffe0"), 0, 0, synth::hex("aaaa")});
  app.maps({0x2000, "/app/new", synth::hex("0f05"), 0, 0, synth::hex("bbbb")}).runs("", {0x2000});
  synth::Output output = story.finish();
  output.files["sysroot/.debug/.build-id/aa/aa/elf"] = output.files.extract("sysroot/app").mapped();
  output.save(*this / "run");
  BOOST_TEST(packed() == "./perf.data\n./sysroot/.debug/.build-id/bb/bb/elf\n./sysroot/app\n");
}

BOOST_AUTO_TEST_CASE(strays_in_the_folder_of_a_recording_stay_behind) {
  record_then(
      "mv perf.data data && mkdir perf.data perf.data/data.old && "
      "mv data perf.data && echo private >perf.data/data.txt");
  BOOST_TEST(packed() == "./perf.data/data\n./sysroot/app\n");
}

BOOST_AUTO_TEST_CASE(a_folder_may_be_named_by_its_data_file) {
  record_then("mv perf.data data && mkdir kcore_dir");
  BOOST_TEST(packed("data --sysroot sysroot") == "./perf.data/data\n./sysroot/app\n");
}

BOOST_AUTO_TEST_CASE(the_recording_and_its_sysroot_may_be_links) {
  record_then("mv perf.data sysroot .. && ln -s ../perf.data && ln -s ../sysroot");
  BOOST_TEST(packed() == "./perf.data\n./sysroot/app\n");
}

BOOST_AUTO_TEST_CASE(a_data_file_outside_the_folder_is_neither_read_nor_packed) {
  record_then(
      "mkdir d && mv perf.data d/data && echo private >private && ln -s ../private d/data.0");
  expect("pack d --sysroot sysroot -o ../pack", 3, "data.0: is behind a link");
  BOOST_TEST(shell("grep -r private " + *this / "pack").status == 1);
  expect("decode ../pack", 3, "damaged recording: data.0: could not be read when packed");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test

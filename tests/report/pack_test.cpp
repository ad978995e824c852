// What goes into a pack, where names get in each other's way.
#include <boost/test/unit_test.hpp>

#include "sideband/synth.hpp"
#include "support/scratch.hpp"

namespace ptsb::test {
namespace {

struct Packing : Scratch {
  // In the folder "run": runs `first`, packs `input`, decodes the pack and lists its files.
  [[nodiscard]] std::string packed(const std::string& first = "true",
                                   const std::string& input = ".") const {
    const Outcome outcome = shell("cd " + *this / "run && " + first + " && ptsb pack " + input +
                                  " -o ../pack && cd ../pack && ptsb check . >&2 && "
                                  "find . -type f | LC_ALL=C sort");
    BOOST_TEST(outcome.status == 0, outcome.err);
    return outcome.out;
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
  synth::Story story;
  story.launches(7, "app").maps(0x1000, "/app", synth::hex("0f05")).runs();
  story.finish().save(*this / "run");
  BOOST_TEST(packed("mv perf.data data && mkdir perf.data perf.data/data.old && "
                    "mv data perf.data && echo private >perf.data/data.txt") ==
             "./perf.data/data\n./sysroot/app\n");
}

BOOST_AUTO_TEST_CASE(a_folder_may_be_named_by_its_data_file) {
  synth::Story story;
  story.launches(7, "app").maps(0x1000, "/app", synth::hex("0f05")).runs();
  story.finish().save(*this / "run");
  BOOST_TEST(packed("mv perf.data data && mkdir kcore_dir", "data --sysroot sysroot") ==
             "./perf.data/data\n./sysroot/app\n");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test

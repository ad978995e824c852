#include <boost/test/unit_test.hpp>

#include "replay.hpp"

namespace ptsb::test {

BOOST_FIXTURE_TEST_CASE(a_jitdump_names_the_functions_in_call_stacks, Replay) {
  const synth::Options options;
  const synth::Code code = synth::hex("90 c3");
  synth::Story story(options);
  synth::Thread vm = story.launches(7, "vm").maps({.address = 0x1000,
                                                   .name = "/vm",
                                                   .code = synth::hex("ffd0 0f05"),
                                                   .symbols = {{"main", 0, 4}}});
  vm.maps({.address = 0x9000, .name = "/tmp/jit-7.dump"}).maps({.address = 0x5000, .size = 0x1000});
  JitdumpBuilder dump({.pid = 7});
  dump.load(raw(options.clock.to_tsc(story.waits(5000).now())), 0x5000, "hot;loop", text_of(code));
  story.waits(5000);
  vm.writes_code(0x5000, code).runs("", {0x5000});
  record(story);
  put("/tmp/jit-7.dump", dump.bytes());
  BOOST_TEST(run("export --format folded").out == "vm;main 2\nvm;main;hot\\x3bloop 2\n");
}

}  // namespace ptsb::test

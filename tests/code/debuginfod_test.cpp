#include <elf.h>

#include <boost/test/unit_test.hpp>

#include "code/build_id.hpp"
#include "file_server.hpp"
#include "replay.hpp"

namespace ptsb::test {
namespace {

// A program calls a library, and neither is on this machine.
struct RemoteBuilds : Replay {
  RemoteBuilds() {
    synth::Story story;
    story.launches(7, "app")
        .maps(mapping(0x1000, "/bin/app", app))
        .maps(mapping(0x5000, "/lib/libwork.so", library))
        .runs("", {0x5000});
    record(story);
  }

  static synth::Mapping mapping(std::uint64_t address, const char* name, const std::string& file) {
    return {
        .address = address, .name = name, .code = code_of(file), .offset = 0x1000, .saved = false};
  }
  static ElfBuilder build(const std::string& id, const char* code) {
    return ElfBuilder(ET_DYN).code(0x1000, text_of(synth::hex(code))).build_id(id);
  }
  static std::string path(const std::string& id, const char* part) {
    return "/buildid/" + code::to_hex(id) + '/' + part;
  }
  [[nodiscard]] Outcome decode_with(const FileServer& server, const std::string& more = "") const {
    return shell("export no_proxy=127.0.0.1 DEBUGINFOD_RETRY_LIMIT=0 DEBUGINFOD_CACHE_PATH=" +
                 scratch / "downloads" + " DEBUGINFOD_URLS=" + server.url() + ' ' + more +
                 "; ptsb decode -F ip,sym " + scratch / "perf.data");
  }

  const std::string app = build(build_a, "ffd0 0f05").bytes();
  const std::string library = build(build_b, "90 c3").bytes();
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(debuginfod, RemoteBuilds)

BOOST_AUTO_TEST_CASE(code_and_names_come_by_build_id) {
  FileServer server(
      FileServer::Files{{path(build_a, "executable"), app},
                        {path(build_b, "executable"), library},
                        {path(build_b, "debuginfo"),
                         build(build_b, "90 c3").function("work", 0x1000).debug_only().bytes()}});
  const Outcome outcome = decode_with(server);
  BOOST_TEST(outcome.status == 0, outcome.err);
  BOOST_TEST(mentions(outcome.out, "5000 work\n5001 work\n1002 "), outcome.out);
  BOOST_TEST(mentions(outcome.err, "got /bin/app from debuginfod"), outcome.err);
}

BOOST_AUTO_TEST_CASE(a_file_that_is_here_is_not_asked_for_and_another_build_is_refused) {
  cache("/bin/app", build_a, app, "elf", ".debug");
  FileServer server(FileServer::Files{{path(build_b, "executable"), app}});
  const Outcome outcome = decode_with(server, "HOME=" + scratch.path().string());
  BOOST_TEST(mentions(outcome.out, "# gap wrong_build"), outcome.out);
  BOOST_TEST(std::ranges::count(server.stop(), path(build_a, "executable")) == 0);
}

BOOST_AUTO_TEST_CASE(a_server_that_does_not_answer_is_given_up_once_and_for_all) {
  FileServer server({}, true);
  const Outcome outcome = decode_with(server, "DEBUGINFOD_TIMEOUT=1");
  BOOST_TEST(outcome.status == 3);
  BOOST_TEST(mentions(outcome.err, "waiting for debuginfod to send /bin/app"), outcome.err);
  BOOST_TEST(mentions(outcome.err, "debuginfod failed, and is not asked again"), outcome.err);
  BOOST_TEST(server.stop().size() == 1U);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

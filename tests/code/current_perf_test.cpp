// Recordings with no build id for the vdso, and a cache in a place of the user's choosing.
#include <elf.h>
#include <sys/auxv.h>
#include <sys/utsname.h>

#include <boost/test/unit_test.hpp>
#include <cstdlib>

#include "code/search.hpp"
#include "replay.hpp"

namespace ptsb::test {
namespace {

struct RecordedHere : Machine {
  RecordedHere() {
    utsname names{};
    ::uname(&names);
    facts.hostname = names.nodename;
    facts.kernel_release = names.release;
  }

  bool gives_running_vdso() {
    restart();
    const code::CodeRange located = locate(vdso);
    const auto* own = reinterpret_cast<const char*>(::getauxval(AT_SYSINFO_EHDR));
    return located.file != nullptr && bytes_of(located) == std::string_view(own, 0x1000);
  }

  const model::Origin vdso = user_mapping("[vdso]", "", 0x7fff00000000, 0);
};

}  // namespace

BOOST_AUTO_TEST_SUITE(current_perf)

BOOST_FIXTURE_TEST_CASE(the_running_vdso_serves_only_a_recording_of_this_boot, RecordedHere) {
  BOOST_TEST(gives_running_vdso());
  search.sysroot.clear();
  BOOST_TEST(gives_running_vdso());

  const code::RecordedFacts here = facts;
  facts.hostname = "another machine";
  BOOST_TEST(!gives_running_vdso());
  facts = here;
  facts.kernel_release = "2.6.32";
  BOOST_TEST(!gives_running_vdso());
  facts = here;
  facts.written = std::chrono::seconds(1);
  BOOST_TEST(!gives_running_vdso());
  facts.build_ids = {{code::kernel_name, build_a}};
  BOOST_TEST(!gives_running_vdso());
}

BOOST_FIXTURE_TEST_CASE(a_vdso_from_a_kernels_build_is_not_verified, Machine) {
  const auto vdso = user_mapping("[vdso]", "", 0x7fff00000000);
  const auto image = [](const char* code) {
    return ElfBuilder(ET_DYN)
        .code(0x1000, text_of(synth::hex(code)))
        .data(".altinstructions", "x")
        .build_id(build_a)
        .bytes();
  };
  const auto proof = [&] { return restart().found_file(*locate(vdso).file).proof; };
  facts.build_ids = {{"[vdso]", build_a}};
  put("/usr/lib/.build-id/aa/" + std::string(38, 'a'), ElfBuilder::library(build_a).bytes());
  BOOST_TEST((proof() == Proof::assumed));
  put("/vdso/vdso-x64.so", image("0f31 909090 c3"));
  BOOST_TEST((proof() == Proof::assumed));
  put("/vdso/vdso-x64.so", image("0f01f9 6690 c3"));
  BOOST_TEST((proof() == Proof::build_id));
}

BOOST_FIXTURE_TEST_CASE(the_cache_is_where_perfs_configuration_says, Machine) {
  const std::string cached =
      cache("/bin/app", build_a, ElfBuilder::library(build_a).bytes(), "elf", "my # cache");
  search.build_id_dir.clear();
  BOOST_TEST(found(user_mapping("/bin/app", build_a)) == "file_missing");

  const std::string config =
      scratch.write("config", "[report]\r\n\tdir = /elsewhere\r\n[BuildID] ; where\r\n\tdir = \"" +
                                  scratch / "my # cache" + "\" # here\r\n");
  ::setenv("PERF_CONFIG", config.c_str(), 1);
  BOOST_TEST(found(user_mapping("/bin/app", build_a)) == cached);
  ::unsetenv("PERF_CONFIG");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

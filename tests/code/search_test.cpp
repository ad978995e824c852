#include <elf.h>
#include <sys/auxv.h>

#include <boost/test/unit_test.hpp>

#include "code/build_id.hpp"
#include "code/files.hpp"
#include "machine.hpp"

namespace ptsb::test {

BOOST_FIXTURE_TEST_SUITE(file_search, Machine)

const std::string library_a = ElfBuilder::library(build_a, 'a').bytes();
const std::string library_b = ElfBuilder::library(build_b, 'b').bytes();

BOOST_AUTO_TEST_CASE(the_sysroot_comes_before_its_cache_and_then_the_users) {
  const auto mapping = user_mapping("/lib/x.so", build_a);
  const std::string in_users_cache = cache("/lib/x.so", build_a, library_a);
  BOOST_TEST(found(mapping) == in_users_cache);
  const std::string in_its_cache = cache("/lib/x.so", build_a, library_a, "elf", "sysroot/.debug");
  BOOST_TEST(found(mapping) == in_its_cache);
  const std::string at_its_path = put("/lib/x.so", library_a);
  BOOST_TEST(found(mapping) == at_its_path);
  BOOST_TEST(bytes_of(locate(mapping)) == std::string(0x1000, 'a'));
  BOOST_TEST((finder->found_file(*locate(mapping).file).proof == Proof::build_id));
}

BOOST_AUTO_TEST_CASE(a_files_own_path_is_used_only_without_a_sysroot_and_after_the_cache) {
  const std::string own = scratch.write("x.so", library_a);
  const auto mapping = user_mapping(own, build_a);
  BOOST_TEST(found(mapping) == "file_missing");
  BOOST_TEST(detail == "needs build id " + std::string(40, 'a'));
  search.sysroot.clear();
  BOOST_TEST(found(mapping) == own);
  const std::string cached = cache(own, build_a, library_a);
  BOOST_TEST(found(mapping) == cached);
}

BOOST_AUTO_TEST_CASE(the_cache_is_in_the_home_folder_unless_it_is_named) {
  const std::string cached = cache("/lib/x.so", build_a, library_a, "elf", "home/.debug");
  const auto mapping = user_mapping("/lib/x.so", build_a);
  const std::string own_home = std::getenv("HOME");
  ::setenv("HOME", (scratch / "home").c_str(), 1);
  BOOST_TEST(found(mapping) == "file_missing");
  search.build_id_dir.clear();
  BOOST_TEST(found(mapping) == cached);
  ::setenv("HOME", own_home.c_str(), 1);
}

BOOST_AUTO_TEST_CASE(an_old_cache_links_to_the_file_itself) {
  const std::string file = scratch.write("cache/.build-id/aa/" + std::string(38, 'a'), library_a);
  BOOST_TEST(found(user_mapping("/lib/x.so", build_a)) == file);
}

BOOST_AUTO_TEST_CASE(another_build_is_refused_and_the_search_goes_on) {
  facts.build_ids = {{"/lib/x.so", build_a}};
  const std::string other = put("/lib/x.so", library_b);
  BOOST_TEST(found(user_mapping("/lib/x.so")) == "wrong_build");
  BOOST_TEST(mentions(detail, std::string(40, 'a')));
  BOOST_TEST(mentions(detail, other + " has build id " + std::string(40, 'b')));

  search.ignore_build_ids = true;
  BOOST_TEST(found(user_mapping("/lib/x.so")) == other);
  BOOST_TEST(finder->warnings().size() == 1U);

  const std::string right = cache("/lib/x.so", build_a, library_a);
  BOOST_TEST(found(user_mapping("/lib/x.so")) == right);
  BOOST_TEST(finder->warnings().empty());
}

BOOST_AUTO_TEST_CASE(a_file_with_no_id_is_not_the_build_that_had_one) {
  put("/bare", std::string(0x2000, 'x'));
  put("/elf", ElfBuilder::library("").bytes());
  cache("/mislaid", build_a, library_b);
  for (const char* name : {"/bare", "/elf", "/mislaid"}) {
    BOOST_TEST(found(user_mapping(name, build_a)) == "wrong_build");
  }
}

BOOST_AUTO_TEST_CASE(with_no_recorded_id_a_file_is_used_unverified) {
  facts.build_ids = {{"/lib/x.so", std::string(20, '\0')}};
  const std::string file = put("/lib/x.so", library_b);
  BOOST_TEST(found(user_mapping("/lib/x.so")) == file);
  BOOST_TEST(
      (finder->found_file(*locate(user_mapping("/lib/x.so")).file).proof == Proof::unverified));
}

BOOST_AUTO_TEST_CASE(perf_pads_short_ids_and_cuts_long_ones) {
  const std::string md5(16, '\x5a');
  const std::string cached = cache("/md5", md5, ElfBuilder::library(md5).bytes());
  BOOST_TEST(found(user_mapping("/md5", md5 + std::string(4, '\0'))) == cached);
  BOOST_TEST(found(user_mapping("/md5", md5 + "1234")) == "file_missing");

  const std::string sha256 = put("/long", ElfBuilder::library(build_a + "twelve bytes").bytes());
  BOOST_TEST(found(user_mapping("/long", build_a)) == sha256);
}

BOOST_AUTO_TEST_CASE(one_path_can_have_two_builds) {
  put("/lib/x.so", library_b);
  cache("/lib/x.so", build_a, library_a);
  facts.build_ids = {{"/lib/x.so", build_a}, {"/lib/x.so", build_b}};
  BOOST_TEST(bytes_of(locate(user_mapping("/lib/x.so", build_a))).front() == 'a');
  BOOST_TEST(bytes_of(locate(user_mapping("/lib/x.so", build_b))).front() == 'b');
  BOOST_TEST(found(user_mapping("/lib/x.so")) == "wrong_build");
  BOOST_TEST(mentions(detail, "--buildid-mmap"));
}

BOOST_AUTO_TEST_CASE(a_file_without_its_code_is_no_match) {
  const auto mapping = user_mapping("/lib/x.so", build_a);
  for (const std::string& content :
       {ElfBuilder::library(build_a).debug_only().bytes(), library_a.substr(0, 0x1800),
        std::string(), std::string("\x1f\x8b\x08...")}) {
    put("/lib/x.so", content);
    BOOST_TEST(found(mapping) == "no_code_in_file");
  }
  const std::string whole = cache("/lib/x.so", build_a, library_a);
  BOOST_TEST(found(mapping) == whole);
}

BOOST_AUTO_TEST_CASE(an_answer_ends_where_the_file_does) {
  put("/short", std::string(0x1010, 'x'));
  const auto mapping = user_mapping("/short");
  BOOST_TEST(bytes_of(locate(mapping, 0xf)) == std::string(0x10, 'x'));
  const code::CodeRange rest = locate(mapping, 0x10);
  BOOST_TEST(bytes_of(rest) == "no_code_in_file");
  BOOST_TEST((rest.begin - mapping.begin) == 0x10U);
  BOOST_TEST(found(user_mapping("/short", "", 0x1000, ~0ULL - 5)) == "no_code_in_file");
}

BOOST_AUTO_TEST_CASE(a_deleted_file_is_found_only_by_its_build_id) {
  const std::string at_old_path = put("/bin/app", library_a);
  BOOST_TEST(found(user_mapping("/bin/app (deleted)")) == "file_missing");
  BOOST_TEST(mentions(detail, "no build id to prove"));
  BOOST_TEST(found(user_mapping("/bin/app (deleted)", build_a)) == at_old_path);
  BOOST_TEST(found(user_mapping("/bin/app (deleted)", build_b)) == "wrong_build");

  const std::string renamed = put("/bin/renamed", library_b);
  link("/usr/lib/debug/.build-id/bb/" + std::string(38, 'b'), "/bin/renamed");
  BOOST_TEST(found(user_mapping("/bin/app (deleted)", build_b)) == renamed);
  BOOST_TEST(found(user_mapping("/memfd:plugin (deleted)", build_b)) == renamed);
  BOOST_TEST(found(user_mapping("/memfd:plugin (deleted)")) == "anonymous_code");
}

BOOST_AUTO_TEST_CASE(a_packages_debug_file_counts_only_if_it_has_the_code) {
  const std::string name = "/usr/lib/debug/.build-id/aa/" + std::string(38, 'a') + ".debug";
  put(name, ElfBuilder::library(build_a).debug_only().bytes());
  BOOST_TEST(found(user_mapping("/gone", build_a)) == "file_missing");
  const std::string unstripped = put(name, library_a);
  BOOST_TEST(found(user_mapping("/gone", build_a)) == unstripped);
}

BOOST_AUTO_TEST_CASE(each_kind_of_process_has_its_own_vdso) {
  const auto high = user_mapping("[vdso]", "", 0x7fff00000000);
  const auto low = user_mapping("[vdso]", "", 0xf7f00000);
  const std::string x64 = put("/vdso/vdso-x64.so", library_a);
  facts.build_ids = {{"[vdso]", build_a}};
  BOOST_TEST(found(high) == x64);
  BOOST_TEST(found(low, Mode::bits32) == "file_missing");
  BOOST_TEST(mentions(detail, "vdso-ia32.so"));

  const std::string ia32 = put("/vdso/vdso-ia32.so", ElfBuilder::library(build_b).narrow().bytes());
  const std::string x32 = put("/vdso/vdso-x32.so", ElfBuilder::library("x32").narrow().bytes());
  BOOST_TEST(found(low, Mode::bits32) == ia32);
  BOOST_TEST(found(low, Mode::bits64) == x32);
  facts.build_ids.push_back({"[vdso32]", "another"});
  BOOST_TEST(found(low, Mode::bits32) == "wrong_build");
}

BOOST_AUTO_TEST_CASE(a_vdso_whose_offset_is_its_address_is_read_from_its_start) {
  put("/vdso/vdso-x64.so", library_a);
  const auto vdso = user_mapping("[vdso]", "", 0x7fff00000000, 0x7fff00000000);
  BOOST_TEST(bytes_of(locate(vdso)) == library_a.substr(0, 0x1000));
}

BOOST_AUTO_TEST_CASE(a_32_bit_perf_lists_its_vdso_under_the_plain_name) {
  facts.build_ids = {{"[vdso]", build_b}};
  const std::string cached =
      cache("/[vdso]", build_b, ElfBuilder::library(build_b).narrow().bytes(), "vdso");
  BOOST_TEST(found(user_mapping("[vdso]", "", 0xf7f00000), Mode::bits32) == cached);
}

BOOST_AUTO_TEST_CASE(this_machines_vdso_needs_the_recorded_build_id) {
  const auto vdso = user_mapping("[vdso]", "", 0x7fff00000000, 0);
  search.sysroot.clear();
  BOOST_TEST(found(vdso) == "file_missing");
  facts.build_ids = {{"[vdso]", build_a}};
  BOOST_TEST(found(vdso) == "file_missing");

  const auto* own = reinterpret_cast<const std::uint8_t*>(::getauxval(AT_SYSINFO_EHDR));
  if (own == nullptr) return;
  const pevent::Bytes first_page(own, 0x1000);
  facts.build_ids = {{"[vdso]", code::ElfFile::read(first_page).value().build_id()}};
  BOOST_TEST(read_file(found(vdso)).starts_with(pevent::as_text(first_page)));
}

BOOST_AUTO_TEST_CASE(files_keep_no_descriptor) {
  const auto descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const auto before = descriptors();
  for (int i = 0; i < 20; ++i) {
    const std::string name = "/lib/" + std::to_string(i);
    put(name, library_a);
    BOOST_TEST(locate(user_mapping(name)).file != nullptr);
  }
  BOOST_TEST(descriptors() == before);
}

BOOST_AUTO_TEST_CASE(a_debug_file_belongs_to_the_very_build) {
  const auto debug_path = [&](const model::Origin& mapping) {
    restart();
    const code::File* file = finder->debug_file(*locate(mapping).file);
    return file != nullptr ? file->path : "none";
  };
  const std::string link_section("x.dbg\0\0\0\0\0\0\0", 12);
  put("/lib/x.so", ElfBuilder::library(build_a).data(".gnu_debuglink", link_section).bytes());
  put("/lib/x.dbg", ElfBuilder::library(build_b).debug_only().bytes());
  BOOST_TEST(debug_path(user_mapping("/lib/x.so")) == "none");

  const std::string debug = ElfBuilder::library(build_a).debug_only().bytes();
  const std::string linked = put("/usr/lib/debug/lib/x.dbg", debug);
  BOOST_TEST(debug_path(user_mapping("/lib/x.so")) == linked);
  const std::string cached = cache("/lib/x.so", build_a, debug, "debug");
  BOOST_TEST(debug_path(user_mapping("/lib/x.so")) == cached);
}

BOOST_AUTO_TEST_CASE(without_a_build_id_the_links_checksum_decides) {
  const std::string debug = put("/lib/x.dbg", ElfBuilder::library("").debug_only().bytes());
  // A gzip file ends with the same CRC-32, and the size.
  const std::string checksum = shell("gzip <'" + debug + "' | tail -c 8 | head -c 4").out;
  for (const std::string& claimed : {checksum, std::string("else")}) {
    const std::string section = std::string("x.dbg\0\0\0", 8) + claimed;
    put("/lib/x.so", ElfBuilder::library("").data(".gnu_debuglink", section).bytes());
    restart();
    const bool accepted = finder->debug_file(*locate(user_mapping("/lib/x.so")).file) != nullptr;
    BOOST_TEST(accepted == (claimed == checksum));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

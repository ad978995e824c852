#include <elf.h>
#include <sys/stat.h>

#include <boost/test/unit_test.hpp>
#include <random>

#include "code/elf_file.hpp"
#include "code/module_image.hpp"
#include "machine.hpp"
#include "support/location.hpp"
#include "support/system_calls.hpp"

namespace ptsb::test {

BOOST_FIXTURE_TEST_SUITE(untrusted_names, Machine)

const std::string some_code(0x2000, '\x90');

BOOST_AUTO_TEST_CASE(only_regular_files_are_code) {
  put("/folder/inside", "");
  BOOST_REQUIRE(::mkfifo((scratch / "sysroot/fifo").c_str(), 0600) == 0);
  link("/loop", "loop");
  for (const auto& [name, problem] :
       {std::pair{"/fifo", "is a FIFO"}, {"/folder", "is a folder"}, {"/loop", "loop of links"}}) {
    BOOST_TEST(found(user_mapping(name)) == "file_missing");
    BOOST_TEST(mentions(detail, problem), detail);
  }
  search.sysroot.clear();
  BOOST_TEST(found(user_mapping("/dev/null")) == "file_missing");
  BOOST_TEST(mentions(detail, "is a device"));
}

BOOST_AUTO_TEST_CASE(nothing_leads_out_of_the_sysroot) {
  const std::string outside = scratch.write("outside", some_code);
  link("/relative", "../outside");
  link("/absolute", outside);
  link("/up", "..");
  for (const char* name : {"/../outside", "../outside", "/relative", "/absolute", "/up/outside"}) {
    BOOST_TEST(found(user_mapping(name)) == "file_missing");
    BOOST_TEST(!detail.empty());
  }
}

BOOST_AUTO_TEST_CASE(links_resolve_inside_the_sysroot) {
  const std::string file = put("/usr/lib/real.so", some_code);
  link("/lib", "/usr/lib");
  link("/usr/lib/x.so", "../../../../lib/./real.so");
  BOOST_TEST(found(user_mapping("/lib/x.so")) == file);
  BOOST_TEST(found(user_mapping("/lib/../lib//real.so")) == file);
}

BOOST_AUTO_TEST_CASE(a_link_that_resolves_is_not_blamed_for_a_missing_file) {
  put("/usr/lib/other.so", some_code);
  link("/lib", "/usr/lib");
  link("/opt", "/usr/opt");
  BOOST_TEST(found(user_mapping("/lib/x.so")) == "file_missing");
  BOOST_TEST(detail == "");
  BOOST_TEST(found(user_mapping("/opt/x.so")) == "file_missing");
  BOOST_TEST(mentions(detail, "/opt links to"));
}

BOOST_AUTO_TEST_CASE(no_other_path_in_a_sysroot_is_a_way_out_or_a_hang) {
  const std::string id_path = "/.build-id/aa/" + std::string(38, 'a');
  const std::string outside = scratch.write("outside", ElfBuilder::library(build_a).bytes());
  const std::string link_section("../../outside\0\0\0\0\0\0\0", 20);
  kernel = {Address{0x1000}, Address{0x2000}, 0x1000, "[kernel.kallsyms]_text",
            model::Backing::kernel};
  const std::string for_each_path =
      "cd " + search.sysroot + " && for path in .debug" + id_path + "/elf .debug" + id_path +
      "/debug usr/lib/debug" + id_path + ".debug usr/lib" + id_path +
      " vdso/vdso-x64.so tmp/jit-7.dump tmp/perf-7.map proc/kcore proc/kallsyms proc/core vmlinux"
      "; do mkdir -p $(dirname $path) && ";
  for (const std::string& make :
       {"ln -s " + outside, std::string("mkfifo"), std::string("mkdir")}) {
    BOOST_TEST_INFO_SCOPE(make);
    std::filesystem::remove_all(search.sysroot);
    put("/lib/x.so", ElfBuilder::library(build_a).data(".gnu_debuglink", link_section).bytes());
    const Outcome made = shell(for_each_path + make + " $path; done");
    BOOST_REQUIRE_EQUAL(made.err, "");
    BOOST_TEST(found(user_mapping("/gone", build_a)) == "file_missing");
    BOOST_TEST(found(user_mapping("[vdso]", "", 0x7fff00000000)) == "file_missing");
    BOOST_TEST(found(kernel) == "kernel_missing");
    BOOST_TEST(!finder->debug_file(*locate(user_mapping("/lib/x.so")).file));
    BOOST_TEST(restart_with_jitdump(user_mapping("/tmp/jit-7.dump")).empty());
    BOOST_TEST(!finder->perf_map(the_process));
    BOOST_TEST(finder->kernel_symbols().all().empty());
    std::string warnings;
    for (const std::string& warning : finder->warnings()) warnings += warning + '\n';
    for (const char* path : {"/proc/core ", "/proc/kcore ", "/proc/kallsyms ", "/perf-7.map "}) {
      BOOST_TEST(mentions(warnings, path), path << "is not in " << warnings);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_system_without_openat2_is_named_as_the_cause) {
  const std::string file = put("/x.so", some_code);
  Outcome outcome;
  pevent::support::Resolved inside, on_this_machine;
  without_system_call(SYS_openat2, ENOSYS, [&] {
    outcome = shell("ptsb decode " PTSB_SOURCE_DIR "/examples/hello");
    inside = pevent::support::resolve({search.sysroot, "/x.so"});
    on_this_machine = pevent::support::resolve({.name = file});
  });
  BOOST_TEST(outcome.status == 1);
  BOOST_TEST(mentions(outcome.err, "needs openat2, from Linux 5.6 on"), outcome.err);
  BOOST_TEST(mentions(inside.problem, "needs openat2"));
  BOOST_TEST(on_this_machine.path == file);
}

BOOST_AUTO_TEST_CASE(a_relative_sysroot_stays_where_it_was) {
  const std::string file = put("/x.so", some_code);
  {
    const WorkingIn here(scratch.path());
    search.sysroot = "sysroot/";
    restart();
  }
  BOOST_TEST(locate(user_mapping("/x.so")).file->path == file);
}

BOOST_AUTO_TEST_CASE(names_are_any_bytes) {
  for (const char* name : {"/my programs/a b", "/caf\xe9/\xff\n", "/really (deleted)"}) {
    const std::string file = put(name, some_code);
    BOOST_TEST(found(user_mapping(name)) == file);
  }
  BOOST_TEST(found(user_mapping('/' + std::string(5000, 'x'))) == "file_missing");
}

BOOST_AUTO_TEST_CASE(a_sysroot_can_be_spelled_in_many_ways) {
  const std::string file = put("/x.so", some_code);
  const std::string root = search.sysroot;
  std::filesystem::create_symlink(root, scratch / "alias");
  for (const std::string& spelling :
       {root + "/", root + "//.", std::filesystem::relative(root).string(), scratch / "alias"}) {
    search.sysroot = spelling;
    BOOST_TEST(found(user_mapping("/x.so")) == file);
  }
  search.sysroot = "/";
  BOOST_TEST(found(user_mapping(file)) == file);
}

BOOST_AUTO_TEST_CASE(what_the_user_names_must_be_there_and_of_its_kind) {
  const std::string text = scratch.write("text", "no ELF file");
  for (const auto member : {&CodeSearch::sysroot, &CodeSearch::build_id_dir, &CodeSearch::kcore,
                            &CodeSearch::vmlinux, &CodeSearch::core}) {
    for (const std::string& path : {scratch / "absent", text}) {
      search = {};
      search.*member = path;
      BOOST_CHECK_EXCEPTION(restart(), std::runtime_error,
                            [&](const auto& error) { return mentions(error.what(), path); });
    }
  }
  search = {.core = scratch.write("program", ElfBuilder::library(build_a).bytes())};
  BOOST_CHECK_THROW(restart(), std::runtime_error);
}

BOOST_AUTO_TEST_CASE(a_damaged_elf_file_yields_only_its_own_bytes) {
  std::mt19937 random(1);
  for (const auto type : {std::uint16_t{ET_DYN}, std::uint16_t{ET_REL}}) {
    ElfBuilder builder(type);
    builder.code(0, std::string(16, '\xe8')).function("f", 0).branch_to("f", 1).build_id(build_a);
    const std::string whole = builder.bytes();
    for (int round = 0; round < 2000; ++round) {
      std::string bytes = whole;
      for (int change = 0; change < 4; ++change) {
        const std::size_t at = random() % 2 == 0 ? random() % 176 : 0x1000 + random() % 600;
        bytes.at(at) = static_cast<char>(random());
      }
      if (round % 4 == 0) bytes.resize(random() % bytes.size());
      const auto elf = code::ElfFile::read(pevent::as_bytes(bytes));
      if (!elf) continue;
      for (const auto& segment : elf->segments()) {
        BOOST_REQUIRE(segment.offset + segment.size <= bytes.size());
      }
      const auto module = code::link_module(*elf, Address{0x1000}, 0x4000, {});
      BOOST_REQUIRE(!module || module->text.size() <= 0x4000);
    }
  }
}

BOOST_AUTO_TEST_CASE(sections_that_name_the_same_bytes_do_not_multiply_them) {
  std::string file = ElfBuilder::library("").bytes();
  const std::string text = file.substr(file.size() - 2 * sizeof(Elf64_Shdr), sizeof(Elf64_Shdr));
  for (int copy = 0; copy < 100; ++copy) file += text;
  file.replace(offsetof(Elf64_Ehdr, e_shnum), 2, little_endian(103, 2));
  const auto elf = code::ElfFile::read(pevent::as_bytes(file));
  std::size_t total = 0;
  for (const auto& section : elf.value().sections()) total += section.bytes.size();
  BOOST_TEST(elf.value().sections().size() == 103U);
  BOOST_TEST(total <= 2 * file.size());
}

BOOST_AUTO_TEST_CASE(notes_that_many_sections_name_are_not_searched) {
  std::string file = ElfBuilder::library(build_a).note("big", 1, some_code).bytes();
  BOOST_TEST(code::ElfFile::read(pevent::as_bytes(file)).value().build_id() == build_a);
  const std::string notes = file.substr(file.size() - 2 * sizeof(Elf64_Shdr), sizeof(Elf64_Shdr));
  for (int copy = 0; copy < 100; ++copy) file += notes;
  file.replace(offsetof(Elf64_Ehdr, e_shnum), 2, little_endian(104, 2));
  BOOST_TEST(code::ElfFile::read(pevent::as_bytes(file)).value().build_id() == "");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

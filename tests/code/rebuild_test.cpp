// Files and cores of another build, where no build id of the file itself can tell.
#include <elf.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <boost/test/unit_test.hpp>
#include <filesystem>

#include "replay.hpp"

namespace ptsb::test {
namespace {

struct ProgramInPlace : Machine {
  ProgramInPlace() {
    search.sysroot.clear();
    ::stat(origin.name.c_str(), &status);
  }

  model::Origin origin = user_mapping(scratch.write("app", ElfBuilder::library("").bytes()));
  struct stat status {};
};

struct RunWithCore : Replay {
  static constexpr std::uint64_t start = 0x400000, heap = 0x50000;

  RunWithCore() {
    synth::Story story;
    synth::Thread app = story.launches(7, "app");
    app.maps({.address = start + 0x1000,
              .name = "/bin/app",
              .code = synth::hex("ffe0"),
              .build_id = code_of(build_a)});
    app.maps(heap, "//anon", synth::hex("90 0f05")).runs("", {heap});
    record(story);
  }

  void use_core(std::uint32_t pid, std::uint64_t program_at, const std::string& id) {
    std::string files;
    for (const std::uint64_t word : {1UL, 0x1000UL, program_at, program_at + 0x2000, 0UL}) {
      files += little_endian(word, 8);
    }
    ElfBuilder core = ElfBuilder::core_of(pid);
    core.note("CORE", NT_FILE, files + "/bin/app" + '\0').code(heap, "\x90\x0f\x05");
    search.core = scratch.write("core", core.code(program_at, first_page(id)).bytes());
  }

  // An ELF header, and one program header for the note that follows.
  static std::string first_page(const std::string& id) {
    struct {
      Elf64_Ehdr file{.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                      .e_type = ET_EXEC,
                      .e_phoff = sizeof file,
                      .e_phentsize = sizeof(Elf64_Phdr),
                      .e_phnum = 1};
      Elf64_Phdr notes{.p_type = PT_NOTE, .p_offset = sizeof file + sizeof notes, .p_filesz = 36};
      Elf64_Nhdr note{4, 20, NT_GNU_BUILD_ID};
      char owner[4] = "GNU";
    } headers;
    return std::string(reinterpret_cast<const char*>(&headers), sizeof headers) + id;
  }
};

}  // namespace

BOOST_AUTO_TEST_SUITE(rebuilds)

BOOST_FIXTURE_TEST_CASE(a_file_that_changed_after_the_recording_is_refused, ProgramInPlace) {
  facts.written = code::change_time(status);
  BOOST_TEST(found(origin) == origin.name);
  *facts.written -= std::chrono::milliseconds(1);
  BOOST_TEST(found(origin) == "wrong_build");
  BOOST_TEST(mentions(detail, "was changed after the recording was made"));
  search.ignore_build_ids = true;
  BOOST_TEST(found(origin) == origin.name);
}

BOOST_FIXTURE_TEST_CASE(another_inode_on_the_recorded_device_is_refused, ProgramInPlace) {
  origin.inode = {major(status.st_dev), minor(status.st_dev), status.st_ino};
  BOOST_TEST(found(origin) == origin.name);
  ++origin.inode.number;
  BOOST_TEST(found(origin) == "wrong_build");
  facts.hostname = "another machine";
  BOOST_TEST(found(origin) == origin.name);
}

BOOST_FIXTURE_TEST_CASE(a_copy_in_a_sysroot_is_judged_by_the_size_of_its_code_alone, Machine) {
  const std::string copy = put("/app", ElfBuilder::library("").data(".eh_frame", "none").bytes());
  facts.written = std::chrono::seconds(1);
  facts.mapped_ends[{"/app", 0}] = {0x2000};
  BOOST_TEST(found(user_mapping("/app")) == copy);
  facts.mapped_ends[{"/app", 0}] = {0x8000};
  BOOST_TEST(found(user_mapping("/app")) == "wrong_build");
}

BOOST_FIXTURE_TEST_CASE(a_core_of_another_build_or_run_is_refused, RunWithCore) {
  use_core(7, start, build_a);
  BOOST_TEST(decode().gaps.empty());
  const auto refusal = [&] {
    const Replayed replayed = decode();
    BOOST_TEST(replayed.gaps == std::set<std::string>{"anonymous_code //anon"});
    return replayed.warnings.at(0);
  };
  use_core(7, start, build_b);
  BOOST_TEST(mentions(refusal(), "is refused: its /bin/app has build id bbbb"));
  use_core(7, start + 0x10000, build_a);
  BOOST_TEST(mentions(refusal(), "is refused: it does not have /bin/app where"));
  use_core(8, start, build_a);
  BOOST_TEST(mentions(refusal(), "is refused: it is of process 8"));
}

BOOST_FIXTURE_TEST_CASE(a_core_that_is_not_needed_is_named, Replay) {
  synth::Story story;
  story.launches(7, "app").maps(0x1000, "/bin/app", synth::hex("0f05")).runs();
  record(story);
  search.core = scratch.write("core", ElfBuilder::core_of(7).code(0x5000, "code").bytes());
  BOOST_TEST(mentions(decode().warnings.at(0), "was not needed"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

#include <elf.h>

#include <boost/test/unit_test.hpp>

#include "code/jitdump.hpp"
#include "machine.hpp"

namespace ptsb::test {

BOOST_FIXTURE_TEST_SUITE(generated_code_search, Machine)

const model::Origin announcement = user_mapping("/tmp/jit-7.dump");
const model::Origin heap = user_mapping("//anon", "", 0x5000, 0x5000);

BOOST_AUTO_TEST_CASE(a_jitdump_is_read_from_literal_bytes) {
  using std::string_literals::operator""s;
  const std::string bytes =
      "DTiJ\1\0\0\0\x28\0\0\0\x3e\0\0\0\0\0\0\0\7\0\0\0\0\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0"
      "\0\0\0\0\x3c\0\0\0\x64\0\0\0\0\0\0\0"           // a load at time 100
      "\7\0\0\0\x08\0\0\0"                             // pid, tid
      "\0\x40\0\0\0\0\0\0\0\x50\0\0\0\0\0\0"           // vma, address
      "\2\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0f\0\x90\xc3"s;  // size, index, name, code
  const auto dump = code::Jitdump::read(pevent::as_bytes(bytes));
  BOOST_TEST(dump.fault.empty());
  BOOST_TEST(dump.clock_is_tsc);
  const auto& placed = dump.loads.at(0);
  BOOST_TEST(raw(placed.address) == 0x5000U);
  BOOST_TEST(placed.timestamp == 100U);
  BOOST_TEST(bytes.substr(placed.offset, placed.size) == "\x90\xc3");
}

BOOST_AUTO_TEST_CASE(loads_and_moves_come_in_either_byte_order) {
  for (const bool big_endian : {false, true}) {
    JitdumpBuilder dump({.pid = 7, .big_endian = big_endian});
    dump.load(10, 0x5000, "first", "AAAA").record(2, 11, "debug info").record(99, 11, "");
    dump.load(20, 0x5100, "padded", "BB", std::string(3, '\0')).move(30, 0x5000, 0x6000, 4);
    put(announcement.name, dump.record(3, 40, "").bytes());
    const auto loads = restart_with_jitdump(announcement);
    BOOST_REQUIRE(loads.size() == 3U);
    BOOST_TEST(bytes_of(locate(*loads[1].origin)) == "BB");
    BOOST_TEST(raw(loads[2].origin->begin) == 0x6000U);
    BOOST_TEST((loads[2].clock_is_tsc && loads[2].timestamp == 30U));
    const code::CodeRange moved = locate(*loads[2].origin);
    BOOST_TEST(bytes_of(moved) == "AAAA");
    BOOST_TEST(finder->jit_function(*moved.file, moved.offset + 3).value().name == "first");
    BOOST_TEST(!finder->jit_function(*moved.file, moved.offset + 4));
  }
}

BOOST_AUTO_TEST_CASE(another_clock_gives_no_time_and_another_namespace_no_process) {
  facts.folder = scratch.path();
  scratch.write("jit-7.dump",
                JitdumpBuilder({.pid = 1, .tsc = false}).load(9, 1, "f", "A").bytes());
  const code::JitLoad load = restart_with_jitdump(announcement).at(0);
  BOOST_TEST(!load.clock_is_tsc);
  BOOST_TEST((load.origin->pid == the_process));
}

BOOST_AUTO_TEST_CASE(a_jitdump_beside_the_recording_is_not_a_link_out_of_its_folder) {
  scratch.write("run/real", JitdumpBuilder({.pid = 7}).load(9, 1, "f", "A").bytes());
  scratch.write("outside", read_file(scratch / "run/real"));
  facts.folder = scratch / "run";
  const auto loads_through = [&](const std::string& target) {
    std::filesystem::remove(scratch / "run/jit-7.dump");
    std::filesystem::create_symlink(target, scratch / "run/jit-7.dump");
    return restart_with_jitdump(announcement).size();
  };
  BOOST_TEST(loads_through("real") == 1U);
  BOOST_TEST(loads_through("../outside") == 0U);
  BOOST_TEST(loads_through(scratch / "outside") == 0U);
}

BOOST_AUTO_TEST_CASE(a_jitdump_cut_anywhere_gives_its_whole_records) {
  JitdumpBuilder builder({.pid = 7});
  const std::size_t first_end = builder.load(10, 0x5000, "f", "AAAA").bytes().size();
  const std::string whole = builder.load(20, 0x5100, "g", "BB").bytes();
  for (std::size_t size = 0; size < whole.size(); ++size) {
    const auto dump = code::Jitdump::read(pevent::as_bytes(whole).first(size));
    BOOST_TEST(dump.loads.size() == (size < first_end ? 0U : 1U));
    BOOST_TEST(dump.fault.empty() == (size == 40 || size == first_end));
  }
  put(announcement.name, whole.substr(0, whole.size() - 1));
  BOOST_TEST(restart_with_jitdump(announcement).size() == 1U);
  BOOST_TEST(mentions(finder->warnings().at(0), "offset " + std::to_string(first_end)));
  BOOST_TEST(locate(heap).missing->file == announcement.name);
}

BOOST_AUTO_TEST_CASE(the_gap_names_a_jitdump_that_was_announced_and_is_missing) {
  BOOST_TEST(!code::is_jitdump_name("/tmp/jit-x.dump"));
  BOOST_TEST(bytes_of(locate(heap)) == "anonymous_code");
  BOOST_TEST(restart_with_jitdump(announcement).empty());
  BOOST_TEST(bytes_of(locate(heap)) == "file_missing");
  BOOST_TEST(locate(heap).missing->file == announcement.name);
}

BOOST_AUTO_TEST_CASE(a_core_serves_its_own_process_and_its_last_mappings) {
  search.core = scratch.write("core", ElfBuilder::core_of(7).code(0x4ffe, "..code").bytes());
  BOOST_TEST(bytes_of(locate(heap)) == "code");
  BOOST_TEST(bytes_of(locate(heap, 4)) == "anonymous_code");
  BOOST_TEST(bytes_of(locate(user_mapping("/gone", "", 0x5000))) == "code");
  BOOST_TEST(!finder->locate(heap, heap.begin, Mode::bits64, the_process, false).file);
  const code::CodeRange other = finder->locate(heap, heap.begin, Mode::bits64, Pid{8}, true);
  BOOST_TEST(other.missing->detail == "the core file is of process 7");
}

BOOST_AUTO_TEST_CASE(a_32_bit_core_keeps_its_pid_elsewhere) {
  for (const std::uint32_t pid : {7U, 8U}) {
    std::string process(124, '\0');
    ElfBuilder core(ET_CORE);
    core.narrow().note("CORE", NT_PRPSINFO, process.replace(12, 4, little_endian(pid, 4)));
    search.core = scratch.write("core", core.code(0x5000, "code").bytes());
    BOOST_TEST(found(heap, Mode::bits32) == (pid == 7 ? search.core : "anonymous_code"));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

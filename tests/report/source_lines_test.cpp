// Debug information that misleads.
#include <boost/test/unit_test.hpp>

#include "code/early_search.hpp"
#include "support/scratch.hpp"
#include "symbols/file_symbols.hpp"

namespace ptsb::test {
namespace {

// A program with one instruction, which is line 7 of x.c, and with debug entries spelled out.
class Assembled : public Scratch {
 public:
  // Entries have these kinds: 2 is a function with a name, 3 a block with a sibling link,
  // 4 an inlined call whose name is in a dwz file, and 5 a function around it.
  void build(const std::string& name, const std::string& entries, const std::string& more = "",
             const std::string& id = "0xaaaaaaaa") const {
    const std::string source = write(name + ".s", R"(
      .file 1 "x.c"
      .globl _start
      _start: .loc 1 7
        nop
      .section .debug_abbrev
        .byte 1, 0x11, 1,  0x10, 0x17,  0x11, 1,  0x12, 0x0b,  0, 0
        .byte 2, 0x2e, 0,  0x03, 0x08,  0x11, 1,  0x12, 0x0b,  0, 0
        .byte 3, 0x0b, 1,  0x01, 0x13,  0, 0
        .byte 4, 0x1d, 0,  0x03, 0xa1, 0x3e,  0x11, 1,  0x12, 0x0b,  0, 0
        .byte 5, 0x2e, 1,  0, 0
        .byte 0
      .section .debug_info
      unit: .long end - unit - 4; .short 4; .long 0; .byte 8
        .byte 1; .long 0; .quad _start; .byte 1
        .byte 2; .asciz "f"; .quad _start; .byte 1
      )" + entries + "\n.byte 0\nend:\n" + more + '\n');
    write(name, "");
    const Outcome built = shell("gcc -nostdlib -static -Wl,-Ttext=0x10000,--build-id=" + id + ' ' +
                                source + " -o " + *this / name);
    BOOST_TEST_REQUIRE(built.status == 0, built.err);
  }

  void build_shared(const std::string& name, const std::string& id = "0xabababab") const {
    build(name, "", ".section .debug_str\n.asciz \"shared\"", id);
  }

  void link_app_to(const std::string& file) const {
    build("sysroot/bin/app", ".byte 5, 4; .long 0; .quad _start; .byte 1, 0",
          ".section .gnu_debugaltlink\n.asciz \"" + file + "\"\n.long 0xabababab");
  }

  // The innermost function at the instruction of the sysroot's /bin/app, and its line.
  [[nodiscard]] std::string line() const {
    const auto finder = std::make_shared<code::CodeFinder>(
        std::make_unique<code::EarlySearch>(CodeSearch{.sysroot = *this / "sysroot"},
                                            code::RecordedFacts{}),
        code::RecordedLayout{});
    const model::Origin app{
        .begin = Address{0x10000}, .end = Address{0x10001}, .offset = 0x1000, .name = "/bin/app"};
    const code::CodeRange found = finder->locate(app, app.begin, Mode::bits64, Pid{1}, false);
    const std::vector<SourceLine> lines =
        ptsb::symbols::symbols_of(finder).source({app.begin, found.file, found.offset});
    return lines.empty() ? "none" : lines[0].function + ':' + std::to_string(lines[0].line);
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(source_lines, Assembled)

BOOST_AUTO_TEST_CASE(sibling_links_into_the_children_are_not_followed) {
  build("sysroot/bin/app", ".rept 100\n.byte 3\n.long . + 4 - unit\n.endr");
  BOOST_TEST(line() == "_start:7");
}

BOOST_AUTO_TEST_CASE(a_file_of_shared_entries_is_found_in_the_sysroot) {
  build_shared("sysroot/dwz/common");
  for (const char* name : {"/dwz/common", "../dwz/common", "../../../dwz/common"}) {
    link_app_to(name);
    BOOST_TEST(line() == "shared:7", name);
  }
  link_app_to("/moved");
  build_shared("sysroot/usr/lib/debug/.build-id/ab/ababab.debug");
  BOOST_TEST(line() == "shared:7");
}

BOOST_AUTO_TEST_CASE(a_file_of_shared_entries_is_not_taken_from_outside_the_sysroot) {
  build_shared("outside");
  for (const std::string& name : {*this / "outside", std::string("../../outside")}) {
    link_app_to(name);
    BOOST_TEST(line() == ":7", name);
  }
}

BOOST_AUTO_TEST_CASE(a_file_of_shared_entries_must_be_the_right_build) {
  build_shared("sysroot/bin/common", "0xabababff");
  link_app_to("common");
  BOOST_TEST(line() == ":7");
}

BOOST_AUTO_TEST_CASE(a_fifo_of_shared_entries_is_not_opened) {
  BOOST_TEST_REQUIRE(shell("mkfifo " + *this / "fifo").status == 0);
  link_app_to(*this / "fifo");
  BOOST_TEST(line() == ":7");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test

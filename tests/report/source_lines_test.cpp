// Debug information that misleads.
#include "report/symbols/source_lines.hpp"

#include <boost/test/unit_test.hpp>

#include "support/scratch.hpp"

namespace ptsb::test {
namespace {

// A program with one instruction, which is line 7 of x.c, and with debug entries spelled out.
class Assembled : public Scratch {
 public:
  // Entries have these kinds: 2 is a function with a name, and 3 a block with a sibling link.
  std::string build(const std::string& name, const std::string& entries,
                    const std::string& more = "") const {
    const std::string source = write(name + ".s", R"(
      .file 1 "x.c"
      .globl _start
      _start: .loc 1 7
        nop
      .section .debug_abbrev
        .byte 1, 0x11, 1,  0x10, 0x17,  0x11, 1,  0x12, 0x0b,  0, 0
        .byte 2, 0x2e, 0,  0x03, 0x08,  0x11, 1,  0x12, 0x0b,  0, 0
        .byte 3, 0x0b, 1,  0x01, 0x13,  0, 0
        .byte 0
      .section .debug_info
      unit: .long end - unit - 4; .short 4; .long 0; .byte 8
        .byte 1; .long 0; .quad _start; .byte 1
        .byte 2; .asciz "f"; .quad _start; .byte 1
      )" + entries + "\n.byte 0\nend:\n" + more + '\n');
    const Outcome built = shell("gcc -nostdlib -static -Wl,-Ttext=0x10000,--build-id=0xabababab " +
                                source + " -o " + *this / name);
    BOOST_TEST_REQUIRE(built.status == 0, built.err);
    return *this / name;
  }

  [[nodiscard]] std::string linked_to(const std::string& file, const std::string& id) const {
    return build("app", "", ".section .gnu_debugaltlink\n.asciz \"" + file + "\"\n.long " + id);
  }

  static std::string line_in(const std::string& program) {
    const std::vector<SourceLine> lines = report::SourceLines(program).find(0x10000);
    return lines.empty() ? "none" : lines[0].function + ':' + std::to_string(lines[0].line);
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(source_lines, Assembled)

BOOST_AUTO_TEST_CASE(sibling_links_into_the_children_are_not_followed) {
  BOOST_TEST(line_in(build("app", ".rept 100\n.byte 3\n.long . + 4 - unit\n.endr")) == "f:7");
}

BOOST_AUTO_TEST_CASE(a_file_of_shared_entries_must_be_the_right_build) {
  const std::string shared = build("shared", "");
  BOOST_TEST(line_in(linked_to(shared, "0xabababab")) == "f:7");
  BOOST_TEST(line_in(linked_to(shared, "0xabababff")) == "none");
  BOOST_TEST(line_in(linked_to("missing", "0xabababff")) == "f:7");
}

BOOST_AUTO_TEST_CASE(a_fifo_of_shared_entries_is_not_opened) {
  BOOST_TEST_REQUIRE(shell("mkfifo " + *this / "fifo").status == 0);
  BOOST_TEST(line_in(linked_to("fifo", "0xabababab")) == "none");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test

// Source lines of generated code, as each kind of runtime writes them.
#include <boost/test/unit_test.hpp>
#include <iterator>
#include <sstream>

#include "replay.hpp"

namespace ptsb::test {
namespace {

// A process runs one generated function: three nops and a return.
struct Generated : Replay {
  static constexpr std::uint64_t start = 0x5000, elf_header = 0x40;

  struct Line {
    std::uint64_t offset;
    std::uint32_t line;
    std::string file;
  };

  void logs(const std::string& name, const std::vector<Line>& lines, std::uint64_t at = start) {
    std::string body = little_endian(at, 8) + little_endian(lines.size(), 8);
    for (const Line& line : lines) {
      body += little_endian(at + line.offset, 8) + little_endian(line.line, 4) +
              little_endian(1, 4) + line.file + '\0';
    }
    body.resize((body.size() + 7) / 8 * 8);
    dump.record(2, logged_at, body).load(logged_at, at, name, text_of(code));
  }

  [[nodiscard]] std::string dump_bytes() const {
    return is_v8 ? std::string(dump.bytes()).replace(16, 4, little_endian(0xdeadbeef, 4))
                 : dump.bytes();
  }

  // The source line of each of its instructions.
  std::string lines() {
    vm.maps({.address = 0x9000, .name = "/tmp/jit-7.dump"})
        .maps({.address = start, .size = 0x2000});
    story.waits(20000);
    vm.writes_code(start, code).runs("", {start});
    record(story);
    put("/tmp/jit-7.dump", dump_bytes());
    return listed();
  }

  std::string listed() {
    std::istringstream words(run("decode -F srcline").out);
    const std::vector<std::string> all{std::istream_iterator<std::string>(words), {}};
    BOOST_TEST_REQUIRE(all.size() == 6U);
    return all[1] + ' ' + all[2] + ' ' + all[3] + ' ' + all[4];
  }

  synth::Options options;
  synth::Code code = synth::hex("90 90 90 c3");
  synth::Story story{options};
  synth::Thread vm = story.launches(7, "vm").maps(
      {.address = 0x1000, .name = "/vm", .code = synth::hex("ffd0 0f05")});
  std::uint64_t logged_at = raw(options.clock.to_tsc(story.now())) + 20000;
  JitdumpBuilder dump{{.pid = 7}};
  bool is_v8 = false;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(jit_lines, Generated)

BOOST_AUTO_TEST_CASE(a_line_holds_up_to_the_next) {
  logs("f", {{1, 10, "a.lua"}, {2, 12, "\xff"}});
  BOOST_TEST(lines() == "??:0 a.lua:10 a.lua:12 a.lua:12");
}

BOOST_AUTO_TEST_CASE(erlang_starts_a_line_before_the_code_and_ends_with_an_empty_one) {
  logs("fib:fib/1", {{-std::uint64_t{50}, 3, "fib.erl"}, {2, 6, "fib.erl"}, {3, 0, ""}});
  BOOST_TEST(lines() == "fib.erl:3 fib.erl:3 fib.erl:6 ??:0");
}

BOOST_AUTO_TEST_CASE(llvm_adds_the_size_of_an_elf_header) {
  logs("julia_f", {{elf_header, 1, "f.jl"}, {elf_header + 2, 2, "f.jl"}});
  BOOST_TEST(lines() == "f.jl:1 f.jl:1 f.jl:2 f.jl:2");
}

BOOST_AUTO_TEST_CASE(the_script_that_node_garbles_is_taken_from_the_name) {
  is_v8 = true;
  const std::string freed("\xb0h\x8a.\0\0\0\0\x01\x02\x03\x04", 12);
  logs("JS:*get x /srv/main.js:4:1", {{elf_header + 1, 5, freed}, {elf_header + 3, 6, freed}});
  BOOST_TEST(lines() == "??:0 /srv/main.js:5 /srv/main.js:5 /srv/main.js:6");
}

BOOST_AUTO_TEST_CASE(a_line_that_v8_inlined_gets_its_own_script) {
  is_v8 = true;
  logs("JS:^hot /a.js:2:1", {{elf_header, 3, "/a.js"}}, 0x6000);
  logs("JS:^mul /lib.js:19:1", {{elf_header, 20, "/lib.js"}}, 0x6100);
  logs("JS:*hot /a.js:2:1", {{elf_header, 2, "/a.js"},
                             {elf_header + 1, 3, "/a.js"},
                             {elf_header + 2, 20, "/a.js"},
                             {elf_header + 3, 77, "/a.js"}});
  BOOST_TEST(lines() == "/a.js:2 /a.js:3 /lib.js:20 ??:77");
}

BOOST_AUTO_TEST_CASE(the_bytecode_offsets_of_v8s_baseline_code_give_no_line) {
  is_v8 = true;
  logs("JS:^hot /a.js:2:1", {{elf_header, 3, "/a.js"}, {elf_header + 2, 4, "/a.js"}});
  BOOST_TEST(lines() == "/a.js:0 /a.js:0 /a.js:0 /a.js:0");
  BOOST_TEST(run("check").out.find("functions named JS:^ have line 0") != std::string::npos);
}

BOOST_AUTO_TEST_CASE(a_damaged_debug_record_costs_only_its_lines) {
  dump.record(2, logged_at, little_endian(start, 8) + little_endian(1000, 8) + std::string(24, 'x'))
      .load(logged_at, start, "f", text_of(code));
  BOOST_TEST(lines() == "??:0 ??:0 ??:0 ??:0");
  BOOST_TEST(run("check").out.find("debug record at offset 40 is damaged") != std::string::npos);
}

BOOST_AUTO_TEST_CASE(a_file_from_perf_inject_has_the_lines_of_its_load) {
  is_v8 = true;
  logs("JS:*other /b.js:1:1", {{elf_header, 1, "/b.js"}}, 0x6000);
  logs("JS:*hot /a.js:2:1", {{elf_header, 2, "/a.js"}, {elf_header + 2, 3, "/a.js"}});
  vm.maps({.address = start,
           .name = "/tmp/jitted-7-1.so",
           .code = code,
           .symbols = {{"JS:*hot /a.js:2:1", 0, 4}}})
      .runs("", {start});
  record(story);
  BOOST_TEST(listed() == "??:0 ??:0 ??:0 ??:0");
  BOOST_TEST(run("check").out.find("since /tmp/jit-7.dump is not found") != std::string::npos);
  put("/tmp/jit-7.dump", dump_bytes());
  BOOST_TEST(listed() == "/a.js:2 /a.js:2 /a.js:3 /a.js:3");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test

// Code that is copied or moved, with no record that says so.
#include <boost/test/unit_test.hpp>

#include "replay.hpp"

namespace ptsb::test {
namespace {

// Calls through a pointer, and then makes the system call of that number, over and over.
std::string caller_of(const char* system_call) {
  return std::string("ffd0 b8") + system_call + "000000 0f05 ebf5";
}
constexpr const char *mremap = "19", *getpid = "27";

struct Mover : Replay {
  // Runs the code at 0x5000, moves a look-alike over it, and runs that.
  void moves_plugin(const char* system_call, bool has_spare_code = true) {
    synth::Story story;
    synth::Thread thread = story.launches(7, "app");
    thread.maps(linked(0x1000, "/bin/app", caller_of(system_call).c_str()))
        .maps(linked(0x5000, "/lib/plugin.so", "90 90 c3"));
    if (has_spare_code) thread.maps({.address = 0x8000, .code = synth::hex("6690 c3")});
    thread.runs("", {0x5000});
    if (has_spare_code && system_call == mremap) thread.remaps(0x8000, 0x1000, 0x5000);
    thread.runs("", {0x5000}).forks(8).runs("", {0x5000});
    record(story);
  }

  static synth::Mapping linked(std::uint64_t address, const char* name, const char* code) {
    return {.address = address, .name = name, .code = synth::hex(code), .symbols = {{"f", 0}}};
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(moved_code, Mover)

BOOST_AUTO_TEST_CASE(text_on_anonymous_pages_is_decoded_from_its_file_and_marked) {
  const synth::Code code = synth::hex("7401 90 0f05 ebf9");
  synth::Story story;
  synth::Thread thread = story.launches(7, "app").maps(0x1000, "/bin/app", code).runs("T");
  story.waits(5000);
  // The second record is that of mprotect.
  thread.maps(0x1000, "//anon", code).maps(0x1000, "//anon", code).runs("N");
  record(story);
  const Replayed replayed = decode();
  BOOST_TEST(flows_text(replayed.sure) == "\n7: 1000 1003");
  BOOST_TEST(flows_text(replayed.doubtful) == "\n7: 1005 1000 1002 1003");
  BOOST_TEST(mentions(replayed.warnings.at(0), "is taken for a copy"));

  search.ignore_build_ids = true;
  BOOST_TEST(flows_text(decode().sure) == truth());
}

BOOST_AUTO_TEST_CASE(a_heap_that_reaches_beyond_an_old_library_is_no_copy_of_it) {
  synth::Story story;
  synth::Thread thread = story.launches(7, "app").maps(0x1000, "/bin/app", synth::hex("ffd0 0f05"));
  thread.maps(0x5000, "/lib/old.so", synth::hex("90 90 c3"))
      .maps({.address = 0x5000, .code = synth::hex("6690 c3"), .size = 0x3000});
  story.waits(5000);
  thread.runs("", {0x5000});
  record(story);
  BOOST_TEST(decode().gaps == std::set<std::string>{"anonymous_code //anon"});
}

BOOST_AUTO_TEST_CASE(flow_after_mremap_is_uncertain_if_there_was_code_to_move) {
  moves_plugin(mremap);
  const Replayed replayed = decode();
  BOOST_TEST(flows_text(replayed.sure) == "\n7: 1000 5000 5001 5002 1002 1007");
  BOOST_TEST(replayed.doubtful.size() == 2U);
  BOOST_TEST(mentions(replayed.warnings.at(0), "process 7 called mremap"));
  BOOST_TEST(run("stat").status == 3);
}

BOOST_AUTO_TEST_CASE(neither_mremap_nor_spare_code_alone_gives_doubt) {
  moves_plugin(mremap, false);
  expect_exact();
  moves_plugin(getpid);
  expect_exact();
}

BOOST_AUTO_TEST_CASE(the_mremap_of_realloc_moves_no_code) {
  for (const bool by_realloc : {true, false}) {
    synth::Story story;
    synth::Thread thread = story.launches(7, "app");
    thread.maps(linked(0x1000, "/bin/app", "ffd0 0f05"))
        .maps(linked(0x5000, "/lib/libc.so.6", "e801000000 c3 b819000000 0f05 c3"))
        .maps({.address = 0x8000, .code = synth::hex("c3")})
        .runs("", {by_realloc ? 0x5000U : 0x5006U})
        .runs();
    record(story);
    BOOST_TEST(decode().doubtful.empty() == by_realloc);
  }
}

BOOST_AUTO_TEST_CASE(mremap_is_noticed_behind_the_syscall_function) {
  // Each loads EDI, and then calls or jumps through a pointer to a PLT entry.
  for (const std::string branch : {"ffd0 0f05", "ffe0"}) {
    for (const std::string number : {mremap, getpid}) BOOST_TEST_CONTEXT(branch << ' ' << number) {
        const std::string code =
            std::string("e802000000 0f05 bf").append(number).append("000000").append(branch);
        synth::Story story;
        story.launches(7, "app")
            .maps(linked(0x1000, "/bin/app", code.c_str()))
            .maps(linked(0x5000, "/lib/libc.so.6", "ffe1 4889f8 4889f7 0f05 c3"))
            .maps({.address = 0x8000, .code = synth::hex("c3")})
            .runs("", {0x5000, 0x5002})
            .runs();
        record(story);
        BOOST_TEST(decode().doubtful.empty() == (number == getpid));
        BOOST_TEST(run("stat").status == (number == getpid ? 0 : 3));
      }
  }
}

BOOST_AUTO_TEST_CASE(mremap_to_a_fixed_address_can_move_a_library_too) {
  // The flags go in ECX for the C library's function, in R8D for syscall(), and else in R10D.
  const std::pair<std::string, const char*> ways[] = {{"b9", "b819000000 0f05 c3"},
                                                      {"bf19000000 41b8", "4889f8 0f05 c3"},
                                                      {"", "41ba03000000 b819000000 0f05 c3"}};
  for (const auto& [load, callee] : ways) {
    for (const std::string flags : {"01", "03"}) BOOST_TEST_CONTEXT(callee << ' ' << flags) {
        const std::string code = (load.empty() ? "" : load + flags + "000000") + "ffd0 0f05";
        synth::Story story;
        story.launches(7, "app")
            .maps(linked(0x1000, "/bin/app", code.c_str()))
            .maps(linked(0x5000, "/lib/libc.so.6", callee))
            .runs("", {0x5000})
            .runs();
        record(story);
        BOOST_TEST(decode().doubtful.empty() == (!load.empty() && flags == "01"));
      }
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

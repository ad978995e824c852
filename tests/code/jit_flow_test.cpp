#include <boost/test/unit_test.hpp>

#include "replay.hpp"

namespace ptsb::test {
namespace {

// A virtual machine that calls through a pointer and makes a system call, over and over.
struct Jit : Replay {
  static constexpr std::uint64_t heap = 0x50000, other_clock_offset = 77'000'000'000;
  std::string dump_name = "/tmp/jit-7.dump";

  void start(const synth::Options& options = {}, bool tsc = true) {
    stamps_tsc = tsc;
    story = synth::Story(options);
    clock = options.clock;
    dump = JitdumpBuilder({.pid = 7, .tsc = tsc});
    threads = {story.launches(7, "vm").maps(0x1000, "/bin/vm", synth::hex("ffd0 0f05 ebfa"))};
    vm().maps({.address = 0x9000, .name = dump_name}).maps({.address = heap, .size = 0x2000});
  }
  synth::Thread& vm() { return threads.front(); }
  std::uint64_t pause() {
    const Time now = story.waits(5000).now();
    story.waits(5000);
    return stamps_tsc ? raw(clock.to_tsc(now)) : raw(now) + other_clock_offset;
  }
  void compile(std::uint64_t address, const char* code) {
    dump.load(pause(), address, "f", text_of(synth::hex(code)));
    vm().writes_code(address, synth::hex(code));
  }
  void call(std::uint64_t address, const char* outcomes = "") { vm().runs(outcomes, {address}); }
  void finish() {
    record(story);
    put(dump_name, dump.bytes());
  }

  synth::Story story;
  pevent::TimeConv clock;
  bool stamps_tsc = true;
  JitdumpBuilder dump{{}};
  std::vector<synth::Thread> threads;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(generated_code_flow, Jit)

BOOST_AUTO_TEST_CASE(loaded_code_runs_and_then_runs_where_it_was_moved) {
  for (const auto& [mode, options] : timed_modes(true)) BOOST_TEST_CONTEXT(mode) {
      start(options);
      compile(heap, "7501 90 c3");
      call(heap, "N");
      dump.move(pause(), heap, heap + 0x1000, 4);
      vm().writes_code(heap + 0x1000, synth::hex("7501 90 c3"));
      call(heap + 0x1000, "T");
      finish();
      expect_exact();
    }
}

BOOST_AUTO_TEST_CASE(time_tells_apart_code_at_one_address) {
  for (const auto& [mode, options] : timed_modes(false)) BOOST_TEST_CONTEXT(mode) {
      start(options);
      for (const char* code : {"90 90 90 c3", "6690 90 c3", "0f1f00 c3"}) {
        compile(heap, code);
        call(heap);
      }
      finish();
      expect_exact();
    }
}

BOOST_AUTO_TEST_CASE(code_is_replaced_between_two_system_calls) {
  start();
  compile(heap, "90 90 c3");
  vm().runs_to(heap, "", {heap}).runs_to(0x1002).runs().runs_to(heap, "", {heap});
  compile(heap, "6690 c3");
  vm().runs();
  finish();
  const Replayed replayed = decode();
  BOOST_TEST((flows_text(replayed.sure) == truth() || !replayed.doubtful.empty()));
}

BOOST_AUTO_TEST_CASE(a_later_anonymous_mapping_does_not_hide_loaded_code) {
  start();
  compile(heap, "90 90 c3");
  call(heap);
  vm().maps({.address = heap, .size = 0x4000}).writes_code(heap, synth::hex("90 90 c3"));
  call(heap);
  finish();
  expect_exact();
}

BOOST_AUTO_TEST_CASE(a_later_file_does_hide_it) {
  start();
  compile(heap, "90 90 c3");
  call(heap);
  vm().maps(heap, "/lib/plugin.so", synth::hex("6690 c3"));
  call(heap);
  finish();
  expect_exact();
}

BOOST_AUTO_TEST_CASE(a_child_runs_its_parents_code) {
  start();
  compile(heap, "90 90 c3");
  call(heap);
  vm().forks(8).runs("", {heap});
  finish();
  expect_exact();
}

BOOST_AUTO_TEST_CASE(with_another_clock_the_trace_tells_versions_apart) {
  start({}, false);
  compile(heap, "90 c3");
  compile(heap + 0x100, "90 90 c3");
  call(heap);
  call(heap + 0x100);
  compile(heap, "7501 90 7501 90 c3");
  call(heap, "NN");
  finish();
  expect_exact();
}

// The first load follows the announcement closely, and the exit the last load.
BOOST_AUTO_TEST_CASE(with_another_clock_the_records_bound_the_time_of_each_load) {
  start({}, false);
  for (const char* code : {"90 90 c3", "6690 c3", "90 90 c3"}) {
    compile(heap, code);
    story.waits(1'000'000);
    call(heap);
    story.waits(1'000'000);
  }
  compile(heap + 0x100, "c3");
  vm().exits();
  finish();
  expect_exact();
}

BOOST_AUTO_TEST_CASE(with_another_clock_odd_loads_do_not_shift_the_later_ones) {
  for (const bool is_mapped_late : {true, false}) {
    start({}, false);
    compile(heap, "90 90 90 c3");
    call(heap);
    story.waits(300'000);
    compile(heap + 0x100, "c3");
    // It is logged before it is made executable, or with a time from before the load above.
    dump.load(pause() - (is_mapped_late ? 0 : 200'000), 0x70000, "f", "\xc3");
    story.waits(200'000);
    if (is_mapped_late) vm().maps({.address = 0x70000, .size = 0x1000});
    story.waits(1'000'000);
    compile(heap, "0f1f00 c3");
    call(heap);
    vm().exits();
    finish();
    const Replayed replayed = decode();
    BOOST_TEST(replayed.gaps.empty());
    BOOST_TEST(!mentions(flows_text(replayed.sure), "1004 1000 50000 50001"));
  }
}

BOOST_AUTO_TEST_CASE(with_another_clock_versions_that_both_fit_are_uncertain) {
  start({}, false);
  story.waits(1'000'000);
  for (const char* code : {"90 90 c3", "6690 c3"}) {
    compile(heap, code);
    call(heap);
  }
  finish();
  const Replayed replayed = decode();
  BOOST_TEST(!replayed.doubtful.empty());
  BOOST_TEST(!mentions(flows_text(replayed.sure), " 500"));
}

BOOST_AUTO_TEST_CASE(a_jitdump_that_was_deleted_is_found_where_it_was_put_back) {
  const std::string path = std::exchange(dump_name, dump_name + " (deleted)");
  start();
  compile(heap, "90 c3");
  call(heap);
  record(story);
  put(path, dump.bytes());
  expect_exact();
}

BOOST_AUTO_TEST_CASE(a_missing_or_cut_jitdump_is_named) {
  start();
  compile(heap, "90 c3");
  call(heap);
  compile(heap + 0x100, "90 c3");
  call(heap + 0x100);
  record(story);
  BOOST_TEST(decode().gaps.contains("file_missing " + dump_name));

  scratch.write("jit-7.dump", dump.bytes().substr(0, dump.bytes().size() - 1));
  const Replayed replayed = decode();
  BOOST_TEST(replayed.gaps.contains("no_code_in_file " + dump_name));
  BOOST_TEST(mentions(flows_text(replayed.sure), " 50000 50001 "));

  scratch.write("jit-7.dump", dump.bytes());
  expect_exact();
}

BOOST_AUTO_TEST_CASE(a_core_file_has_the_code_of_its_process) {
  const synth::Code function = synth::hex("90 7501 90 c3");
  synth::Thread app = story.launches(7, "app");
  app.maps(0x1000, "/bin/app", synth::hex("ffd0 0f05 ebfa")).maps(heap, "//anon", function);
  app.runs("N", {heap});
  // The mapping grows, and is announced again.
  app.maps({.address = heap, .code = function, .size = 0x2000}).runs("T", {heap});
  record(story);
  BOOST_TEST(decode().gaps.contains("anonymous_code //anon"));

  search.core = scratch.write("core", ElfBuilder::core_of(8).code(heap, text_of(function)).bytes());
  BOOST_TEST(decode().gaps.contains("anonymous_code //anon"));
  search.core = scratch.write("core", ElfBuilder::core_of(7).code(heap, text_of(function)).bytes());
  expect_exact();
}

BOOST_AUTO_TEST_CASE(a_core_file_does_not_have_the_code_from_before_an_exec) {
  synth::Thread app = story.launches(7, "app");
  for (const char* code : {"90 90 0f05", "6690 0f05"}) {
    app.execs("app").maps(heap, "//anon", synth::hex(code)).runs();
  }
  record(story);
  search.core = scratch.write(
      "core", ElfBuilder::core_of(7).code(heap, text_of(synth::hex("6690 0f05"))).bytes());
  const Replayed replayed = decode();
  BOOST_TEST(flows_text(replayed.sure) == "\n7: 50000 50002");
  BOOST_TEST(replayed.gaps == std::set<std::string>{"anonymous_code //anon"});
}

BOOST_AUTO_TEST_CASE(a_load_holds_in_a_file_that_is_mapped_before_it_or_after_it) {
  for (const char* name : {"/tmp/cache (deleted)", "/tmp/cache", "/memfd:jit"})
    BOOST_TEST_CONTEXT(name) {
      for (const bool tsc : {true, false}) {
        start({}, tsc);
        const synth::Mapping cache{.address = heap, .name = name, .code = synth::Code(0x1000)};
        vm().maps(cache);
        compile(heap, "90 c3");
        call(heap);
        compile(heap + 0x1000, "6690 c3");
        vm().maps({.address = heap + 0x1000, .name = name, .code = synth::Code(0x1000)});
        vm().writes_code(heap + 0x1000, synth::hex("6690 c3"));
        call(heap + 0x1000);
        finish();
        expect_exact();
      }
    }
}

BOOST_AUTO_TEST_CASE(a_load_replaces_the_code_of_a_library_and_a_library_that_of_a_load) {
  const auto library = [](const char* name, const char* code) {
    return synth::Mapping{
        .address = heap, .name = name, .code = synth::hex(code), .symbols = {{"f", 0}}};
  };
  start();
  vm().maps(library("/lib/first.so", "90 90 90 c3"));
  call(heap);
  compile(heap, "6690 90 c3");
  call(heap);
  pause();
  vm().maps(library("/lib/second.so", "0f1f00 c3"));
  pause();
  call(heap);
  // What was loaded there does not come back.
  vm().maps({.address = heap, .size = 0x2000});
  finish();
  expect_exact();
  BOOST_TEST(!mentions(run("maps").out, "50000-50004"));
}

// Each CPU's trace is decoded in one go, so the older code is walked between two walks of the
// newer.
BOOST_AUTO_TEST_CASE(a_jump_leads_into_a_load_though_another_cpu_took_it_before_that) {
  start();
  vm().maps(0x7000, "/lib/patched.so", synth::hex("eb00 90 90 c3")).runs("", {0x7004});
  synth::Thread other = vm().spawns(8);
  other.on(1).runs("", {0x7000});
  compile(0x7002, "6690 c3");
  call(0x7000);
  other.runs("", {0x7000});
  finish();
  expect_exact();
}

BOOST_AUTO_TEST_CASE(a_library_that_comes_back_to_its_addresses_replaces_the_loads_there) {
  constexpr std::uint64_t base = 0x80000, second_page = base + 0x1000;
  synth::Code code(0x1000, 0xcc);
  code.insert(code.end(), {0x90, 0x90, 0xc3});
  const synth::Mapping library{
      .address = base, .name = "/lib/plugin.so", .code = code, .symbols = {{"f", 0}}};
  start();
  // No record says that it was unmapped, so its first page seems to stay.
  vm().maps(library).maps({.address = second_page, .size = 0x2000});
  compile(second_page, "6690 c3");
  call(second_page);
  pause();
  vm().maps(library);
  pause();
  call(second_page);
  finish();
  expect_exact();
}

BOOST_AUTO_TEST_CASE(what_perf_injected_holds_under_a_later_record_of_the_heap) {
  start();
  vm().maps({.address = heap, .name = "/tmp/jitted-7-1.so", .code = synth::hex("90 c3"), .size = 2})
      .maps({.address = heap, .size = 0x4000})
      .writes_code(heap, synth::hex("90 c3"));
  pause();
  call(heap);
  finish();
  expect_exact();
}

BOOST_AUTO_TEST_CASE(last_shows_the_interrupted_instruction_of_the_code_that_was_there) {
  start();
  compile(heap, "90 0f0b");
  pause();
  vm().maps({.address = heap,
             .name = "/lib/late.so",
             .code = synth::hex("90 8b00"),
             .symbols = {{"f", 0}}});
  pause();
  vm().runs_to(heap + 1, "", {heap}).interrupted().exits();
  finish();
  BOOST_TEST(mentions(run("last").out, "before `mov eax, [rax]`"), run("last").out);
}

BOOST_AUTO_TEST_CASE(a_patch_that_was_not_logged_is_blamed_on_the_jitdump_and_not_on_its_caller) {
  start();
  vm().maps(0x3000, "/lib/runtime.so", synth::hex("e9fbcf0400"));  // jumps to the heap
  compile(heap, "ffe0");
  vm().writes_code(heap, synth::hex("7400 c3"));
  vm().runs("T", {0x3000});
  finish();
  BOOST_TEST(decode().gaps == std::set<std::string>{"mismatch /tmp/jit-7.dump"});
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

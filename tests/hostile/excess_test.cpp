// Each recording here is small, and would take minutes or gigabytes if two of its counts
// multiplied.
#include "code/file_builders.hpp"
#include "crafted.hpp"

namespace ptsb::test {
namespace {

using namespace packet;

void check_instructions(const Outcome& outcome, int status, std::uint64_t count) {
  BOOST_TEST(outcome.status == status, outcome.err);
  BOOST_TEST(contains(outcome.out, "e,\"instructions\":" + std::to_string(count) + ','));
}

void check_gap(const Outcome& outcome, const std::string& cause) {
  BOOST_TEST(outcome.status == 3, outcome.err);
  BOOST_TEST(contains(outcome.out, "\"cause\":\"" + cause + '"'));
}

// Threads 1 and 2 take turns, `step` nanoseconds apart.
void add_switches(Crafted& recording, std::uint32_t count, std::uint64_t step) {
  recording.fork(1, 2, 3);
  for (std::uint32_t i = 0; i < count; ++i) {
    recording.add(pevent::Switch{pevent::misc_bit::switch_out}, 10 + i * step, 1 + i % 2);
    recording.add(pevent::Switch{}, 10 + i * step, 2 - i % 2);
  }
}

}  // namespace

BOOST_AUTO_TEST_SUITE(excess)

BOOST_AUTO_TEST_CASE(thousands_of_cpus_run_at_once) {
  Crafted recording({});
  for (std::uint32_t cpu = 1; cpu <= 4096; ++cpu) {
    recording.fork(1, cpu + 1, 3);
    recording.add(pevent::ItraceStart{pevent::Pid{1}, pevent::Tid{cpu + 1}}, 4, cpu + 1, cpu);
    recording.trace(psb(10) + visit() + tsc(1000) + visit(), cpu);
  }
  check_instructions(recording.stat(), 0, 4096ULL * 10);
}

BOOST_AUTO_TEST_CASE(code_that_loops_for_ever_is_a_gap_each_time) {
  const std::string rare_packet = spelled("02c8 0000000000");
  for (const std::string_view code : {"ebfe", "90 eb00 90 e8f7ffffff"}) {
    for (const std::string& turn :
         {enable(0x1000) + disable(), enable(0x1000) + target(0x1000) + disable(),
          rare_packet + enable(0x1000) + target(0x1000) + disable()}) {
      Crafted recording({.code = code});
      recording.trace(psb(10) + repeated(turn, 1000));
      const Outcome outcome = recording.stat();
      check_gap(outcome, "endless_loop");
      check_instructions(outcome, 3, 0);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_file_too_large_for_the_address_space_is_not_called_missing) {
  if (std::string_view(PTSB_ADDRESS_LIMIT) == "unlimited") return;
  Crafted recording({});
  recording.trace(psb(10) + visit());
  BOOST_REQUIRE_EQUAL(recording.run("find sysroot -type f -exec truncate -s 3G {} +").status, 0);
  const Outcome outcome = recording.stat();
  BOOST_TEST(outcome.status == 1);
  BOOST_TEST(outcome.err == "ptsb: out of memory\n");
}

BOOST_AUTO_TEST_CASE(a_long_chain_of_jumps_is_no_loop) {
  const std::string code = repeated("eb00", 2000) + std::string(Crafted::program);
  for (const std::string& rare_packet : {std::string(), spelled("02c8 0000000000")}) {
    Crafted recording({.code = code});
    recording.trace(psb(10) + rare_packet + visit() + visit());
    check_instructions(recording.stat(), 0, 2ULL * 2005);
  }
}

BOOST_AUTO_TEST_CASE(libipt_follows_any_number_of_jumps_backwards) {
  // After the first, each jump leads to the one before it, and the last to the program.
  const std::string code =
      "e9 65ea0100" + std::string(Crafted::program) + "ebf9" + repeated("ebfc", 0xf530);
  Crafted recording({.code = code});
  recording.map(1, 0x1000, 0x20000, "/program", 1);
  recording.trace(psb(10) + spelled("02c8 0000000000") + visit());
  check_instructions(recording.stat(), 0, 0xf532 + 5);
}

BOOST_AUTO_TEST_CASE(many_times_and_events_with_no_branch_between) {
  Crafted recording({});
  recording.trace(psb(10) + enable(0x1000) + repeated(tsc(11), 100'000) +
                  repeated(spelled("02030100 02030200"), 30'000) + '\x0c' + disable());
  check_instructions(recording.stat(), 0, 5);
}

BOOST_AUTO_TEST_CASE(trace_with_no_psb_is_a_gap_even_after_zeros) {
  Crafted recording({});
  recording.trace(std::string(20'000, '\0') + visit());
  check_gap(recording.stat(), "trace_missing");
}

BOOST_AUTO_TEST_CASE(trace_of_nothing_but_psbs_is_damaged) {
  Crafted recording({});
  recording.trace(repeated(spelled("0282"), 100'000));
  check_gap(recording.stat(), "trace_damaged");
}

BOOST_AUTO_TEST_CASE(snapshots_that_nearly_match_everywhere_contradict_each_other) {
  Crafted recording({.snapshot = true});
  const std::string periods = repeated(psb(10), 40'000);
  recording.trace(psb(10) + visit() + periods + periods);
  recording.trace(psb(11) + visit() + periods + periods);
  const Outcome outcome = recording.stat();
  check_gap(outcome, "trace_damaged");
  check_instructions(outcome, 3, 5);
}

BOOST_AUTO_TEST_CASE(trace_that_fits_any_of_many_switches_is_uncertain) {
  Crafted recording({});
  add_switches(recording, 20'000, 0);
  recording.trace(repeated(psb(10) + repeated(visit() + tsc(10), 100), 5));
  const Outcome outcome = recording.stat();
  check_instructions(outcome, 3, 2500);
  BOOST_TEST(contains(outcome.out, "\"uncertain\":2500,"));
}

BOOST_AUTO_TEST_CASE(many_children_cover_all_that_they_inherit) {
  Crafted recording({});
  for (std::uint64_t i = 0; i < 10'000; ++i)
    recording.map(1, 0x10000 + 0x2000 * i, 0x1000, "//anon", 3);
  for (std::uint32_t child = 2; child < 10'000; ++child) {
    recording.fork(child, child, 4);
    recording.map(child, 0x10000, 1ULL << 40, "//anon", 5);
  }
  recording.trace(psb(10) + visit());
  check_instructions(recording.stat(), 0, 5);
}

BOOST_AUTO_TEST_CASE(many_children_inherit_many_losses) {
  Crafted recording({.per_cpu = false});
  for (std::uint32_t i = 0; i < 13'000; ++i) {
    recording.add(pevent::Aux{.flags = pevent::aux_flag::overwrite}, 10 + 4ULL * i);
    recording.add(pevent::Lost{.lost = 1}, 11 + 4ULL * i);
    recording.fork(i + 2, i + 2, 100'000);
  }
  recording.trace(psb(5) + visit());
  check_instructions(recording.stat(), 3, 5);
}

BOOST_AUTO_TEST_CASE(a_jitdump_that_all_announce_is_over_the_limit_for_the_last) {
  Crafted recording({});
  JitdumpBuilder dump({.pid = 2});
  for (int load = 0; load < 2000; ++load) dump.load(4, 0x100000, "f", "\x0f\x05");
  recording.write("sysroot/jit-2.dump", dump.bytes());
  for (std::uint32_t pid = 5000; pid > 0; --pid) recording.map(pid, 0x9000, 1, "/jit-2.dump", 3);
  recording.map(1, 0x100000, 0x1000, "//anon", 3);
  recording.trace(psb(10) + enable(0x100000) + disable());
  check_gap(recording.stat(), "anonymous_code");
}

BOOST_AUTO_TEST_CASE(patched_kernel_code_that_is_mapped_again_and_again_is_refused) {
  constexpr std::uint64_t text = 0xffff'ffff'8100'0000;
  const synth::Code nop = synth::hex("90");
  Crafted recording({});
  for (int i = 0; i < 20'000; ++i) recording.map(raw(pevent::no_pid), text, 1 << 20, "/m.ko", 3);
  for (std::uint64_t i = 0; i < 64; ++i)
    recording.add(pevent::TextPoke{pevent::Address{text + 2 * i}, nop, nop}, 4);
  const Outcome outcome = recording.stat();
  BOOST_TEST(outcome.status == 1);
  BOOST_TEST(contains(outcome.err, "perf.data: offset 0x"));
  BOOST_TEST(contains(outcome.err, "mapped anew too many times"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

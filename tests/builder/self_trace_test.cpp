// What a program needs to decode its own trace: rings, its own code, and the event's clocks.
#include <linux/perf_event.h>
#include <sys/mman.h>

#include <cstring>
#include <fstream>

#include "ptsb-builder.h"
#include "rig.hpp"

// A NOP and a SYSCALL, in this program's file.
asm(".pushsection .text; .globl own_text; .type own_text, @function\n"
    "own_text: nop; syscall; .size own_text, 3; .popsection");
extern "C" const char own_text[];

namespace ptsb::test {
namespace {

std::uint64_t address_of(const void* pointer) { return reinterpret_cast<std::uint64_t>(pointer); }

std::string in_hex(std::uint64_t number) {
  return (std::ostringstream() << std::hex << number).str();
}

// A ring as the processor leaves it after `written` bytes of the trace.
std::vector<std::uint8_t> ring_after(const Packets& trace, std::size_t written, std::size_t size) {
  std::vector<std::uint8_t> ring(size);
  for (std::size_t at = 0; at < written; ++at) ring[at % size] = trace.bytes[at];
  return ring;
}

// Each round has a PSB, and makes the system call at an address of its own.
struct Rounds : TwoProcesses {
  static constexpr std::size_t ring_size = 128, round_size = 38;

  Rounds() {
    std::string calls;
    for (std::uint64_t round = 0; round < 12; ++round) {
      calls += "0f05";
      trace.psb(100 + round).enable(0x1000 + 2 * round).disable();
    }
    BOOST_REQUIRE_EQUAL(trace.size(), 12 * round_size);
    memory->code["calls"] = synth::hex(calls);
    builder.map(at_start, red, page(0x1000, "calls"));
    builder.switch_to(at_start, cpu, red_thread);
  }

  Rounds& read_after(std::size_t written) {
    builder.add_ring(buffer, ring_after(trace, written, ring_size), written % ring_size);
    return *this;
  }
  std::string listing() {
    return decode(builder.build({.providers = {memory}}).value()).listing(1);
  }
};

// The ring of an event with `write_backward`, as the kernel fills it.
struct MmapRing {
  MmapRing() {
    page.data_offset = offsetof(MmapRing, words);
    page.data_size = sizeof words;
  }
  void note(std::uint64_t begin, std::uint64_t time) {
    const std::uint64_t record[] = {PERF_RECORD_MMAP | 56ULL << 48, 0, begin, 4096, 0, 'x', time};
    page.data_head -= sizeof record;
    for (std::size_t at = 0; at < std::size(record); ++at)
      words[(page.data_head / 8 + at) % std::size(words)] = record[at];
  }

  perf_event_mmap_page page{};
  std::uint64_t words[16]{};
};

// This process, with a page of JIT code: a long NOP and a SYSCALL.
struct ThisProcess {
  ThisProcess() {
    BOOST_REQUIRE(memory != MAP_FAILED);
    std::memcpy(memory, "\x66\x90\x0f\x05", 4);
    builder.add_thread(Pid{1}, Tid{1});
  }
  ThisProcess(const ThisProcess&) = delete;
  ThisProcess& operator=(const ThisProcess&) = delete;
  ~ThisProcess() { ::munmap(memory, 4096); }

  Recording build(const perf_event_mmap_page* mmaps = nullptr) {
    builder.map_own_code(Pid{1}, mmaps);
    builder.add_trace(builder.add_thread_buffer(Tid{1}), {trace.bytes});
    return builder.build().value();
  }
  void run(std::uint64_t tsc, std::uint64_t at) {
    trace.psb(tsc).enable(at).disable().tsc(tsc + 1);
  }

  void* memory =
      ::mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::uint64_t jit = address_of(memory), text = address_of(own_text);
  std::string jit_flow = in_hex(jit) + ' ' + in_hex(jit + 2);
  std::string text_flow = in_hex(text) + ' ' + in_hex(text + 1);
  RecordingBuilder builder;
  Packets trace;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(rings, Rounds)

BOOST_AUTO_TEST_CASE(a_ring_that_has_not_wrapped_lacks_nothing_at_its_start) {
  BOOST_TEST(read_after(2 * round_size).listing() == "1000 1002 #snapshot_edge");
}

BOOST_AUTO_TEST_CASE(an_unused_ring_has_no_flow) { BOOST_TEST(read_after(0).listing() == ""); }

// So the head and the end of the ring cut a PSB, and every other packet, at each of its bytes.
BOOST_AUTO_TEST_CASE(a_ring_that_wrapped_has_each_round_whose_psb_is_whole) {
  for (std::size_t written = ring_size; written <= 2 * ring_size + round_size; ++written) {
    std::string expected = "#snapshot_edge ";
    for (std::size_t round = 0; (round + 1) * round_size <= written; ++round) {
      if (round * round_size + ring_size >= written) expected += in_hex(0x1000 + 2 * round) + ' ';
    }
    BOOST_TEST(Rounds().read_after(written).listing() == expected + "#snapshot_edge", written);
  }
}

BOOST_AUTO_TEST_CASE(zeros_after_the_head_are_not_enough_to_say_that_nothing_was_overwritten) {
  std::vector<std::uint8_t> ring = ring_after(trace, 2 * round_size, ring_size);
  ring.erase(ring.begin(), ring.begin() + 5);
  builder.add_ring(buffer, ring, 2 * round_size - 5);
  BOOST_TEST(listing() == "#snapshot_edge 1002 #snapshot_edge");
}

BOOST_AUTO_TEST_CASE(later_readings_are_joined_where_they_overlap_and_not_elsewhere) {
  read_after(2 * round_size).read_after(4 * round_size).read_after(12 * round_size);
  BOOST_TEST(listing() == "1000 1002 1004 1006 #snapshot_edge 1012 1014 1016 #snapshot_edge");
}

BOOST_AUTO_TEST_CASE(a_head_outside_the_ring_is_refused) {
  builder.add_ring(buffer, ring_after(trace, 0, 16), 17);
  BOOST_TEST(builder.status().error().cause ==
             "call 6, add_ring(): the head 0x11 is past the end of the ring, at 0x10");
}

BOOST_AUTO_TEST_CASE(a_ring_has_no_offsets_to_place_a_change_at) {
  read_after(ring_size).builder.unmap(TraceOffset{buffer, 5}, red, Address{0x1000},
                                      Address{0x2000});
  BOOST_TEST(builder.build().error().cause ==
             "call 8, build(): a ring does not say how much was written, so changes need times");
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_FIXTURE_TEST_SUITE(own_code, ThisProcess)

BOOST_AUTO_TEST_CASE(code_comes_from_files_and_from_memory) {
  run(100, text);
  run(200, jit);
  BOOST_TEST(decode(build()).listing(1) == text_flow + ' ' + jit_flow);
}

BOOST_AUTO_TEST_CASE(memory_that_is_gone_when_it_is_needed_is_a_gap) {
  run(100, jit);
  const Recording recording = build();
  ::mprotect(memory, 4096, PROT_NONE);
  BOOST_TEST(decode(recording).listing(1) == "#no_code_in_file");
}

BOOST_AUTO_TEST_CASE(trace_from_before_a_mapping_is_not_read_with_its_code) {
  MmapRing mmaps;
  mmaps.note(jit, 50);
  mmaps.note(jit, 250);
  run(100, text);
  run(200, jit);
  run(300, jit);
  BOOST_TEST(decode(build(&mmaps.page)).listing(1) == text_flow + " #no_mapping " + jit_flow);
}

BOOST_AUTO_TEST_CASE(no_code_is_known_before_the_oldest_record_of_a_ring_that_wrapped) {
  MmapRing mmaps;
  for (const std::uint64_t time : {120U, 150U, 250U}) mmaps.note(0x1000, time);
  run(100, text);
  run(200, jit);
  BOOST_TEST(decode(build(&mmaps.page)).listing(1) == "#no_mapping " + jit_flow);
}

BOOST_AUTO_TEST_CASE(a_ring_that_is_written_forwards_is_refused) {
  MmapRing mmaps;
  mmaps.page.data_head = 56;
  builder.map_own_code(Pid{1}, &mmaps.page);
  BOOST_TEST(builder.status().error().cause ==
             "call 2, map_own_code(): the event for mappings needs `write_backward`, and a ring");
}

BOOST_AUTO_TEST_CASE(in_c_times_are_by_the_clock_of_the_events_page_if_it_has_one) {
  run(100, jit);
  const auto ring = ring_after(trace, trace.size(), 256);
  for (const bool has_clock : {true, false}) {
    perf_event_mmap_page page{};
    page.cap_user_time_zero = has_clock;
    page.time_mult = 6;
    page.time_shift = 1;
    page.time_zero = 5000;
    ptsb_builder* own = nullptr;
    ptsb_recording* recording = nullptr;
    ptsb_flow* flow = nullptr;
    BOOST_REQUIRE_EQUAL(ptsb_builder_alloc_for_event(&own, 9 << 14, &page), 0);
    ptsb_builder_add_thread(own, 1, 1, nullptr);
    ptsb_builder_map_own_code(own, 1, nullptr);
    ptsb_builder_add_thread_buffer(own, 1);
    ptsb_builder_add_ring(own, 0, ring.data(), ring.size(), trace.size(), 200);
    BOOST_REQUIRE_EQUAL(ptsb_builder_build(own, &recording, nullptr), 0);
    BOOST_REQUIRE_EQUAL(ptsb_flow_alloc(&flow, recording, nullptr), 0);
    ptsb_item item{sizeof item};
    while (ptsb_flow_next(flow, &item) == 0 && item.kind != ptsb_item_run) continue;
    BOOST_TEST(item.address == jit);
    BOOST_TEST(item.time == (has_clock ? 5300U : 0U));
    pt_config config;
    pt_config_init(&config);
    BOOST_TEST(ptsb_recording_config(recording, 0, &config) == 0);
    BOOST_TEST(config.mtc_freq == 9);
    ptsb_flow_free(flow);
    ptsb_recording_free(recording);
    ptsb_builder_free(own);
  }
}

BOOST_AUTO_TEST_CASE(the_processor_is_the_one_that_linux_reports) {
  std::map<std::string, std::string> facts;
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line) && !line.empty();)
    facts[line.substr(0, line.find('\t'))] = line.substr(line.find(':') + 1);
  const pt_cpu cpu = own_pt_config().cpu;
  const bool is_intel = facts["vendor_id"] == " GenuineIntel";
  BOOST_TEST(cpu.vendor == (is_intel ? pcv_intel : pcv_unknown));
  BOOST_TEST(cpu.family == (is_intel ? std::stoi(facts["cpu family"]) : 0));
  BOOST_TEST(cpu.model == (is_intel ? std::stoi(facts["model"]) : 0));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test

// The builder and the code provider in C.
#include "ptsb-builder.h"
#include "rig.hpp"

namespace ptsb::test {
namespace {

// The mapping's offset picks the code. The third has none, and the fourth fails.
int read_code(const ptsb_mapped_range* mapping, std::uint64_t, ptsb_code* code, void* programs) {
  if (mapping->offset >= 2) return mapping->offset == 2 ? -pte_nomap : -pte_bad_image;
  const synth::Code& bytes = static_cast<const synth::Code*>(programs)[mapping->offset];
  *code = {sizeof *code, mapping->begin, bytes.data(), bytes.size()};
  return 0;
}

struct CBuilder {
  CBuilder() {
    const ptsb_processor doubling{.size = sizeof doubling, .time_mult = 2};
    BOOST_REQUIRE_EQUAL(ptsb_builder_alloc(&builder, &doubling), 0);
    BOOST_REQUIRE_EQUAL(ptsb_builder_add_cpu_buffer(builder, 5), 0);
    ptsb_builder_add_thread(builder, 1, 1, "sh");
    ptsb_builder_switch_to(builder, ptsb_at_start(), 5, 1);
  }
  CBuilder(const CBuilder&) = delete;
  CBuilder& operator=(const CBuilder&) = delete;
  ~CBuilder() {
    ptsb_flow_free(flow);
    ptsb_recording_free(recording);
    ptsb_builder_free(builder);
  }

  int map(ptsb_when when, std::uint32_t pid, std::uint64_t program) const {
    const ptsb_code_mapping mapping{sizeof mapping, 0x1000, 0x2000, "ram", program};
    return ptsb_builder_map(builder, when, pid, &mapping);
  }

  // Each run as comm:tid:first length, each gap by its name, and then how the flow ended.
  std::string listing() {
    const ptsb_chunk chunk{sizeof chunk, trace.bytes.data(), trace.bytes.size()};
    ptsb_builder_add_trace(builder, 0, &chunk);
    const ptsb_code_provider provider{sizeof provider, programs, read_code};
    const ptsb_code_provider* const providers[] = {&provider};
    const ptsb_search search{.size = sizeof search, .providers = providers, .provider_count = 1};
    if (ptsb_builder_build(builder, &recording, &search) != 0) return ptsb_last_error();
    BOOST_REQUIRE_EQUAL(ptsb_flow_alloc(&flow, recording, nullptr), 0);
    std::ostringstream text;
    ptsb_item item{sizeof item};
    int status = 0;
    while ((status = ptsb_flow_next(flow, &item)) == 0) {
      if (item.kind == ptsb_item_run)
        text << item.comm << ':' << item.tid << ':' << +item.lengths[0] << ' ';
      if (item.kind == ptsb_item_gap) text << item.name << ' ';
    }
    if (status != -pte_eos) return text.str() + ptsb_last_error();
    ptsb_completeness result{sizeof result};
    BOOST_REQUIRE_EQUAL(ptsb_flow_completeness(flow, &result), 0);
    text << (result.is_complete != 0 ? "complete" : "lost " + std::to_string(result.losses));
    return text.str();
  }

  synth::Code programs[2] = {synth::hex("90 0f05"), synth::hex("6690 0f05")};
  Packets trace;
  ptsb_builder* builder = nullptr;
  ptsb_recording* recording = nullptr;
  ptsb_flow* flow = nullptr;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(c_builder, CBuilder)

BOOST_AUTO_TEST_CASE(changes_by_time_go_through_the_clock) {
  map(ptsb_at_start(), 1, 0);
  ptsb_builder_fork(builder, ptsb_at_tsc(110), 1, 2);
  ptsb_builder_exec(builder, ptsb_at_time(222), 2, "ls");
  map(ptsb_at_time(224), 2, 1);
  ptsb_builder_clone(builder, ptsb_at_time(226), 2, 3);
  ptsb_builder_rename(builder, ptsb_at_time(228), 3, "helper");
  ptsb_builder_exit(builder, ptsb_at_time(230), 1);
  ptsb_builder_switch_to(builder, ptsb_at_time(232), 5, 3);
  trace.psb(100).enable(0x1000).disable().tsc(105).tsc(120).enable(0x1000).disable();
  BOOST_TEST(listing() == "sh:1:1 helper:3:2 complete");

  pt_sb_session* session = nullptr;
  BOOST_TEST(ptsb_recording_session(recording, 0, nullptr, &session) == -pte_not_supported);
}

BOOST_AUTO_TEST_CASE(missing_code_makes_the_result_incomplete) {
  map(ptsb_at_start(), 1, 2);
  trace.psb().enable(0x1000).disable();
  ptsb_builder_unmap(builder, ptsb_at_offset(0, trace.size()), 1, 0x1000, 0x2000);
  trace.enable(0x1000).disable();
  BOOST_TEST(listing() == "no_code_in_file no_mapping lost 2");
}

BOOST_AUTO_TEST_CASE(a_providers_error_ends_the_flow) {
  map(ptsb_at_start(), 1, 3);
  trace.psb().enable(0x1000).disable();
  BOOST_TEST(listing() == "ram: its code provider failed at address 0x1000: bad image");
}

BOOST_AUTO_TEST_CASE(a_wrong_call_fails_at_once_and_again_at_the_end) {
  BOOST_TEST(map(ptsb_at_start(), 9, 0) == -pte_invalid);
  BOOST_TEST(listing() == "call 4, map(): there is no process 9");
}

BOOST_AUTO_TEST_CASE(so_does_a_wrong_argument) {
  BOOST_TEST(ptsb_builder_map(builder, ptsb_at_start(), 1, nullptr) == -pte_invalid);
  BOOST_TEST(ptsb_builder_exit(builder, {99, 0, 0}, 1) == -pte_invalid);
  BOOST_TEST(listing() == "call 4, map(): a struct is null, or its size is not set");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test

// Where blocks end, and how both walkers get through instructions that libipt does not know.
#include "walk/blocks.hpp"

#include <fmt/format.h>
#include <intel-pt.h>

#include <boost/test/unit_test.hpp>

#include "flow/decoded.hpp"
#include "pevent/sideband_records.hpp"

namespace ptsb::test {
namespace {

using synth::hex;

struct FirstBlock {
  explicit FirstBlock(const std::string& bytes) : code(hex(bytes)) {}

  synth::Code code;
  CodeFile file{.bytes = code};
  flow::SharedBlocks shared;
  flow::BlockCache cache{shared};
  const flow::BlockNode& node = *cache.block(cache.section(file, 0, code.size(), Mode::bits64), 0);
};

// Code at any address, and a trace that is written packet by packet. The stories of synth cannot
// run 16-bit code, or instructions that Zydis does not know.
class HandMade {
 public:
  HandMade(Mode mode, std::uint64_t start) {
    put({.type = ppt_psb});
    pt_packet exec{.type = ppt_mode};
    exec.payload.mode = {pt_mol_exec, {.exec = {mode == Mode::bits64, mode == Mode::bits32}}};
    put(exec).put({.type = ppt_psbend}).put_ip(ppt_tip_pge, start);
  }

  // Code that is put at the same offset of another 64 KiB is the same file.
  HandMade& code(std::uint64_t address, const std::string& bytes) {
    std::ranges::copy(hex(bytes), &file_.at(address % file_.size()));
    return maps(address - address % file_.size());
  }
  HandMade& maps(std::uint64_t address) {
    const pevent::Mmap mmap{Pid{1}, Tid{1}, Address{address}, file_.size(), 0, "/code"};
    append(records_, mmap, {}, {}).value();
    return *this;
  }
  HandMade& taken() { return put({.type = ppt_tnt_8, .payload = {.tnt = {1, 1}}}); }
  HandMade& tip(std::uint64_t address) { return put_ip(ppt_tip, address); }

  // Ends the trace at the next far branch.
  std::string listing() {
    put({.type = ppt_tip_pgd, .payload = {.ip = {pt_ipc_suppressed, 0}}});
    const Scratch sysroot;
    sysroot.write("/code", pevent::as_text(file_));
    const RawRecording raw{.buffers = {{.trace = trace_, .tid = Tid{1}}}, .records = records_};
    return decode(Recording::from_raw(raw, {.sysroot = sysroot.path()}).value()).listing(1);
  }

 private:
  HandMade& put_ip(pt_packet_type type, std::uint64_t address) {
    return put({.type = type, .payload = {.ip = {pt_ipc_sext_48, address}}});
  }
  HandMade& put(const pt_packet& packet) {
    std::uint8_t bytes[16];
    pt_config config;
    pt_config_init(&config);
    config.begin = std::begin(bytes);
    config.end = std::end(bytes);
    pt_encoder* encoder = pt_alloc_encoder(&config);
    const int size = pt_enc_next(encoder, &packet);
    pt_free_encoder(encoder);
    BOOST_REQUIRE(size > 0);
    trace_.insert(trace_.end(), bytes, bytes + size);
    return *this;
  }

  synth::Code file_ = synth::Code(0x10000, 0xff);
  std::vector<std::uint8_t> records_, trace_;
};

}  // namespace

BOOST_AUTO_TEST_SUITE(blocks)

BOOST_AUTO_TEST_CASE(mov_to_cr3_ends_its_block) {
  const FirstBlock cr3("90 0f22d8 90 c3");
  BOOST_TEST(cr3.node.size == 4);
  BOOST_TEST(cr3.node.writes_cr3);
  BOOST_TEST((cr3.node.ending == Ending::none));

  const FirstBlock others("0f22e0 0f20d8 c3");  // to CR4, and from CR3
  BOOST_TEST(others.node.size == 7);
  BOOST_TEST(!others.node.writes_cr3);
}

BOOST_AUTO_TEST_CASE(software_interrupts_are_told_from_other_far_calls) {
  for (const std::string call : {"cd80", "cc", "f1", "0f05", "ff18"}) {
    const FirstBlock block("90" + call + "90");
    BOOST_TEST((block.node.ending == Ending::far_call));
    BOOST_TEST(block.node.is_software_interrupt == (call != "0f05" && call != "ff18"));
  }
}

BOOST_AUTO_TEST_CASE(both_walkers_get_past_instructions_that_are_newer_than_libipt) {
  // REX2, EVEX's map 4, and map 7 of VEX and of EVEX
  for (const std::string code :
       {"d511bf78563412", "62fc7d1081c13412", "c4e77bf8c078563412", "62ff7e08f8c078563412"}) {
    HandMade trace(Mode::bits64, 0x1000);
    const std::uint64_t address = 0x1010 - hex(code).size();
    trace.code(0x1000, "ffe0").code(address, code + "7401 90 0f05").tip(address).taken();
    BOOST_TEST(trace.listing() == fmt::format("1000 {:x} 1010 1013", address));
  }
}

BOOST_AUTO_TEST_CASE(jmpabs_and_the_returns_of_fred_each_use_a_tip) {
  HandMade trace(Mode::bits64, 0x1000);
  trace.code(0x1000, "d500a1 0020000000000000").tip(0x2000);
  trace.code(0x2000, "f20f01ca").tip(0x3000).code(0x3000, "f30f01ca").tip(0x4000);
  trace.code(0x4000, "f30f01ec").tip(0x5000).code(0x5000, "0f01ca 0f05");
  BOOST_TEST(trace.listing() == "1000 2000 3000 4000 5000 5003");
}

BOOST_AUTO_TEST_CASE(a_stray_jump_into_the_missing_kernel_hides_no_user_code) {
  HandMade trace(Mode::bits64, 0x1000);
  trace.code(0x1000, "e90000ffff").tip(0x22000).code(0x22000, "90 0f05");
  BOOST_TEST(trace.listing() == "1000 #kernel_missing 22000 22001");
}

BOOST_AUTO_TEST_CASE(a_branch_in_16_bit_code_wraps_around_in_its_64_kib) {
  HandMade trace(Mode::bits16, 0xfe000);
  trace.code(0xfe000, "e9fd2f").code(0xf1000, "0f84fcdf").taken().code(0xff000, "cd10");
  BOOST_TEST(trace.listing() == "fe000 f1000 ff000");
}

BOOST_AUTO_TEST_CASE(a_16_bit_branch_in_32_bit_code_clears_the_upper_half_wherever_it_is_mapped) {
  HandMade trace(Mode::bits32, 0x1000);
  trace.code(0x1000, "66e9fc0f").code(0x2000, "7400 ffe0").taken().tip(0x51000);
  trace.maps(0x50000).taken().tip(0x3000).code(0x3000, "cd80");
  BOOST_TEST(trace.listing() == "1000 2000 2002 51000 2000 2002 3000");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

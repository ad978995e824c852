// Instructions that are newer than Zydis, and bytes that are no instruction.
#include <array>
#include <boost/test/unit_test.hpp>

#include "references.hpp"
#include "report/disassembly.hpp"
#include "sideband/synth.hpp"

namespace ptsb::test {
namespace {

using synth::hex;

// Decodes the bytes with others after them, so that too great a length shows.
std::string reading_of(const std::string& bytes, Mode mode = Mode::bits64) {
  return describe(flow::decode_instruction(hex(bytes + std::string(32, '0')), mode));
}

void check_lengths(std::initializer_list<std::string> instructions) {
  for (const std::string& bytes : instructions) {
    BOOST_TEST_CONTEXT(bytes) {
      BOOST_TEST(reading_of(bytes) == std::to_string(hex(bytes).size()) + " none");
    }
  }
}

void check_refused(std::initializer_list<std::string> all, Mode mode = Mode::bits64) {
  for (const std::string& bytes : all) {
    BOOST_TEST_CONTEXT(bytes) { BOOST_TEST(reading_of(bytes, mode) == "refused"); }
  }
}

}  // namespace

BOOST_AUTO_TEST_SUITE(instructions)

// The bytes of named instructions are those that GNU as 2.46 gives.
BOOST_AUTO_TEST_CASE(rex2_keeps_the_operands_of_the_legacy_opcode) {
  check_lengths({
      "d558 01 c8",                // add r16, r17
      "d511 bf 78563412",          // mov r31d, 0x12345678
      "d518 b8 8877665544332211",  // mov r16, 0x1122334455667788
      "66 d510 b8 3412",           // mov r16w, 0x1234
      "d5f8 af 8491 00100000",     // imul r16, [r17+r18*4+0x1000]
      "d590 ba e4 03",             // bt r20d, 3
      "f0 d510 01 00",             // lock add [r16], eax
      "d508 50",                   // pushp rax
      "d510 8f 00",                // pop [r16]
  });
  BOOST_TEST(reading_of("f3 d598 ae e0") == "5 none ptwrite");
  BOOST_TEST(reading_of("d590 22 d8") == "4 none writes_cr3");
  BOOST_TEST(reading_of("d50a", Mode::bits32) == "2 none");  // aad
}

BOOST_AUTO_TEST_CASE(evex_map_4_has_the_immediates_of_the_legacy_instructions) {
  check_lengths({
      "62ecfc10 01 d1",           // add r16, r17, r18
      "62fcfc10 81 c1 78563412",  // add r16, r17, 0x12345678
      "62fc7d10 81 c1 3412",      // add r16w, r17w, 0x1234
      "62fcfc0c 83 c0 01",        // {nf} add r16, 1
      "62ecfc0c 69 c1 45230100",  // {nf} imul r16, r17, 0x12345
      "62fcfc0c c1 e0 03",        // {nf} shl r16, 3
      "62ecfc0c 24 c8 03",        // {nf} shld r16, r17, 3
      "62fcfc0c f7 d8",           // {nf} neg r16
      "62fcc404 81 f8 34120000",  // ccmpz r16, 0x1234
      "62fc4404 f6 c0 01",        // ctestz r16b, 1
      "62fc4404 f7 c0 34120000",  // ctestz r16d, 0x1234
      "62fc7c10 ff f1",           // push2 r16, r17
      "62f47f18 44 c0",           // setzuz al
      "62e4fc08 44 05 10000000",  // cfcmovz r16, [rip+0x10]
  });
}

BOOST_AUTO_TEST_CASE(new_vector_and_system_instructions_follow_the_rules_of_their_maps) {
  check_lengths({
      "62eaf400 f2 c2",           // andn r16, r17, r18
      "62f97848 10 0408",         // vmovups zmm0, [r16+r17]
      "62f57548 58 c2",           // vaddbf16 zmm0, zmm1, zmm2
      "62f37548 52 c2 01",        // vminmaxps zmm0, zmm1, zmm2, 1
      "62f27748 74 4001",         // vcvt2ph2bf8 zmm0, zmm1, [rax+0x40]
      "62f67448 98 c2",           // vfmadd132bf16 zmm0, zmm1, zmm2
      "62f1ff08 2f c1",           // vcomxsd xmm0, xmm1
      "c4e27f cc c1",             // vsha512msg1 ymm0, xmm1
      "c4e371 de c2 01",          // vsm3rnds2 xmm0, xmm1, xmm2, 1
      "c4e26b 5c c1",             // tdpfp16ps tmm0, tmm1, tmm2
      "c4e269 e6 08",             // cmpbexadd [rax], ecx, edx
      "0f38 fc 08",               // aadd [rax], ecx
      "48 0f38 8b 01",            // movrs rax, [rcx]
      "0f01c6",                   // wrmsrns
      "f2 0f01c6",                // rdmsrlist
      "f2 0f00 f0",               // lkgs ax
      "c4e77b f8 c0 78563412",    // urdmsr rax, 0x12345678
      "62ff7e08 f8 c0 78563412",  // uwrmsr 0x12345678, r16
  });
}

BOOST_AUTO_TEST_CASE(the_new_branches_take_a_tip) {
  BOOST_TEST(reading_of("f3 0f01ca") == "4 far_return");                     // eretu
  BOOST_TEST(reading_of("f2 0f01ca") == "4 far_return");                     // erets
  BOOST_TEST(reading_of("f3 0f01ec") == "4 far_return");                     // uiret
  BOOST_TEST(reading_of("0f01ca") == "3 none");                              // clac
  BOOST_TEST(reading_of("d500 a1 0010000000000000") == "11 indirect_jump");  // jmpabs 0x1000
  BOOST_TEST(reading_of("d510 ff d0") == "4 indirect_call");                 // call r16
  BOOST_TEST(reading_of("d510 ff 6108") == "5 indirect_jump");               // jmp [r17+8]
}

BOOST_AUTO_TEST_CASE(an_operand_size_prefix_shortens_a_branch_only_outside_64_bit_mode) {
  BOOST_TEST(reading_of("66 e8 f0ff0000") == "6 call 65520");
  BOOST_TEST(reading_of("66 e8 f0ff0000", Mode::bits32) == "4 call -16 has_16_bit_target");
  BOOST_TEST(reading_of("66 e8 f0ff0000", Mode::bits16) == "6 call 65520");
}

BOOST_AUTO_TEST_CASE(what_can_never_be_an_instruction_is_refused) {
  check_refused({"06", "60", "82c000", "9a", "ce", "d40a", "d6", "ea"});  // not in 64-bit mode
  check_refused({"0f04", "0f39c0", "ffff", "fed0", "ffd8", "8dc0", "c7c8"});
  check_refused({"f090", "f001c0", "f08b00", "f0c5f877", "f0d51001c0"});  // LOCK
  check_refused({"66c5f877", "f3c4e27fccc1", "4862f17c481000", "48d51001c0"});
  check_refused({"c4e07800c0", "c4e47800c0", "c4e87800c0", "62f07c0800c0"});  // no such map
  check_refused({"62f47c0801c0"}, Mode::bits32);                              // APX
  check_refused({"d5007400", "d500e8", "d58084", "d5000f05", "d58038", "d5006690", "d500c5f877"});
  check_refused({"d508a1", "66d500a1", "67d500a1"});  // not JMPABS
}

BOOST_AUTO_TEST_CASE(an_instruction_has_at_most_15_bytes) {
  const auto prefixes = [](std::size_t count) { return std::string(2 * count, '6'); };
  check_lengths({prefixes(14) + "90", prefixes(5) + "48b8 8877665544332211"});
  check_refused({prefixes(15) + "90", prefixes(6) + "48b8 8877665544332211", prefixes(40)});
}

BOOST_AUTO_TEST_CASE(straight_code_stops_before_an_instruction_that_is_cut_short) {
  const synth::Code code = hex("90 4889e5 48b88877665544332211 48b88877665544332211 c7f8000000");
  std::array<std::uint8_t, 8> lengths{};
  BOOST_TEST(describe(flow::decode_straight_code(code, Mode::bits64, lengths)) == "24 none");
  BOOST_TEST(lengths == (std::array<std::uint8_t, 8>{1, 3, 10, 10}),
             boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE(what_zydis_cannot_read_is_printed_as_bytes) {
  const auto text = [](std::string_view bytes) {
    return report::disassemble(hex(bytes), Address{0x1000}, Mode::bits64);
  };
  BOOST_TEST(text("4801c8") == "add rax, rcx");
  BOOST_TEST(text("0f38ff08") == "(bytes 0f 38 ff 08)");
  BOOST_TEST(text("4801c8 00") == "(bytes 48 01 c8 00)");
  BOOST_TEST(text("c5f841c1") == "(bytes c5 f8 41 c1)");  // KAND, but only on Knights Corner
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

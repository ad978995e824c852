// Our lengths and branch kinds against those of Zydis and libipt, on every opcode and on real code.
#include <dlfcn.h>
#include <gnu/libc-version.h>

#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <vector>

#include "code/elf_file.hpp"
#include "references.hpp"
#include "sideband/synth.hpp"

namespace ptsb::test {
namespace {

using synth::Code;
using synth::hex;

constexpr std::array all_modes{Mode::bits16, Mode::bits32, Mode::bits64};

Code code_of(std::initializer_list<unsigned> values) {
  Code code;
  for (const unsigned value : values) code.push_back(static_cast<std::uint8_t>(value));
  return code;
}

// A ModRM byte and the byte after it.
using Form = std::array<std::uint8_t, 2>;

Form form(unsigned mod, unsigned reg, unsigned rm, std::uint8_t sib = 0x9e) {
  return {static_cast<std::uint8_t>(mod << 6 | reg << 3 | rm), sib};
}

// Each reg field with a register and with memory, and each size of address. Gathers and tile
// instructions need registers that differ.
std::vector<Form> distinct_forms() {
  std::vector<Form> forms{form(3, 2, 1), form(0, 2, 4, 0x0d), form(0, 2, 5),       form(0, 2, 6),
                          form(1, 2, 0), form(1, 2, 4, 0x0d), form(2, 2, 4, 0x0d), form(2, 2, 0)};
  for (unsigned reg = 0; reg < 8; ++reg) {
    forms.push_back(form(3, reg, 0));
    forms.push_back(form(0, reg, 4));
  }
  return forms;
}

std::vector<Form> every_modrm() {
  std::vector<Form> forms;
  for (unsigned byte = 0; byte < 256; ++byte) forms.push_back(form(0, 0, byte));
  return forms;
}

// All that can come before the opcode byte in the legacy encoding.
std::vector<Code> legacy_starts(Mode mode, std::initializer_list<const char*> escapes) {
  std::vector<std::string> prefixes{"", "66", "f2", "f3", "66f2", "f366", "f2f3", "67", "f0", "2e"};
  if (mode == Mode::bits64) prefixes.insert(prefixes.end(), {"48", "44", "6648", "4866", "f348"});
  std::vector<Code> starts;
  for (const std::string& prefixes_used : prefixes) {
    for (const char* escape : escapes) starts.push_back(hex(prefixes_used + escape));
  }
  return starts;
}

// The same for VEX, EVEX and XOP: each map, mandatory prefix, W and vector length.
std::vector<Code> vector_starts() {
  std::vector<Code> starts;
  for (unsigned pp = 0; pp < 4; ++pp) {
    for (const unsigned w : {0U, 0x80U}) {
      for (const unsigned l : {0U, 4U}) {
        if (w == 0) starts.push_back(code_of({0xc5, 0xf8 | l | pp}));
        for (const unsigned map : {1U, 2U, 3U}) {
          starts.push_back(code_of({0xc4, 0xe0 | map, w | 0x78 | l | pp}));
          if (pp == 0) starts.push_back(code_of({0x8f, 0xe0 | (map + 7), w | 0x78 | l}));
        }
      }
      // Some instructions need a mask register and some allow none.
      for (const unsigned length_and_mask : {0x08U, 0x28U, 0x48U, 0x09U, 0x29U, 0x49U}) {
        for (const unsigned map : {1U, 2U, 3U, 5U, 6U}) {
          starts.push_back(code_of({0x62, 0xf0 | map, w | 0x7c | pp, length_and_mask}));
        }
      }
    }
  }
  return starts;
}

// Calls `visit` with each start, followed by each opcode byte and each form.
void sweep(const std::vector<Code>& starts, const std::vector<Form>& forms, auto visit,
           unsigned first_opcode = 0, unsigned last_opcode = 0xff) {
  // Each of these bytes is also a 3DNow! opcode, which comes last in its instruction.
  static const Code filler = hex("9e a0 a4 a6 a7 aa ae b0 b4 b6 b7 bb bf 90 94 96 97 9a 9e a0 a4");
  for (Code code : starts) {
    const std::size_t opcode_at = code.size();
    code.resize(opcode_at + 1 + sizeof(Form));
    code.insert(code.end(), filler.begin(), filler.end());
    std::uint8_t* opcode = &code[opcode_at];
    const Bytes bytes = code;
    for (const Form& next : forms) {
      std::memcpy(opcode + 1, next.data(), sizeof next);
      for (unsigned byte = first_opcode; byte <= last_opcode; ++byte) {
        *opcode = static_cast<std::uint8_t>(byte);
        visit(bytes);
      }
    }
  }
}

// Counts the instructions that Zydis knows, and fails at the first that we read differently.
struct ZydisComparison {
  // Returns the length, or 0 if Zydis knows no such instruction.
  std::size_t operator()(Bytes code) {
    const auto reference = decode_with_zydis(code, mode);
    if (!reference) return 0;
    ++known;
    if (const auto ours = flow::decode_instruction(code, mode); !agree(ours, *reference)) {
      BOOST_FAIL(describe(code, mode)
                 << " is " << describe(ours) << ", but for Zydis " << describe(*reference));
    }
    return reference->size;
  }

  Mode mode;
  std::size_t known = 0;
};

// Returns the number of instructions.
std::size_t compare_file_with_zydis(const std::filesystem::path& path) {
  Code bytes(file_size(path));
  std::ifstream(path, std::ios::binary)
      .read(reinterpret_cast<char*>(bytes.data()), static_cast<std::streamsize>(bytes.size()));
  const auto elf = code::ElfFile::read(bytes).value();
  ZydisComparison compare{elf.is_64_bit() ? Mode::bits64 : Mode::bits32};
  for (const auto& segment : elf.segments()) {
    if (!segment.executable) continue;
    for (Bytes rest = Bytes(bytes).subspan(segment.offset, segment.size); !rest.empty();) {
      rest = rest.subspan(std::max<std::size_t>(compare(rest), 1));
    }
  }
  BOOST_TEST_MESSAGE(path << " has " << compare.known << " instructions");
  return compare.known;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(sweeps)

BOOST_AUTO_TEST_CASE(zydis_agrees_on_every_legacy_opcode) {
  for (const Mode mode : all_modes) {
    ZydisComparison compare{mode};
    sweep(legacy_starts(mode, {"", "0f", "0f38", "0f3a"}), distinct_forms(), std::ref(compare));
    sweep({hex("0f0fc0")}, {Form{}}, std::ref(compare));  // 3DNow!
    BOOST_TEST(compare.known > 70'000U);
  }
}

BOOST_AUTO_TEST_CASE(zydis_agrees_where_the_modrm_byte_is_more_of_the_opcode) {
  for (const Mode mode : all_modes) {
    ZydisComparison compare{mode};
    const auto sweep_modrm = [&](const char* escape, unsigned first, unsigned last) {
      sweep(legacy_starts(mode, {escape}), every_modrm(), std::ref(compare), first, last);
    };
    sweep_modrm("", 0xc6, 0xc7);
    sweep_modrm("", 0xd8, 0xdf);
    for (const unsigned opcode : {0x01U, 0x1eU, 0x22U, 0xa6U, 0xa7U, 0xaeU, 0xc7U}) {
      sweep_modrm("0f", opcode, opcode);
    }
    BOOST_TEST(compare.known > 20'000U);
  }
}

BOOST_AUTO_TEST_CASE(zydis_agrees_on_every_way_to_address_memory) {
  for (const Mode mode : all_modes) {
    ZydisComparison compare{mode};
    // The sweep's opcode byte is the ModRM byte of this MOV, and its ModRM byte is the SIB byte.
    std::vector<Form> sibs = every_modrm();
    sibs.resize(16);
    sweep({hex("8b"), hex("678b")}, sibs, std::ref(compare));
    BOOST_TEST(compare.known == 2U * 256 * 16);
  }
}

BOOST_AUTO_TEST_CASE(zydis_agrees_on_every_vex_evex_and_xop_opcode) {
  for (const Mode mode : all_modes) {
    ZydisComparison compare{mode};
    sweep(vector_starts(), distinct_forms(), std::ref(compare));
    BOOST_TEST(compare.known > 100'000U);
  }
}

BOOST_AUTO_TEST_CASE(what_zydis_refuses_in_map_0_or_after_lock_is_refused) {
  for (const Mode mode : all_modes) {
    const auto compare = [&](Bytes code) {
      const flow::StraightCode ours = flow::decode_instruction(code, mode);
      if (ours.count != 0 && !decode_with_zydis(code, mode)) {
        BOOST_FAIL(describe(code, mode) << " is " << describe(ours));
      }
    };
    // Left out are the escapes, the prefixes that may lead to one, and x87.
    for (const auto& [first, last] : {std::pair{0x00U, 0x0eU},
                                      {0x10, 0x25},
                                      {0x27, 0x2d},
                                      {0x2f, 0x35},
                                      {0x37, 0x3d},
                                      {0x3f, 0x3f},
                                      {0x50, 0x61},
                                      {0x68, 0x8e},
                                      {0x90, 0xc3},
                                      {0xc6, 0xd4},
                                      {0xe0, 0xef},
                                      {0xf4, 0xff}}) {
      sweep({Code{}, hex("f0")}, distinct_forms(), compare, first, last);
    }
    sweep({hex("f00f"), hex("f00f38"), hex("f0660f3a")}, distinct_forms(), compare);
  }
}

BOOST_AUTO_TEST_CASE(libipt_agrees_on_all_that_is_not_marked_as_misread) {
  for (const Mode mode : all_modes) {
    LibiptLengths libipt(mode);
    std::size_t confirmed = 0;
    const auto compare = [&](Bytes code) {
      const flow::StraightCode ours = flow::decode_instruction(code, mode);
      if (ours.count == 0 || (ours.traits & flow::trait::misread_by_libipt) != 0) return;
      if (!libipt.confirms(code, ours))
        BOOST_FAIL(describe(code, mode) << " is " << describe(ours));
      ++confirmed;
    };
    std::vector<Code> starts =
        legacy_starts(mode, {"", "0f", "0f01", "0f38", "0f3a", "d500", "d580"});
    for (unsigned map = 0; map < 8; ++map) {
      for (unsigned pp = 0; pp < 4; ++pp) {
        starts.push_back(code_of({0xc4, 0xe0 | map, 0x78 | pp}));
        starts.push_back(code_of({0x62, 0xf8 | map, 0x78 | pp, 0x08}));
      }
    }
    sweep(starts, {form(3, 0, 0), form(0, 2, 4, 0x0d)}, compare);
    BOOST_TEST(confirmed > 30'000U);
  }
}

// PTSB_TEST_CODE names an ELF file to take in libc's place.
BOOST_AUTO_TEST_CASE(zydis_agrees_on_all_the_code_of_libc) {
  Dl_info libc{};
  BOOST_REQUIRE(dladdr(gnu_get_libc_version(), &libc) != 0);
  const char* other = std::getenv("PTSB_TEST_CODE");
  BOOST_TEST(compare_file_with_zydis(other != nullptr ? other : libc.dli_fname) > 100'000U);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test

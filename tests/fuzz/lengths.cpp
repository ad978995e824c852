// The input is code, which is decoded in each mode. The decoder must stay inside it, and agree with
// Zydis wherever Zydis knows the instruction.
#include <array>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "walk/references.hpp"

namespace ptsb::test {
namespace {

void expect_of_code(bool holds, const char* claim, Bytes code, Mode mode) {
  if (holds) return;
  std::fprintf(stderr, "%s: it is not true that %s\n", describe(code, mode).c_str(), claim);
  std::abort();
}

flow::StraightCode check_instruction(Bytes code, Mode mode) {
  const flow::StraightCode ours = flow::decode_instruction(code, mode);
  const auto reference = decode_with_zydis(code, mode);
  expect_of_code(!reference || agree(ours, *reference), "Zydis agrees", code, mode);
  if (ours.count == 0) return ours;
  expect_of_code(ours.size <= code.size() && ours.size <= Block::longest_instruction,
                 "the instruction fits", code, mode);

  // A copy of its own, so that the sanitizer sees a read past its end.
  const std::vector<std::uint8_t> alone(code.data(), code.data() + ours.size);
  expect_of_code(describe(flow::decode_instruction(alone, mode)) == describe(ours),
                 "the bytes after it do not matter", code, mode);
  expect_of_code(flow::decode_instruction(code.first(ours.size - 1), mode).count == 0,
                 "it is refused without its last byte", code, mode);
  return ours;
}

void check_code(Bytes code, Mode mode) {
  std::array<std::uint8_t, 8> lengths{};
  const flow::StraightCode all = flow::decode_straight_code(code, mode, lengths);
  if (all.count == 0) check_instruction(code, mode);
  std::size_t size = 0;
  for (const std::uint8_t length : std::span(lengths).first(all.count)) {
    expect_of_code(check_instruction(code.subspan(size), mode).size == length,
                   "an instruction is as long in a row as alone", code, mode);
    size += length;
  }
  expect_of_code(size == all.size, "the lengths add up", code, mode);
}

}  // namespace
}  // namespace ptsb::test

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using ptsb::Mode;
  for (const Mode mode : {Mode::bits16, Mode::bits32, Mode::bits64}) {
    ptsb::test::check_code({data, size}, mode);
  }
  return 0;
}

#include "packets/psb.hpp"

#include <algorithm>
#include <cstring>

namespace ptsb::flow {
namespace {

constexpr std::uint8_t psb_pattern[psb_size] = {2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82,
                                                2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82};

// Any PSB holds one whole word of every eight bytes, and that word is the pattern from its first or
// its second byte on. So this reads a word at a time, several times as fast as memmem.
std::size_t find_pattern(Bytes trace, std::size_t from) {
  constexpr std::uint64_t even = 0x8202'8202'8202'8202, odd = 0x0282'0282'0282'0282;
  constexpr std::size_t word_size = sizeof even;
  for (std::size_t at = from; at + word_size <= trace.size(); at += word_size) {
    std::uint64_t word = 0;
    std::memcpy(&word, &trace[at], word_size);
    if (word != even && word != odd) [[likely]]
      continue;
    for (std::size_t begin = at - std::min(at - from, word_size); begin <= at; ++begin) {
      if (starts_with_psb(trace.subspan(begin))) return begin;
    }
  }
  return trace.size();
}

}  // namespace

std::size_t find_psb(Bytes trace, std::size_t from) {
  std::size_t at = find_pattern(trace, from);
  // The payload of the packet before a PSB can end in up to eight bytes of the same pattern. The
  // PSB is the last 16 bytes of the match.
  for (int pairs = 0; pairs < 4 && at + psb_size + 2 <= trace.size() &&
                      std::memcmp(&trace[at + psb_size], psb_pattern, 2) == 0;
       ++pairs) {
    at += 2;
  }
  return at;
}

bool starts_with_psb(Bytes trace) {
  return trace.size() >= psb_size && std::memcmp(trace.data(), psb_pattern, psb_size) == 0;
}

}  // namespace ptsb::flow

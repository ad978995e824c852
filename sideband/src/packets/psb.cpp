#include "packets/psb.hpp"

#include <algorithm>
#include <cstring>

namespace ptsb::flow {
namespace {

constexpr std::uint8_t psb_pattern[psb_size] = {2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82,
                                                2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82};

// Any PSB holds one whole pair of bytes of every 15, and each of its bytes is 2 but for the top
// bit. So this reads little, several times as fast as memmem.
std::size_t find_pattern(Bytes trace, std::size_t from) {
  constexpr std::size_t step = psb_size - 1;
  for (std::size_t at = from; at + 1 < trace.size(); at += step) {
    std::uint16_t pair = 0;
    std::memcpy(&pair, &trace[at], sizeof pair);
    if ((pair & 0x7f7f) != 0x0202) [[likely]]
      continue;
    for (std::size_t begin = at - std::min(at - from, step - 1); begin <= at; ++begin) {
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

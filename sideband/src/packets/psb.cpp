#include "packets/psb.hpp"

#include <cstring>

namespace ptsb::flow {
namespace {

constexpr std::uint8_t psb_pattern[psb_size] = {2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82,
                                                2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82};

}  // namespace

std::size_t find_psb(Bytes trace, std::size_t from) {
  if (from >= trace.size()) return trace.size();
  const void* found = memmem(trace.data() + from, trace.size() - from, psb_pattern, psb_size);
  if (found == nullptr) return trace.size();
  auto at = static_cast<std::size_t>(static_cast<const std::uint8_t*>(found) - trace.data());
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

#include "recording/ring.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "packets/psb.hpp"
#include "sideband/recording_builder.hpp"

namespace ptsb {

bool flow::has_wrapped(Bytes ring, std::uint64_t head) {
  const auto is_written = [](std::uint8_t byte) { return byte != 0; };
  const Bytes rest = ring.subspan(head);
  // A few zeros may be the end of an old packet.
  if (rest.size() < psb_size || std::ranges::any_of(rest, is_written)) return true;
  const auto first = std::ranges::find_if(ring, is_written);
  return first != ring.end() && !starts_with_psb({first, ring.end()});
}

pevent::Result<std::vector<std::uint8_t>> unwrap_ring(Bytes ring, std::uint64_t head) {
  if (head > ring.size()) {
    return pevent::Error{
        .cause =
            fmt::format("the head {:#x} is past the end of the ring, at {:#x}", head, ring.size())};
  }
  // The oldest byte of a ring that wrapped is the one that would be written next.
  const Bytes older = flow::has_wrapped(ring, head) ? ring.subspan(head) : Bytes{};
  std::vector<std::uint8_t> trace(older.size() + head);
  std::ranges::copy(ring.first(head), std::ranges::copy(older, trace.begin()).out);
  return trace;
}

}  // namespace ptsb

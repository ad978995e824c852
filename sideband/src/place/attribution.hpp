// The result of placement: for each segment, the thread that ran it, its code, and how certain that
// is. Only placement writes it, and later stages read it.
#pragma once

#include "packets/scan.hpp"
#include "place/rule.hpp"
#include "walk/code_view.hpp"

namespace ptsb::flow {

struct Attribution {
  const Slice* slice = nullptr;        // null if no record covers this trace
  const ThreadLife* thread = nullptr;  // null if none is known
  CodeView code;
  Tick tick{};  // sideband records up to this tick took effect before the segment
  Doubt doubt = Doubt::none;
  Rule rule = Rule::time;  // the rule that decided, or with a doubt the reason for it
  const ThreadLife* runner_up = nullptr;  // the next best thread, if there was another

  // Trace with no known thread is uncertain, even if nothing else is in doubt.
  [[nodiscard]] Doubt doubt_or_unknown_thread() const {
    return doubt == Doubt::none && thread == nullptr ? Doubt::thread : doubt;
  }

  // Keeps the first doubt and its reason, except that doubt about the thread replaces doubt about
  // the code.
  void put_in_doubt(Doubt kind, Rule why) {
    if (kind == Doubt::none ||
        (doubt != Doubt::none && (doubt != Doubt::code || kind != Doubt::thread)))
      return;
    doubt = kind;
    rule = why;
  }
};

// A scanned segment with its attribution. If the thread or the code may change inside a scanned
// segment, it is cut into several of these.
struct PlacedSegment {
  PlacedSegment(const Segment& scanned, std::uint32_t index, const Attribution& known = {})
      : segment(scanned), scan_index(index), attribution(known) {}

  Segment segment;
  std::uint32_t scan_index = 0;  // of the whole segment, in Scan::segments
  Attribution attribution;
};

// Owns the packets of the segments that placement has cut or copied. They do not move as it grows.
using PacketStore = std::vector<std::vector<Packet>>;

// The output of placement for one scan. Its segments point to packets in a Scan or a PacketStore.
struct Placement {
  std::vector<PlacedSegment> segments;  // in order; one or more for each scanned segment
  PacketStore packets;
};

}  // namespace ptsb::flow

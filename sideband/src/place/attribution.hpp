// What placement finds out about a segment. Later stages only read it.
#pragma once

#include "packets/scan.hpp"
#include "place/rule.hpp"
#include "walk/code_view.hpp"

namespace ptsb::flow {

struct Attribution {
  const Slice* slice = nullptr;        // null if no record covers this trace
  const ThreadLife* thread = nullptr;  // null if none is known
  CodeView code;
  Tick tick{};  // the sideband up to here has taken effect, whatever the clock says
  Doubt doubt = Doubt::none;
  Rule rule = Rule::time;             // that settled it, or else why it stays open
  const ThreadLife* rival = nullptr;  // the thread that came closest, if it is another

  // Trace with no known thread is uncertain, even if nothing else is in doubt.
  [[nodiscard]] Doubt doubt_or_unknown_thread() const {
    return doubt == Doubt::none && thread == nullptr ? Doubt::thread : doubt;
  }

  // The first reason for a doubt stays, but a wrong thread says more than wrong code.
  void put_in_doubt(Doubt kind, Rule why) {
    if (kind == Doubt::none ||
        (doubt != Doubt::none && (doubt != Doubt::code || kind != Doubt::thread)))
      return;
    doubt = kind;
    rule = why;
  }
};

// A scanned segment, or a part of one in which the thread or the code changes.
struct Part {
  Segment segment;
  std::uint32_t scanned = 0;  // the index of the whole segment
  Attribution attribution;
};

// Owns packets that placement has copied or split. They stay where they are as it grows.
using PacketStore = std::vector<std::vector<Step>>;

// The output of placement for one scan. Its segments point into that scan or into `packets`.
struct Placement {
  std::vector<Part> parts;  // in order; one or more for each scanned segment
  PacketStore packets;
};

}  // namespace ptsb::flow

// What the packets that report events mean: which event, and how its position is found.
#pragma once

#include <optional>

#include "sideband/packet.hpp"

namespace ptsb::flow {

// How an event is tied to the flow.
enum class Binding : std::uint8_t {
  last_branch,  // it has no address, so it comes after the last branch
  next_event,   // it belongs to an event that follows, and shares that one's position
  fup,          // it comes before the instruction that the next FUP names
  ptwrite,      // it comes after the PTWRITE, which the next FUP names if the packet says so
  interrupt,    // it takes flow elsewhere, from the address in the next FUP
  next_tip,     // it comes after the far branch that writes the next TIP or TIP.PGD
};

struct BoundEvent {
  Event::Kind kind = Event::Kind::interrupt;
  std::uint64_t value = 0;
  Binding binding = Binding::last_branch;
};

// Nothing for a packet that is no event, and for an EVD of a type that is not known.
std::optional<BoundEvent> event_in(const RawPacket& packet);

// Whether the event of an EVD can come right before that of another EVD or of a CFE.
bool can_precede(Event::Kind data, Event::Kind next);

}  // namespace ptsb::flow

// The TIP.PGE packets of a buffer, and the times around each.
#pragma once

#include <optional>
#include <vector>

#include "sideband/recording.hpp"

namespace ptsb::report {

inline constexpr std::uint64_t tsc_packet_mask = (1ULL << 56) - 1;

// Ties the crystal clock of the MTC packets to the TSC, as a TMA packet does.
struct CrystalTick {
  std::uint64_t tsc = 0;  // its low 56 bits, at the tick
  std::uint16_t count = 0;
};

// One TIP.PGE packet.
struct Enable {
  std::uint64_t offset = 0;
  Time stated{};               // by the last TSC or MTC packet; libipt gives the event this time
  Time next_stated{~0ULL};     // by the next one
  std::optional<Time> needed;  // a time between the two that the event should have instead
  std::optional<CrystalTick> crystal;
};

// In trace order.
std::vector<Enable> find_enables(const Recording& recording, std::uint32_t buffer);

}  // namespace ptsb::report

// Whether a result is complete, and if not, why.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "sideband/recording.hpp"

namespace ptsb {

// True for every cause but `snapshot_edge` and `not_selected`: a snapshot and a selection are meant
// to hold only a part of the trace.
PTSB_EXPORT bool is_loss(GapCause cause);

// Flow::completeness() gives one. To judge other items, construct one and add() each.
struct PTSB_EXPORT Completeness {
  // The gaps that have the same cause and the same file.
  struct Gaps {
    Gap first;  // without its `cycle`
    std::uint64_t count = 0;
    std::map<Tid, std::uint64_t> by_tid;
  };

  std::vector<pevent::Error> damage;                      // that of the recording
  std::map<std::pair<GapCause, std::string>, Gaps> gaps;  // by cause and file
  std::map<Doubt, std::uint64_t> doubts;                  // the instructions that have each doubt
  std::uint64_t instructions = 0;                         // certain or not

  explicit Completeness(const Recording& recording);
  void add(const Item& item);

  // No damage, no doubt, and no gap that is a loss.
  [[nodiscard]] bool is_complete() const;
  [[nodiscard]] std::uint64_t losses() const;     // the gaps whose cause is_loss()
  [[nodiscard]] std::uint64_t uncertain() const;  // the instructions that have a doubt
};

// How far Recording::mappings() and Recording::history() can be relied on.
struct SidebandQuality {
  bool has_times = false;     // if not, they know the order of changes, but not when each happened
  bool lost_records = false;  // if so, changes may be missing
};

PTSB_EXPORT SidebandQuality sideband_quality(const Recording& recording);

}  // namespace ptsb

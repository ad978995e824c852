#include "sideband/completeness.hpp"

#include "recording/access.hpp"

namespace ptsb {

bool is_loss(GapCause cause) {
  return cause != GapCause::snapshot_edge && cause != GapCause::not_selected;
}

Completeness::Completeness(const Recording& recording)
    : damage(recording.damage().begin(), recording.damage().end()) {}

void Completeness::add(const Item& item) {
  if (const auto* batch = std::get_if<Batch>(&item)) {
    instructions += batch->instructions;
    if (batch->doubt != Doubt::none) doubts[batch->doubt] += batch->instructions;
  } else if (const auto* gap = std::get_if<Gap>(&item)) {
    Gaps& alike = gaps[{gap->cause, gap->file}];
    if (alike.count++ == 0) {
      alike.first = *gap;
      alike.first.cycle.clear();  // its blocks live only as long as the Flow
    }
    ++alike.by_tid[gap->place.thread.tid];
  }
}

bool Completeness::is_complete() const { return damage.empty() && doubts.empty() && losses() == 0; }

std::uint64_t Completeness::losses() const {
  std::uint64_t sum = 0;
  for (const auto& entry : gaps) sum += is_loss(entry.second.first.cause) ? entry.second.count : 0;
  return sum;
}

std::uint64_t Completeness::uncertain() const {
  std::uint64_t sum = 0;
  for (const auto& entry : doubts) sum += entry.second;
  return sum;
}

SidebandQuality sideband_quality(const Recording& recording) {
  const flow::Timeline& timeline = flow::timeline_of(recording);
  return {.has_times = timeline.timed, .lost_records = !timeline.lost.empty()};
}

}  // namespace ptsb

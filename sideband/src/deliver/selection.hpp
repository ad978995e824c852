// Applies the filters in FlowOptions. It says which items the caller wants, and which pieces can
// hold any of them, so that the rest of the trace is not decoded.
#pragma once

#include "deliver/piece_ranges.hpp"
#include "deliver/selected_times.hpp"
#include "place/interval.hpp"
#include "sideband/flow.hpp"

namespace ptsb::flow {

// The time in the piece's first PSB+, if there is one.
std::optional<Time> first_time(const TraceConfig& config, const BufferTrace& trace,
                               const Piece& piece);

class Selection {
 public:
  Selection(const Timeline& timeline, const TraceConfig& config,
            std::span<const BufferTrace> traces, FlowOptions options);

  [[nodiscard]] bool marks_other_cpus() const {
    return options_.for_call_stacks && !options_.cpus.empty();
  }
  [[nodiscard]] const FlowOptions& options() const { return options_; }
  [[nodiscard]] const SelectedTimes& times() const { return times_; }
  // The pieces of a buffer that need decoding.
  [[nodiscard]] const std::vector<Piece>& pieces(std::size_t buffer) const {
    return pieces_[buffer];
  }

  [[nodiscard]] std::size_t piece_count() const;

  [[nodiscard]] bool wants(Cpu cpu) const;
  [[nodiscard]] bool wants(const Thread& thread) const;
  [[nodiscard]] bool wants(Time time) const { return times_.overlaps(time, time); }
  // A gap that belongs to no thread may have been any thread's.
  [[nodiscard]] bool wants(const Place& place, bool is_gap) const {
    return wants(place.cpu) && wants(place.time) &&
           ((is_gap && place.thread.serial == 0) || wants(place.thread));
  }
  // Whether FlowOptions::last_bytes left out the start of this thread's trace.
  [[nodiscard]] bool skipped_start(const Thread& thread) const {
    return thread.serial < starts_.size() && starts_[thread.serial] != Start{};
  }
  // Whether FlowOptions::last_bytes keeps the trace at `offset` in this slice.
  [[nodiscard]] bool is_in_last_bytes(const Slice& slice, std::uint64_t offset) const;

 private:
  using Ranges = std::vector<PieceRange>;
  // Where a thread's selected trace starts.
  struct Start {
    std::uint32_t slice = 0;
    std::uint64_t offset = 0;
    auto operator<=>(const Start&) const = default;
  };

  [[nodiscard]] bool filters_threads() const;
  void find_pieces(bool only_last_bytes);
  void apply_filters(const BufferTrace& trace, Ranges& ranges) const;
  void rule_out_by_records(const BufferTrace& trace, Ranges& ranges) const;
  void filter_by_time(const BufferTrace& trace, Ranges& ranges) const;
  [[nodiscard]] bool is_far_from_wanted_time(Tick earliest, Tick latest) const;
  [[nodiscard]] bool may_want(const ThreadLife& thread) const;
  [[nodiscard]] bool is_selected_name(std::string_view comm) const;
  [[nodiscard]] bool takes_selected_name(const Thread& thread) const;
  void keep_last_bytes(std::vector<Ranges>& by_buffer);

  const Timeline& timeline_;
  const TraceConfig& config_;
  std::span<const BufferTrace> traces_;
  FlowOptions options_;
  SelectedTimes times_;
  std::vector<std::vector<Piece>> pieces_;
  std::vector<Start> starts_;  // by serial; empty without last_bytes
};

}  // namespace ptsb::flow

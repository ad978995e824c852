// Applies the filters in FlowOptions. It says which items the caller wants, and which pieces can
// hold any of them, so that the rest of the trace is not decoded.
#pragma once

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

  [[nodiscard]] const FlowOptions& options() const { return options_; }
  // The pieces of a buffer that need decoding.
  [[nodiscard]] const std::vector<Piece>& pieces(std::size_t buffer) const {
    return pieces_[buffer];
  }

  [[nodiscard]] std::size_t piece_count() const;

  [[nodiscard]] bool wants(Cpu cpu) const;
  [[nodiscard]] bool wants(const Thread& thread) const;
  [[nodiscard]] bool wants(Time time) const;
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
  // When a piece's trace may have been written.
  struct PieceTimes {
    Piece piece;
    Tick earliest{}, latest{};
    Tick until{};  // the same as `latest`, but past any trace that is lost after the piece
    bool wanted = false;
  };
  // Where a thread's selected trace starts.
  struct Start {
    std::uint32_t slice = 0;
    std::uint64_t offset = 0;
    auto operator<=>(const Start&) const = default;
  };

  [[nodiscard]] std::vector<PieceTimes> times_of(const BufferTrace& trace) const;
  [[nodiscard]] bool is_far_from_wanted_time(Tick earliest, Tick latest) const;
  [[nodiscard]] bool may_want(const ThreadLife& thread) const;
  [[nodiscard]] bool is_selected_name(std::string_view comm) const;
  [[nodiscard]] bool takes_selected_name(const Thread& thread) const;
  void keep_last_bytes(std::vector<std::vector<PieceTimes>>& all_times);

  const Timeline& timeline_;
  const TraceConfig& config_;
  std::span<const BufferTrace> traces_;
  FlowOptions options_;
  std::vector<std::vector<Piece>> pieces_;
  std::vector<Start> starts_;  // by serial; empty without last_bytes
};

}  // namespace ptsb::flow

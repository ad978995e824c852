// Has pieces decoded ahead on all jobs, and merges their entries into one order.
#pragma once

#include <queue>

#include "deliver/piece_decoder.hpp"
#include "deliver/task_pool.hpp"

namespace ptsb::flow {

class Merger {
 public:
  using MakeDecoder = std::function<std::unique_ptr<PieceDecoder>()>;

  Merger(const TraceConfig& config, std::span<const BufferTrace> traces, const Selection& selection,
         TaskPool& pool, MakeDecoder make_decoder);

  // Null at the end. Valid until the next call, or for as long as piece() is held.
  Entry* next();
  [[nodiscard]] const std::shared_ptr<DecodedPiece>& piece() const { return last_piece_; }
  [[nodiscard]] const FlowProgress& progress() const { return progress_; }
  // The code that the pieces taken so far looked up.
  [[nodiscard]] const code::Lookups& lookups() const { return lookups_; }

 private:
  struct Pending {
    std::shared_ptr<DecodedPiece> piece;
    TaskPool::Handle task;
  };

  struct Cursor {
    std::size_t submitted = 0, taken = 0;  // pieces
    std::deque<Pending> pending;
    std::shared_ptr<DecodedPiece> piece;
    std::size_t entry = 0;
    Time order{};
  };

  // The slice keeps a thread in program order where times are equal.
  struct Turn {
    Time order;
    std::uint32_t sequence;
    std::uint32_t buffer;
    auto operator<=>(const Turn&) const = default;
  };
  using Queue = std::priority_queue<Turn, std::vector<Turn>, std::greater<>>;

  void submit(std::uint32_t buffer);
  void read_ahead();
  void take_piece(std::uint32_t buffer);
  void enqueue(std::uint32_t buffer);
  [[nodiscard]] Time start_of(std::uint32_t buffer, std::size_t piece) const;
  std::shared_ptr<DecodedPiece> spare_piece();

  const TraceConfig& config_;
  std::span<const BufferTrace> traces_;
  const Selection& selection_;
  TaskPool& pool_;
  MakeDecoder make_decoder_;
  std::vector<std::unique_ptr<PieceDecoder>> decoders_;  // by job
  std::vector<Cursor> cursors_;
  Queue turns_;
  Queue unread_;  // each buffer's next piece, by its start; `sequence` counts pieces
  std::size_t ahead_ = 0;
  std::vector<std::shared_ptr<DecodedPiece>> used_;
  std::shared_ptr<DecodedPiece> last_piece_;
  FlowProgress progress_;
  code::Lookups lookups_;
};

}  // namespace ptsb::flow

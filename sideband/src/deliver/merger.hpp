// Has the jobs decode pieces ahead of the caller, and merges the items of all buffers by time. The
// order depends only on the recording, and not on the number of jobs.
#pragma once

#include <queue>

#include "deliver/piece_decoder.hpp"
#include "deliver/task_pool.hpp"

namespace ptsb::flow {

class Merger {
 public:
  using MakeDecoder = std::function<std::unique_ptr<PieceDecoder>()>;

  Merger(const Timeline& timeline, const TraceConfig& config, std::span<const BufferTrace> traces,
         const Selection& selection, TaskPool& pool, MakeDecoder make_decoder);

  // The next item, or null at the end. It is valid until the next call, or for as long as piece()
  // is held.
  DecodedItem* next();
  // The item after `decoded` in its piece, if there is one.
  [[nodiscard]] const DecodedItem* after(const DecodedItem& decoded) const {
    return &decoded != &last_piece_->items.back() ? &decoded + 1 : nullptr;
  }
  [[nodiscard]] const std::shared_ptr<DecodedPiece>& piece() const { return last_piece_; }
  // From now on, each piece is given to `take` once all of its items have been taken and the next
  // is asked for.
  void on_merged(Purpose purpose, std::function<void(std::shared_ptr<DecodedPiece>)> take) {
    purpose_ = purpose;
    take_merged_ = std::move(take);
  }
  [[nodiscard]] const FlowProgress& progress() const { return progress_; }
  // The code that the pieces taken so far looked up.
  [[nodiscard]] const code::Lookups& lookups() const { return lookups_; }

 private:
  struct Pending {
    std::shared_ptr<DecodedPiece> piece;
    TaskPool::Handle task;
  };

  // How far one buffer has got.
  struct Cursor {
    std::size_t submitted = 0, taken = 0;  // pieces given to the jobs, and taken back
    std::deque<Pending> pending;
    std::shared_ptr<DecodedPiece> piece;
    std::size_t next_item = 0;
    Time order{};
  };

  // A buffer's position in a queue. Where times are equal, Slice::sequence keeps a thread in
  // program order.
  struct QueueEntry {
    Time order;
    std::uint32_t sequence;
    std::uint32_t buffer;
    auto operator<=>(const QueueEntry&) const = default;
  };
  using Queue = std::priority_queue<QueueEntry, std::vector<QueueEntry>, std::greater<>>;

  void submit(std::uint32_t buffer);
  void read_ahead();
  void take_piece(std::uint32_t buffer);
  void enqueue(std::uint32_t buffer);
  [[nodiscard]] Time start_of(std::uint32_t buffer, std::size_t piece) const;
  std::shared_ptr<DecodedPiece> spare_piece();

  // A caller's switches by offset have an order but no times, and the trace's times are too coarse.
  bool by_ticks_;
  const TraceConfig& config_;
  std::span<const BufferTrace> traces_;
  const Selection& selection_;
  TaskPool& pool_;
  MakeDecoder make_decoder_;
  std::vector<std::unique_ptr<PieceDecoder>> decoders_;  // by job
  std::vector<Cursor> cursors_;
  Queue ready_;                         // the buffers, by the time of their next item
  std::optional<std::uint32_t> first_;  // a buffer that is not in that queue, as it comes next
  Queue unread_;           // the buffers, by the start of their next piece; `sequence` is its index
  std::size_t ahead_ = 0;  // pieces that are submitted and not yet taken
  std::vector<std::shared_ptr<DecodedPiece>> used_;  // reused once nobody else holds them
  std::shared_ptr<DecodedPiece> last_piece_;
  Purpose purpose_ = Purpose::all_items;
  std::function<void(std::shared_ptr<DecodedPiece>)> take_merged_;
  std::shared_ptr<DecodedPiece> merged_;  // for that
  FlowProgress progress_;
  code::Lookups lookups_;
};

}  // namespace ptsb::flow

#include "deliver/merger.hpp"

#include <algorithm>
#include <utility>

#include "timeline/prefetch.hpp"

namespace ptsb::flow {
namespace {

// Some pieces take far longer than others. Those without runs are small, so more can wait.
constexpr std::size_t pieces_ahead_per_job = 2, counted_pieces_ahead_per_job = 12;
// With more buffers, a piece's items have left the cache by the time that they are merged.
constexpr std::size_t buffers_in_cache = 4;

}  // namespace

Merger::Merger(const Timeline& timeline, const TraceConfig& config,
               std::span<const BufferTrace> traces, const Selection& selection, TaskPool& pool,
               MakeDecoder make_decoder)
    : by_ticks_(timeline.is_callers_own && !timeline.timed && !timeline.lacks_switches),
      config_(config),
      traces_(traces),
      selection_(selection),
      pool_(pool),
      make_decoder_(std::move(make_decoder)),
      decoders_(pool.jobs()),
      cursors_(traces.size()) {
  for (std::uint32_t buffer = 0; buffer < cursors_.size(); ++buffer) {
    progress_.total_bytes += traces[buffer].size();
    progress_.done_bytes += traces[buffer].size();
    for (const Piece& piece : selection.pieces(buffer)) {
      progress_.done_bytes -= piece.end - piece.begin;
    }
    if (selection.pieces(buffer).empty()) continue;
    // A buffer is not decoded before the merge reaches its time, so thousands of them need little
    // memory.
    const Time start = start_of(buffer, 0);
    ready_.push({start, 0, buffer});
    unread_.push({start, 0, buffer});
  }
}

Time Merger::start_of(std::uint32_t buffer, std::size_t piece) const {
  if (by_ticks_) return {};
  return first_time(config_, traces_[buffer], selection_.pieces(buffer)[piece]).value_or(Time{});
}

// Reusing a piece keeps its memory mapped and warm.
std::shared_ptr<DecodedPiece> Merger::spare_piece() {
  const auto spare = std::find_if(used_.rbegin(), used_.rend(),
                                  [](const auto& piece) { return piece.use_count() == 1; });
  if (spare == used_.rend()) return std::make_shared<DecodedPiece>();
  auto piece = std::move(*spare);
  used_.erase(std::next(spare).base());
  return piece;
}

void Merger::submit(std::uint32_t buffer) {
  Cursor& cursor = cursors_[buffer];
  auto result = spare_piece();
  auto task = pool_.submit([this, buffer, piece = selection_.pieces(buffer)[cursor.submitted],
                            out = result, purpose = purpose_](unsigned job) {
    if (!decoders_[job]) decoders_[job] = make_decoder_();
    decoders_[job]->decode(buffer, piece, purpose, *out);
  });
  cursor.pending.push_back({std::move(result), std::move(task)});
  ++ahead_;
  if (++cursor.submitted < selection_.pieces(buffer).size() && pool_.jobs() > 1) {
    unread_.push(
        {start_of(buffer, cursor.submitted), static_cast<std::uint32_t>(cursor.submitted), buffer});
  }
}

void Merger::read_ahead() {
  const std::size_t per_job =
      selection_.options().counts_only ? counted_pieces_ahead_per_job : pieces_ahead_per_job;
  while (pool_.jobs() > 1 && ahead_ < per_job * (pool_.jobs() + 1) && !unread_.empty()) {
    const QueueEntry next = unread_.top();
    unread_.pop();
    if (next.sequence == cursors_[next.buffer].submitted) submit(next.buffer);
  }
}

void Merger::take_piece(std::uint32_t buffer) {
  Cursor& cursor = cursors_[buffer];
  if (cursor.pending.empty()) submit(buffer);
  --ahead_;
  read_ahead();
  pool_.wait(cursor.pending.front().task);
  cursor.piece = std::move(cursor.pending.front().piece);
  cursor.pending.pop_front();
  cursor.next_item = 0;
  const Piece& piece = selection_.pieces(buffer)[cursor.taken++];
  progress_.done_bytes += piece.end - piece.begin;
  progress_.decoded_bytes += cursor.piece->bytes;
  progress_.libipt_bytes += cursor.piece->libipt_bytes;
  lookups_.add(cursor.piece->lookups);
}

void Merger::enqueue(std::uint32_t buffer) {
  Cursor& cursor = cursors_[buffer];
  if (cursor.next_item < cursor.piece->items.size()) {
    const DecodedItem& decoded = cursor.piece->items[cursor.next_item];
    if (cursors_.size() > buffers_in_cache) prefetch(&decoded + 2);
    cursor.order = std::max(cursor.order, by_ticks_ ? Time{raw(decoded.tick)} : decoded.order);
    const QueueEntry entry{cursor.order, decoded.sequence, buffer};
    if (ready_.empty() || entry < ready_.top()) {
      first_ = buffer;
    } else {
      ready_.push(entry);
    }
    return;
  }
  if (take_merged_ && cursor.next_item != 0) merged_ = cursor.piece;
  used_.push_back(std::move(cursor.piece));
  if (cursor.taken < selection_.pieces(buffer).size()) ready_.push({cursor.order, 0, buffer});
}

DecodedItem* Merger::next() {
  if (merged_) take_merged_(std::move(merged_));
  while (first_ || !ready_.empty()) {
    const std::uint32_t buffer = first_ ? *first_ : ready_.top().buffer;
    if (!std::exchange(first_, std::nullopt)) ready_.pop();
    Cursor& cursor = cursors_[buffer];
    if (!cursor.piece) {
      last_piece_.reset();
      take_piece(buffer);
      enqueue(buffer);
      continue;
    }
    if (last_piece_ != cursor.piece) last_piece_ = cursor.piece;
    DecodedItem& decoded = cursor.piece->items[cursor.next_item++];
    enqueue(buffer);
    return &decoded;
  }
  return nullptr;
}

}  // namespace ptsb::flow

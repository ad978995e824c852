// Joins the chunks that perf wrote for one buffer into one trace. Removes padding and the overlap
// of snapshots, and marks where trace is missing.
#pragma once

#include <optional>
#include <vector>

#include "packets/trace_config.hpp"
#include "pevent/reader.hpp"
#include "timeline/timeline.hpp"

namespace ptsb::flow {

struct Chunk {
  Bytes bytes;                   // if they are in a file, read them through its Reader
  std::uint64_t aux_offset = 0;  // of its first byte, as AUX records count
  Tsc reference{};               // when it was read; 0 if that is not known
  bool snapshot = false;
  bool starts_trace = false;  // a snapshot of a ring that has not wrapped yet
};

// Trace with no byte missing.
struct Stretch {
  std::uint64_t begin = 0, end = 0;
  std::optional<std::uint64_t> aux_begin;  // `begin` as AUX records count; none for snapshots
  std::optional<GapCause> before, after;   // why trace is missing at each end, if it is
  bool restarts = false;  // tracing was started anew at `begin`, so a packet starts there

  [[nodiscard]] std::uint64_t aux_offset(std::uint64_t offset) const {
    return *aux_begin + (offset - begin);
  }
};

// Trace of an AUX record flagged PARTIAL: its packets are whole, but it has unmarked gaps.
struct PartialTrace {
  std::uint64_t begin = 0, end = 0;
};

// Part of a stretch, from the first PSB at or after `begin` to the first at or after `end`. The
// first piece of a stretch that `restarts` needs no PSB.
struct Piece {
  std::uint32_t stretch = 0;
  std::uint64_t begin = 0, end = 0;
  bool operator==(const Piece&) const = default;
};

class BufferTrace {
 public:
  // A piece is decoded in one go, so memory grows with the distance between PSBs.
  static constexpr std::uint64_t most_between_psbs = 4 << 20;
  // Small enough for a piece's runs to stay in the processor's cache.
  static constexpr std::uint64_t piece_size = 16 << 10;

  // `cut`: the recording ends early. `reader` is null if the chunks are in memory.
  BufferTrace(std::span<const Chunk> chunks, const Schedule& schedule, const TraceConfig& config,
              bool cut, const pevent::Reader* reader = nullptr);

  [[nodiscard]] const Schedule& schedule() const { return schedule_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] const std::vector<Stretch>& stretches() const { return stretches_; }
  // When each snapshot was taken, or 0.
  [[nodiscard]] const std::vector<Tsc>& snapshots() const { return snapshots_; }
  [[nodiscard]] std::vector<Piece> pieces() const;
  // The partial ranges that end after `offset`, in order.
  [[nodiscard]] std::span<const PartialTrace> partial_after(std::uint64_t offset) const;
  // The offsets in (begin, end] at which the RecordingBuilder's caller gave changes.
  [[nodiscard]] std::vector<std::uint64_t> changes_in(const Stretch& stretch, std::uint64_t begin,
                                                      std::uint64_t end) const;

  // Appends.
  void copy(std::uint64_t begin, std::uint64_t end, std::vector<std::uint8_t>& out) const;
  // Where decoding the piece starts, if anywhere.
  [[nodiscard]] std::optional<std::uint64_t> start_of(const Piece& piece) const;
  // Whether nothing but padding comes before the first PSB.
  [[nodiscard]] bool starts_with_psb(const Stretch& stretch) const;
  // The trace offset at which the chunk that holds `offset` begins.
  [[nodiscard]] std::uint64_t chunk_begin(std::uint64_t offset) const {
    return chunk_at(offset)->offset;
  }
  // The time at which perf read the byte before `end`.
  [[nodiscard]] Tsc reference(std::uint64_t end) const;

 private:
  // A chunk without its padding and its repeated bytes.
  struct KeptChunk {
    Bytes bytes;
    std::uint64_t offset;
    Tsc reference;
  };

  // The first PSB that starts in `part`, which may be of any size.
  [[nodiscard]] std::optional<std::uint64_t> first_psb(const Piece& part) const;
  [[nodiscard]] bool joins_on(const Chunk& chunk, std::uint64_t aux_end) const;
  // False if the chunk does not continue the last stretch. `aux_end` is where the chunk before it
  // ended, with its padding.
  bool extend_stretch(const Chunk& chunk, std::uint64_t aux_end);
  // Skips the first `seen` bytes, whose PSB times an earlier snapshot already had.
  void start_stretch(const Chunk& chunk, std::size_t seen);
  [[nodiscard]] bool ends_in_old_trace(const Chunk& chunk, std::uint64_t ring_size) const;
  void read(Bytes stored, std::vector<std::uint8_t>& out) const;  // appends
  [[nodiscard]] std::size_t possible_padding() const;
  void append_bytes(Bytes bytes, Tsc reference);
  void drop_padding(std::uint64_t count);
  [[nodiscard]] std::optional<std::size_t> overlap(Bytes bytes);
  void apply_aux_flags();
  [[nodiscard]] std::vector<KeptChunk>::const_iterator chunk_at(std::uint64_t offset) const;

  const Schedule& schedule_;
  const pevent::Reader* reader_;
  std::vector<KeptChunk> chunks_;
  std::vector<Stretch> stretches_;
  std::vector<Tsc> snapshots_;
  std::vector<PartialTrace> partial_;
  std::uint64_t size_ = 0;
};

// Reads on from the start of a piece, and keeps the bytes so that none is read twice.
class PieceReader {
 public:
  // `bytes` is only memory to work in.
  PieceReader(const BufferTrace& trace, const Piece& piece, std::vector<std::uint8_t>& bytes);

  // Reads the whole piece in one go, and what is first searched for the PSB after it.
  void read_ahead();
  // As much of it as the stretch has. Valid until the next call.
  Bytes read(std::uint64_t begin, std::uint64_t end);
  // The first PSB of the stretch that starts in [from, until).
  std::optional<std::uint64_t> next_psb(std::uint64_t from, std::uint64_t until);
  // Where decoding the piece starts, if anywhere.
  std::optional<std::uint64_t> start();

 private:
  const BufferTrace& trace_;
  const Stretch& stretch_;
  Piece piece_;
  std::vector<std::uint8_t>& bytes_;
};

}  // namespace ptsb::flow

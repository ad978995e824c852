#include "recording/buffer_trace.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <unordered_set>
#include <utility>

#include "packets/psb.hpp"
#include "packets/scan.hpp"

namespace ptsb::flow {
namespace {

// perf pads each chunk with zeros to a multiple of eight.
constexpr std::uint64_t most_padding = 7;
// PSBs are searched for in steps. Each reads a little more, for a PSB that lies across its end.
constexpr std::uint64_t search_step = 4096, search_size = search_step + 2 * psb_size;

bool begins_at_restart(const Stretch& stretch, const Piece& piece) {
  return stretch.restarts && piece.begin == stretch.begin && piece.begin != piece.end;
}

// Until the AUX buffer wraps, each snapshot holds only new trace. Afterwards it holds the whole
// buffer, so offsets that join up prove nothing: it may have wrapped exactly once in between.
bool may_be_whole_buffer(const Chunk& chunk) {
  return std::has_single_bit(chunk.bytes.size()) && chunk.aux_offset < chunk.bytes.size();
}

// Recognizes the PSB periods of earlier snapshots by their timestamps, even if their bytes differ.
class SeenPeriods {
 public:
  explicit SeenPeriods(const TraceConfig& config) : config_(config) {}

  // Remembers this snapshot's periods. Returns the end offset of the last one seen before, or 0.
  std::size_t repeated_in(Bytes bytes, Tsc reference) {
    std::size_t repeated = 0;
    std::vector<Time> times;
    for (std::size_t at = find_psb(bytes, 0), next = 0; at < bytes.size(); at = next) {
      next = find_psb(bytes, at + psb_size);
      times.push_back(psb_time(bytes.subspan(at, next - at), reference, config_));
      if (times.back() != Time{} && times_.contains(times.back())) repeated = next;
    }
    times_.insert(times.begin(), times.end());
    return repeated;
  }

 private:
  const TraceConfig& config_;
  std::unordered_set<Time> times_;
};

}  // namespace

BufferTrace::BufferTrace(std::span<const Chunk> chunks, const Schedule& schedule,
                         const TraceConfig& config, bool cut, const pevent::Reader* reader)
    : schedule_(schedule), reader_(reader) {
  std::uint64_t aux_end = 0, largest = 0;
  SeenPeriods seen(config);
  auto unread = chunks.begin();
  // Reading PSB times is slow, so earlier snapshots are read only when one fails to join on.
  const auto repeated_in = [&](const Chunk& chunk) {
    std::size_t repeated = 0;
    if (!chunk.snapshot || stretches_.empty()) return repeated;
    for (; unread != chunks.end() && &*unread <= &chunk; ++unread) {
      std::vector<std::uint8_t> snapshot;
      if (unread->snapshot) read(unread->bytes, snapshot);
      repeated = seen.repeated_in(snapshot, unread->reference);
    }
    return repeated;
  };
  for (const Chunk& chunk : chunks) {
    if (chunk.bytes.empty()) continue;
    if (chunk.snapshot) snapshots_.push_back(chunk.reference);
    largest = std::max(largest, chunk.bytes.size());
    if (!extend_stretch(chunk, aux_end)) {
      if (cut && &chunk == &chunks.back() && ends_in_old_trace(chunk, largest)) break;
      start_stretch(chunk, repeated_in(chunk));
    }
    aux_end = chunk.aux_offset + chunk.bytes.size();
  }
  if (cut && !stretches_.empty()) stretches_.back().after = GapCause::trace_cut;
  apply_aux_flags();
}

// Whether the chunk begins where the trace so far ends, but for padding.
bool BufferTrace::joins_on(const Chunk& chunk, std::uint64_t aux_end) const {
  if (chunk.aux_offset > aux_end || chunks_.empty()) return false;
  const std::uint64_t padding = aux_end - chunk.aux_offset;
  if (padding > std::min(most_padding, chunks_.back().bytes.size())) return false;
  // If an AUX record agrees, the padding need not be read.
  return padding == 0 ||
         (!chunk.snapshot &&
          std::ranges::binary_search(schedule_.anchors, chunk.aux_offset, {}, &Anchor::offset)) ||
         padding <= possible_padding();
}

bool BufferTrace::extend_stretch(const Chunk& chunk, std::uint64_t aux_end) {
  if (stretches_.empty()) return false;
  std::optional<std::size_t> repeated;
  if (joins_on(chunk, aux_end)) {
    drop_padding(aux_end - chunk.aux_offset);
    if (chunk.snapshot ? !may_be_whole_buffer(chunk) : stretches_.back().aux_begin.has_value()) {
      repeated = 0;
    }
  } else if (chunk.snapshot || chunk.aux_offset < aux_end) {
    repeated = overlap(chunk.bytes);
  }
  if (repeated) append_bytes(chunk.bytes.subspan(*repeated), chunk.reference);
  return repeated.has_value();
}

void BufferTrace::start_stretch(const Chunk& chunk, std::size_t seen) {
  const GapCause cause = chunk.snapshot ? GapCause::snapshot_edge : GapCause::trace_missing;
  if (!stretches_.empty()) {
    // If two snapshots share PSB times but their bytes do not match, one is damaged.
    stretches_.back().after = seen != 0 ? GapCause::trace_damaged : cause;
    if (seen == chunk.bytes.size()) return;
  }
  Stretch stretch{.begin = size_};
  if (chunk.snapshot) {
    stretch.after = cause;
  } else {
    stretch.aux_begin = chunk.aux_offset;
  }
  if (stretches_.empty() && !chunk.starts_trace && (chunk.snapshot || chunk.aux_offset != 0))
    stretch.before = cause;
  stretches_.push_back(stretch);
  append_bytes(chunk.bytes.subspan(seen), chunk.reference);
}

// Whether a snapshot that is cut short has not yet got past the trace that it repeats.
bool BufferTrace::ends_in_old_trace(const Chunk& chunk, std::uint64_t ring_size) const {
  if (!chunk.snapshot || stretches_.empty()) return false;
  std::vector<std::uint8_t> snapshot, old;
  read(chunk.bytes, snapshot);
  const Bytes bytes = Bytes(snapshot).subspan(find_psb(snapshot, 0));
  copy(std::max(stretches_.back().begin, size_ - std::min(size_, ring_size)), size_, old);
  return !bytes.empty() && memmem(old.data(), old.size(), bytes.data(), bytes.size()) != nullptr;
}

void BufferTrace::read(Bytes stored, std::vector<std::uint8_t>& out) const {
  out.resize(out.size() + stored.size());
  std::uint8_t* const room = out.data() + out.size() - stored.size();
  if (reader_ != nullptr) {
    reader_->copy(stored, room);
  } else {
    std::ranges::copy(stored, room);
  }
}

// The number of zeros at the end of the trace so far that may be perf's padding.
std::size_t BufferTrace::possible_padding() const {
  if (chunks_.empty()) return 0;
  const Bytes last = chunks_.back().bytes;
  std::vector<std::uint8_t> end;
  read(last.last(std::min(last.size(), most_padding)), end);
  const auto zeros =
      std::find_if(end.rbegin(), end.rend(), [](auto byte) { return byte != 0; }) - end.rbegin();
  return static_cast<std::size_t>(zeros);
}

void BufferTrace::append_bytes(Bytes bytes, Tsc reference) {
  if (!bytes.empty()) chunks_.push_back({bytes, size_, reference});
  stretches_.back().end = size_ += bytes.size();
}

void BufferTrace::drop_padding(std::uint64_t count) {
  Bytes& bytes = chunks_.back().bytes;
  bytes = bytes.first(bytes.size() - count);
  if (bytes.empty()) chunks_.pop_back();
  Stretch& last = stretches_.back();
  last.end = size_ -= count;
  last.begin = std::min(last.begin, last.end);
}

// How many of a snapshot's first bytes repeat the end of the trace so far. Offsets cannot tell,
// since the buffer may have wrapped any number of times. But each PSB+ has a timestamp, so equal
// bytes from the last PSB on are the same trace. On a match, drops the old trace's padding.
std::optional<std::size_t> BufferTrace::overlap(Bytes stored) {
  std::vector<std::uint8_t> snapshot, tail;
  read(stored, snapshot);
  const Bytes bytes = snapshot;
  copy(size_ - std::min(size_, bytes.size() + most_padding), size_, tail);
  const std::size_t padding = possible_padding();
  const Bytes old(tail.data(), tail.size() - std::min(tail.size(), padding));
  std::size_t since_psb = 0;
  for (std::size_t at = find_psb(old, 0); at < old.size(); at = find_psb(old, at + psb_size)) {
    since_psb = old.size() - at;
  }
  if (since_psb == 0) return {};

  const std::size_t unbroken = size_ - stretches_.back().begin - padding;
  // Limits the work on repetitive trace, which can nearly match at every PSB.
  constexpr std::size_t most_passes = 32;
  std::size_t compared = 0, longest = 0;
  std::optional<std::size_t> repeated;
  for (std::size_t at = find_psb(bytes, 0);
       at + since_psb <= bytes.size() && compared <= most_passes * bytes.size();
       at = find_psb(bytes, at + psb_size)) {
    const std::size_t end = at + since_psb;
    const Bytes known = old.last(std::min(end, old.size()));
    const auto same = static_cast<std::size_t>(
        std::mismatch(known.rbegin(), known.rend(), bytes.first(end).rbegin()).first -
        known.rbegin());
    compared += same;
    // Without timestamps several PSBs can match, so the longest match wins.
    if (same >= std::max(since_psb, std::min(unbroken, known.size())) && same > longest) {
      longest = same;
      repeated = end;
    }
  }
  if (repeated && padding != 0) drop_padding(padding);
  return repeated;
}

// Ends a stretch at each TRUNCATED AUX record, and notes the range of each PARTIAL one.
void BufferTrace::apply_aux_flags() {
  std::vector<model::TraceWritten> flagged = schedule_.incomplete;
  std::sort(flagged.begin(), flagged.end(), [](auto& a, auto& b) { return a.offset < b.offset; });
  auto aux = flagged.begin();
  for (Stretch rest : std::exchange(stretches_, {})) {
    for (; rest.aux_begin && aux != flagged.end(); ++aux) {
      const std::uint64_t aux_end = aux->offset + aux->size;
      if (aux_end < *rest.aux_begin) continue;
      const std::uint64_t size = aux_end - *rest.aux_begin;
      if (size > rest.end - rest.begin) break;
      const std::uint64_t end = rest.begin + size;
      if (aux->partial && (partial_.empty() || partial_.back().end < end)) {
        partial_.push_back({end - std::min(size, aux->size), end});
      }
      if (!aux->truncated) continue;
      Stretch first = rest;
      first.end = end;
      first.after = GapCause::trace_truncated;
      stretches_.push_back(first);
      rest = {first.end, rest.end, aux_end, {}, rest.after, true};
    }
    if (rest.end != rest.begin || rest.after || stretches_.empty()) stretches_.push_back(rest);
  }
}

std::span<const PartialTrace> BufferTrace::partial_after(std::uint64_t offset) const {
  return {std::partition_point(partial_.begin(), partial_.end(),
                               [&](const PartialTrace& part) { return part.end <= offset; }),
          partial_.end()};
}

std::vector<std::uint64_t> BufferTrace::changes_in(const Stretch& stretch, std::uint64_t begin,
                                                   std::uint64_t end) const {
  std::vector<std::uint64_t> found;
  if (!stretch.aux_begin) return found;
  const auto& all = schedule_.change_offsets;
  for (auto change = std::ranges::upper_bound(all, stretch.aux_offset(begin));
       change != all.end() && *change <= stretch.aux_offset(end); ++change) {
    found.push_back(stretch.begin + (*change - *stretch.aux_begin));
  }
  return found;
}

std::vector<Piece> BufferTrace::pieces() const {
  std::vector<Piece> all;
  for (std::uint32_t index = 0; index < stretches_.size(); ++index) {
    const Stretch& stretch = stretches_[index];
    std::uint64_t begin = stretch.begin;
    do {
      const std::uint64_t end = std::min(stretch.end, begin + piece_size);
      all.push_back({index, begin, end});
      begin = end;
    } while (begin < stretch.end);
  }
  return all;
}

std::vector<BufferTrace::KeptChunk>::const_iterator BufferTrace::chunk_at(
    std::uint64_t offset) const {
  return std::partition_point(chunks_.begin(), chunks_.end(), [&](const KeptChunk& part) {
    return part.offset + part.bytes.size() <= offset;
  });
}

void BufferTrace::copy(std::uint64_t begin, std::uint64_t end,
                       std::vector<std::uint8_t>& out) const {
  for (auto part = chunk_at(begin); begin < end; ++part) {
    const Bytes rest = part->bytes.subspan(begin - part->offset);
    const Bytes wanted = rest.first(std::min(rest.size(), end - begin));
    read(wanted, out);
    begin += wanted.size();
  }
}

std::optional<std::uint64_t> BufferTrace::first_psb(const Piece& part) const {
  std::vector<std::uint8_t> bytes;
  for (std::uint64_t at = part.begin; at < part.end; at += piece_size) {
    const Piece piece{part.stretch, at, std::min(part.end, at + piece_size)};
    if (const auto psb = PieceReader(*this, piece, bytes).next_psb(at, piece.end)) return psb;
  }
  return {};
}

std::optional<std::uint64_t> BufferTrace::start_of(const Piece& piece) const {
  return begins_at_restart(stretches_[piece.stretch], piece) ? piece.begin : first_psb(piece);
}

bool BufferTrace::starts_with_psb(const Stretch& stretch) const {
  const auto index = static_cast<std::uint32_t>(&stretch - stretches_.data());
  const std::uint64_t psb = first_psb({index, stretch.begin, stretch.end}).value_or(stretch.end);
  std::vector<std::uint8_t> bytes;
  for (std::uint64_t at = stretch.begin; at < psb; at += piece_size) {
    bytes.clear();
    copy(at, std::min(psb, at + piece_size), bytes);
    if (std::any_of(bytes.begin(), bytes.end(), [](auto byte) { return byte != 0; })) return false;
  }
  return true;
}

Tsc BufferTrace::reference(std::uint64_t end) const {
  return end == 0 ? Tsc{} : chunk_at(end - 1)->reference;
}

PieceReader::PieceReader(const BufferTrace& trace, const Piece& piece,
                         std::vector<std::uint8_t>& bytes)
    : trace_(trace), stretch_(trace.stretches()[piece.stretch]), piece_(piece), bytes_(bytes) {
  bytes_.clear();
}

void PieceReader::read_ahead() { read(piece_.begin, piece_.end + search_size); }

Bytes PieceReader::read(std::uint64_t begin, std::uint64_t end) {
  end = std::min(end, stretch_.end);
  const std::uint64_t read_until = piece_.begin + bytes_.size();
  if (read_until < end) trace_.copy(read_until, end, bytes_);
  return Bytes(bytes_).subspan(begin - piece_.begin, end - begin);
}

std::optional<std::uint64_t> PieceReader::next_psb(std::uint64_t from, std::uint64_t until) {
  for (; from < std::min(until, stretch_.end); from += search_step) {
    const Bytes bytes = read(from, from + search_size);
    const std::size_t found = find_psb(bytes, 0);
    if (found < std::min(bytes.size(), search_step)) {
      return from + found < until ? std::optional(from + found) : std::nullopt;
    }
  }
  return {};
}

std::optional<std::uint64_t> PieceReader::start() {
  return begins_at_restart(stretch_, piece_) ? piece_.begin : next_psb(piece_.begin, piece_.end);
}

}  // namespace ptsb::flow

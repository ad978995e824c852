#include "place/placements.hpp"

#include <algorithm>
#include <set>

#include "place/placer.hpp"

namespace ptsb::flow {

std::vector<std::uint8_t> trace_bytes(const Recording& recording, std::uint32_t buffer) {
  const BufferTrace& trace = recording.parts().traces.at(buffer);
  std::vector<std::uint8_t> bytes;
  trace.copy(0, trace.size(), bytes);
  return bytes;
}

pt_config decoder_config(const Recording& recording) {
  pt_config config = recording.parts().config.libipt;
  config.begin = config.end = nullptr;
  return config;
}

struct Placements::State {
  struct Known {
    std::uint64_t offset;
    std::optional<Address> begin;
    Placement placement;
    Time latest_begin;
    bool enabled;
  };

  // Between two segments.
  struct Cursor {
    std::size_t piece = 0, segment = 0;
  };

  State(Recording source, std::uint32_t buffer)
      : recording(std::move(source)),
        trace(recording.parts().traces.at(buffer)),
        pieces(trace.pieces()),
        walker(recording.parts().code, recording.parts().config),
        placer(recording.parts(), walker) {}

  const std::vector<Known>& segments_of(std::size_t index) {
    constexpr std::size_t pieces_kept = 4;
    if (const auto kept = known.find(index); kept != known.end()) return kept->second;
    if (known.size() == pieces_kept) known.erase(known.begin());
    std::vector<Known>& segments = known[index];
    placer.place(trace, pieces[index], placed);
    for (const auto& [segment, scanned, attribution] : placed.parts) {
      Placement placement{.doubt = attribution.doubt};
      if (attribution.thread != nullptr) {
        placement.thread = attribution.thread->at(attribution.tick);
        placement.code = &*views.insert(attribution.code).first;
        if (!segment.kernel) modes[placement.code] = segment.mode;
      }
      segments.push_back({segment.offset, segment.begin, placement, segment.latest_begin,
                          segment.entry == Segment::Entry::enabled});
    }
    // libipt has no event for a return to user mode, so the kernel comes with the code after it.
    const CodeView* user = nullptr;
    for (std::size_t i = segments.size(); i-- > 0;) {
      const CodeView*& code = segments[i].placement.code;
      if (!placed.parts[i].segment.kernel) {
        user = code;
      } else if (user != nullptr && code != nullptr) {
        CodeView view = *user;
        view.versions[kernel_layer] = code->versions[kernel_layer];
        code = &*views.insert(view).first;
        modes[code] = modes[user];
      }
    }
    return segments;
  }

  std::optional<Known> step(Cursor& from) {
    for (; from.piece < pieces.size(); from = {from.piece + 1, 0}) {
      const auto& segments = segments_of(from.piece);
      if (from.segment < segments.size()) return segments[from.segment++];
    }
    return {};
  }

  Cursor cursor;
  Placement current;  // of the segment before the cursor
  Recording recording;
  const BufferTrace& trace;
  std::vector<Piece> pieces;
  SegmentWalker walker;
  Placer placer;
  PlacedPiece placed;
  std::map<std::size_t, std::vector<Known>> known;
  std::set<CodeView> views;
  std::map<const CodeView*, Mode> modes;
};

Placements::Placements(const Recording& recording, std::uint32_t buffer)
    : state_(std::make_unique<State>(recording, buffer)) {}
Placements::~Placements() = default;

Placement Placements::at(std::uint64_t offset, std::optional<Address> address) {
  // libipt is at most an event or two ahead of the one that it reports.
  constexpr int segments_ahead = 3;
  const auto& pieces = state_->pieces;
  auto piece = static_cast<std::size_t>(
      std::partition_point(pieces.begin(), pieces.end(),
                           [&](const Piece& p) { return p.begin < offset; }) -
      pieces.begin());
  std::optional<Placement> latest;
  for (int seen = 0; piece-- > 0;) {
    const auto& segments = state_->segments_of(piece);
    auto segment = std::partition_point(segments.begin(), segments.end(),
                                        [&](const auto& s) { return s.offset < offset; });
    while (segment != segments.begin()) {
      --segment;
      if (!address || segment->begin == address) return segment->placement;
      if (!latest) latest = segment->placement;
      if (++seen == segments_ahead) return *latest;
    }
  }
  return latest.value_or(Placement{});
}

Placement Placements::next(Time time, std::optional<Address> address, bool enabled) {
  // Segments that follow each other with no event between them, or that the decoder skipped.
  constexpr int most_unreported = 64;
  State::Cursor ahead = state_->cursor;
  for (int unreported = 0; unreported < most_unreported;) {
    const auto segment = state_->step(ahead);
    if (!segment) break;
    const bool passed = segment->latest_begin < time;
    const bool meant =
        !passed && address && segment->begin == address && segment->enabled == enabled;
    if (passed || meant) {
      state_->cursor = ahead;
      state_->current = segment->placement;
    }
    if (passed) continue;
    if (meant || (segment->enabled && !enabled)) break;
    ++unreported;
  }
  return state_->current;
}

void Placements::for_each_range(const CodeView& view,
                                const std::function<void(const code::Located&)>& visit) const {
  const auto mode = state_->modes.find(&view);
  std::optional<Address> at{Address{0}};
  while (at) {
    code::Located found = locate(state_->recording.parts().code, view, *at,
                                 mode != state_->modes.end() ? mode->second : Mode::bits64);
    found.offset += *at - found.begin;  // an answer may reach back over the one before
    found.begin = *at;
    if (found.file != nullptr || found.missing->cause != GapCause::no_mapping) visit(found);
    at = found.end > *at && found.end != Address{~0ULL} ? std::optional(found.end) : std::nullopt;
  }
}

}  // namespace ptsb::flow

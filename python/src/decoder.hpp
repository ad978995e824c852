// Cuts a flow into chunks.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <sideband/flow.hpp>
#include <sideband/thread_map.hpp>

#include "chunk.hpp"

namespace ptsb::python {

// Gaps are always wanted.
struct Wanted {
  bool runs = false, events = false, calls = false, inlined = false;
};

class Decoder : CallObserver {
 public:
  Decoder(const Recording& recording, const Symbols& symbols, FlowOptions options, Wanted wanted);

  // Up to `limit` rows, and as many marks; neither at the end. Calls `on_item` as it goes.
  Chunk read(std::size_t limit, const std::function<void()>& on_item);
  [[nodiscard]] const Flow& flow() const { return flow_; }

 private:
  struct Flaws {
    std::uint64_t gaps = 0, doubts = 0;
  };
  struct CallStart {
    Moment moment;
    Flaws flaws;
  };
  struct ThreadState {
    bool after_gap = false;
    Flaws flaws;
    std::vector<CallStart> open_calls;
    std::optional<CallStart> last_left;
  };

  void take(const Item& item, Chunk& chunk);
  void take_runs(Chunk& chunk, std::size_t limit);
  void enter(const Place& place, std::span<const Frame> stack) override;
  void leave(const Place& place, std::span<const Frame> stack, Moment now, Exit exit) override;

  Wanted wanted_;
  Flow flow_;
  std::optional<CallStacks> stacks_;
  ThreadMap<ThreadState> threads_;
  bool has_ended_ = false;
  // What the last item gave, and no chunk has yet.
  const Batch* batch_ = nullptr;
  std::span<const Run> runs_left_;
  std::deque<CallRow> calls_left_;
};

}  // namespace ptsb::python

// Reconstructs what each thread of a recording executed.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "sideband/code_sources.hpp"
#include "sideband/completeness.hpp"
#include "sideband/items.hpp"
#include "sideband/recording.hpp"

namespace ptsb {

class EdgeCounts;

enum class Walker : std::uint8_t { graph, libipt };

struct TimeRange {
  Time from{}, to{UINT64_MAX};  // inclusive
};

struct FlowOptions {
  // What to decode. An empty list selects all. Trace that cannot hold any of it is not read.
  std::vector<Pid> pids;
  std::vector<Tid> tids;
  std::vector<Cpu> cpus;
  std::vector<std::string> comms;
  std::optional<Time> from, to;  // inclusive
  // Only about this many bytes from the end of each thread's trace; see Flow::skipped_start().
  std::optional<std::uint64_t> last_bytes;

  bool counts_only = false;  // batches have no runs, which is faster
  bool sideband_events = false;
  Walker walker = Walker::graph;
  unsigned jobs = 0;          // threads, the caller's included; 0 is one for each core
  bool explanations = false;  // an event at each change of thread or of doubt
  // `comms` also selects what a thread ran, since its last exec, before it took such a name. And a
  // thread that has run on a CPU that `cpus` leaves out gets the gap `not_selected`.
  bool for_call_stacks = false;
  // Of the time between `from` and `to`, only these ranges, in any order. A thread that goes on in
  // a later range gets the gap `not_selected`.
  std::vector<TimeRange> times{};

  [[nodiscard]] bool selects(Time time) const {
    const auto holds = [time](TimeRange range) { return range.from <= time && time <= range.to; };
    return holds({from.value_or(time), to.value_or(time)}) &&
           (times.empty() || std::ranges::any_of(times, holds));
  }
};

struct FlowProgress {
  std::uint64_t total_bytes = 0;    // of trace
  std::uint64_t done_bytes = 0;     // delivered or skipped
  std::uint64_t decoded_bytes = 0;  // of those, the ones that were not skipped
  std::uint64_t libipt_bytes = 0;   // of those, the ones that Walker::libipt walked
};

// The first timestamp in the trace; 0 if it has none.
PTSB_EXPORT Time start_time(const Recording& recording);

// Items come in program order for each thread, and close to time order between threads. The order
// is the same for any number of jobs.
class PTSB_EXPORT Flow {
 public:
  explicit Flow(const Recording& recording, const FlowOptions& options = {});
  Flow(Flow&&) noexcept;
  Flow& operator=(Flow&&) noexcept;
  ~Flow();

  // Null at the end. The item and its runs are valid until the next call. Once it has thrown, it
  // always does.
  const Item* next();

  // Turns all remaining items into text on every job. Each job gets a Format of its own from
  // `make_format`; it appends to the string, and sees only some of the items. The calling thread
  // runs `observe` on each item, and `write` on the text, both in order.
  using Format = std::function<void(const Item&, std::string&)>;
  void render(const std::function<Format()>& make_format,
              const std::function<void(std::string_view)>& write,
              const std::function<void(const Item&)>& observe = {});

  // Folds all remaining batches and gaps, in no order, on every job. Each job adds some of them to
  // a value of its own from `make`, and those are merged at the end. A Value has
  //   void add(const Item& item, std::uint64_t position);  // higher for a thread's later items
  //   void merge(Value&& other);
  // A Value that only adds up each thread's counts can say
  //   static constexpr bool joins_batches = true;
  // With FlowOptions::counts_only, a batch may then go on across system calls and interrupts.
  // The calling thread runs `on_progress` now and then.
  template <class Value>
  Value fold(
      const std::function<Value()>& make = [] { return Value(); },
      const std::function<void()>& on_progress = {}) {
    struct alignas(128) Own {  // no two jobs write to one cache line
      Value value;
    };
    std::deque<Own> all;
    const auto add_value = [&]() -> Value& { return all.emplace_back(Own{make()}).value; };
    if constexpr (std::is_same_v<Value, EdgeCounts>) {
      fold_edges(add_value, on_progress);
    } else {
      const auto make_fold = [&]() -> Fold {
        return [&own = add_value()](const Item& item, std::uint64_t at) { own.add(item, at); };
      };
      if constexpr (requires { requires Value::joins_batches; }) {
        fold_joined(make_fold, on_progress);
      } else {
        fold_each(make_fold, on_progress);
      }
    }
    for (; all.size() > 1; all.pop_back()) all.front().value.merge(std::move(all.back().value));
    return std::move(all.front().value);
  }
  using Fold = std::function<void(const Item&, std::uint64_t position)>;

  // Whether the items delivered so far are complete, and if not, why. Ask after the last one.
  // Throws if next(), render() or fold() has thrown.
  [[nodiscard]] const Completeness& completeness() const;
  // The code that decoding found, and did not find. Ask after the last item.
  [[nodiscard]] CodeNeeded code_needed() const;

  [[nodiscard]] FlowProgress progress() const;
  // Whether FlowOptions::last_bytes left out the start of this thread's trace.
  [[nodiscard]] bool skipped_start(const Thread& thread) const;

 private:
  void fold_each(const std::function<Fold()>& make_fold, const std::function<void()>& on_progress);
  void fold_joined(const std::function<Fold()>& make_fold,
                   const std::function<void()>& on_progress);
  // The same, but faster, since it needs no list of the runs.
  void fold_edges(const std::function<EdgeCounts&()>& add_value,
                  const std::function<void()>& on_progress);

  class Pipeline;
  std::unique_ptr<Pipeline> pipeline_;
};

}  // namespace ptsb

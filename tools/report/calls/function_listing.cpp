// The listing of `ptsb decode --function`: only what runs while such a function is on the stack.
#include <map>
#include <numeric>

#include "report/calls/stack_views.hpp"
#include "sideband/thread_map.hpp"

namespace ptsb::report {
namespace {

class FunctionListing : public StackView, CallObserver {
 public:
  FunctionListing(const Symbols& symbols, const std::vector<std::string>& functions,
                  Flow::Format format, Write write)
      : filter_(functions),
        format_(std::move(format)),
        write_(std::move(write)),
        stacks_(symbols, this, filter_.stack_options({})) {}

  void add(const Item& item) override {
    stacks_.add(item);
    if (const auto* batch = std::get_if<Batch>(&item)) {
      add_batch(*batch);
    } else if (const auto* event = std::get_if<Event>(&item);
               event == nullptr || threads_.of(event->place.thread).chosen.depth() != 0) {
      format_(item, text_);
    }
    if (!text_.empty()) write_(text_);
    text_.clear();
  }

  void finish() override { stacks_.finish(); }
  [[nodiscard]] std::vector<std::string> remarks() const override { return filter_.remarks(); }

 private:
  // Both count the thread's instructions.
  struct Span {
    std::uint64_t begin = 0, end = UINT64_MAX;
  };
  struct State {
    ChosenCalls chosen;
    std::vector<Span> spans;
    std::uint64_t instructions = 0;
  };

  void enter(const Place& place, std::span<const Frame> stack) override {
    State& state = threads_.of(place.thread);
    state.chosen.enter(filter_.matches(*stack.back().function));
    if (state.chosen.depth() == 1) state.spans.push_back({stack.back().entered.instructions});
  }

  void leave(const Place& place, std::span<const Frame> stack, Moment now, Exit exit) override {
    State& state = threads_.of(place.thread);
    if (state.chosen.depth() == 1) state.spans.back().end = now.instructions;
    state.chosen.leave(stack.back(), exit);
  }

  void add_batch(const Batch& batch) {
    State& state = threads_.of(batch.place.thread);
    const Run* run = batch.runs.data();
    const Run* const end = run + batch.runs.size();
    std::uint64_t at = state.instructions;  // of `run`
    for (const Span& span : state.spans) {
      while (run != end && at + run->block->count <= span.begin) at += run++->block->count;
      runs_.clear();
      for (; run != end && at < span.end; at += run++->block->count) {
        const std::uint64_t first = std::max(at, span.begin) - at;
        const std::uint64_t last = std::min<std::uint64_t>(span.end - at, run->block->count);
        if (first < last) runs_.push_back(part_of(*run, first, last));
        if (last < run->block->count) break;
      }
      if (runs_.empty()) continue;
      Batch part = batch;
      part.runs = runs_;
      part.place.time = runs_.front().time;
      if (run != end) {
        const Run& last = runs_.back();
        part.next = at < span.end ? last.address + last.block->size : run->address;
      }
      format_(part, text_);
    }
    state.instructions += batch.instructions;
    std::erase_if(state.spans, [](const Span& span) { return span.end != UINT64_MAX; });
  }

  // An inlined function may begin and end within a block.
  Run part_of(const Run& run, std::uint64_t first, std::uint64_t end) {
    const Block& whole = *run.block;
    if (first == 0 && end == whole.count) return run;
    const auto size_up_to = [&](std::uint64_t count) {
      return std::accumulate(whole.lengths, whole.lengths + count, std::uint64_t{0});
    };
    const std::uint64_t skipped = size_up_to(first);
    const Block& part =
        parts_[{&whole, first, end}] = {whole.file,
                                        whole.offset + skipped,
                                        whole.bytes + skipped,
                                        whole.lengths + first,
                                        static_cast<std::uint16_t>(end - first),
                                        static_cast<std::uint16_t>(size_up_to(end) - skipped),
                                        end == whole.count ? whole.ending : Ending::none,
                                        whole.mode};
    return {run.address + skipped, &part, run.time};
  }

  FunctionFilter filter_;
  Flow::Format format_;
  Write write_;
  CallStacks stacks_;
  ThreadMap<State> threads_;
  std::map<std::tuple<const Block*, std::uint64_t, std::uint64_t>, Block> parts_;
  std::vector<Run> runs_;
  std::string text_;
};

}  // namespace

std::unique_ptr<StackView> make_function_listing(const Symbols& symbols,
                                                 const std::vector<std::string>& functions,
                                                 Flow::Format format, Write write) {
  return std::make_unique<FunctionListing>(symbols, functions, std::move(format), std::move(write));
}

}  // namespace ptsb::report

// The public Flow. It takes the merged items of all buffers, and inserts the gaps of threads that a
// loss hit, the items that come from sideband records, and explanations.
#include "sideband/flow.hpp"

#include <sched.h>

#include "deliver/edge_folder.hpp"
#include "deliver/explainer.hpp"
#include "deliver/long_batches.hpp"
#include "deliver/merger.hpp"
#include "deliver/moved_code.hpp"
#include "deliver/piece_folder.hpp"
#include "deliver/renderer.hpp"
#include "deliver/sideband_items.hpp"
#include "deliver/software_interrupts.hpp"
#include "deliver/thread_gaps.hpp"
#include "recording/access.hpp"

namespace ptsb {
namespace {

constexpr unsigned most_jobs = 256;

// Limits the jobs, since each takes address space for its stack and heap even if it has no work.
unsigned jobs_for(const flow::Selection& selection) {
  unsigned jobs = selection.options().jobs;
  if (jobs == 0) {
    cpu_set_t allowed;
    const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    jobs = static_cast<unsigned>(cores);
  }
  // One piece can still keep several jobs busy with its text.
  return static_cast<unsigned>(
      std::min<std::size_t>({jobs, most_jobs, 8 + selection.piece_count()}));
}

}  // namespace

class Flow::Pipeline {
 public:
  Pipeline(Recording recording, const FlowOptions& options)
      : recording_(std::move(recording)),
        selection_(flow::timeline_of(recording_), flow::config_of(recording_),
                   flow::traces_of(recording_), options),
        pool_(jobs_for(selection_)),
        merger_(flow::timeline_of(recording_), flow::config_of(recording_),
                flow::traces_of(recording_), selection_, pool_,
                [this] {
                  return std::make_unique<flow::PieceDecoder>(
                      flow::timeline_of(recording_), flow::config_of(recording_),
                      flow::code_of(recording_), blocks_, flow::traces_of(recording_), selection_);
                }),
        pauses_(flow::timeline_of(recording_)),
        thread_gaps_(flow::timeline_of(recording_), flow::config_of(recording_),
                     flow::traces_of(recording_), flow::is_cut(recording_), selection_, pauses_),
        late_ints_(options.counts_only),
        moved_code_(flow::code_of(recording_)),
        explainer_(recording_.buffers().size()),
        sideband_items_(sideband_items(recording_, selection_)),
        ratios_(recording_.buffers().size()),
        has_begun_(flow::timeline_of(recording_).threads.size() + 1),
        completeness_(recording_) {}
  ~Pipeline() { pool_.stop(); }

  [[nodiscard]] const flow::Selection& selection() const { return selection_; }
  [[nodiscard]] const FlowProgress& progress() const { return merger_.progress(); }
  [[nodiscard]] const Completeness& completeness() const {
    if (failure_) std::rethrow_exception(failure_);
    return completeness_;
  }
  [[nodiscard]] CodeNeeded code_needed() const {
    return code::describe(flow::code_of(recording_), merger_.lookups());
  }

  // A failure may have dropped items, so every later call throws it again.
  const Item* next() {
    if (failure_) std::rethrow_exception(failure_);
    try {
      const Item* item = advance();
      if (item != nullptr) completeness_.add(*item);
      return item;
    } catch (...) {
      failure_ = std::current_exception();
      throw;
    }
  }
  void render(const std::function<Format()>& make_format,
              const std::function<void(std::string_view)>& write,
              const std::function<void(const Item&)>& observe) {
    if (failure_) std::rethrow_exception(failure_);
    flow::Renderer renderer(pool_, make_format, write);
    drain(
        [&](const Item& item) {
          if (observe) observe(item);
          renderer.add(item, gave_part_ ? long_batches_->piece() : merger_.piece());
        },
        [&] { renderer.finish(); });
  }
  void fold(const flow::PieceFolder::MakeFolder& make_folder, flow::Purpose purpose,
            const std::function<void()>& on_progress) {
    if (failure_) std::rethrow_exception(failure_);
    flow::PieceFolder folder(pool_, make_folder);
    // Its piece may have been merged already.
    const flow::DecodedItem* waiting = current_;
    merger_.on_merged(purpose, [&](std::shared_ptr<flow::DecodedPiece> piece) {
      folder.add(std::move(piece));
      if (on_progress) on_progress();
    });
    std::uint64_t position = 0;
    drain(
        [&](const Item& item) {
          const bool is_in_piece = given_ != nullptr && given_ != std::exchange(waiting, nullptr);
          if (std::holds_alternative<Event>(item)) return;
          if (is_in_piece) {
            given_->position = ++position;
          } else {
            folder.add_now(item, ++position);
          }
        },
        [&] { folder.finish(); });
    merger_.on_merged(flow::Purpose::all_items, {});
  }

 private:
  // Gives `take` all remaining items. `finish` waits for the tasks that it has made.
  void drain(const auto& take, const auto& finish) {
    try {
      while (const Item* item = next_or_finish(finish)) take(*item);
      finish();
    } catch (...) {
      pool_.stop();  // its tasks use what the caller is about to destroy
      failure_ = std::current_exception();
      throw;
    }
  }

  // What was decoded before a file changed is still written.
  const Item* next_or_finish(const auto& finish) {
    try {
      return next();
    } catch (const pevent::Exception&) {
      finish();
      throw;
    }
  }

  const Item* advance() {
    given_ = nullptr;
    gave_part_ = long_batches_ && long_batches_->has_part();
    if (gave_part_) return &long_batches_->next_part();
    if (current_ == nullptr && next_inserted_ == inserted_.size()) take_next();
    if (next_sideband_item_ < sideband_items_.size() &&
        (current_ == nullptr || sideband_items_[next_sideband_item_].tick <= current_->tick)) {
      return &sideband_items_[next_sideband_item_++].item;
    }
    if (next_inserted_ < inserted_.size()) return &inserted_[next_inserted_++];
    given_ = std::exchange(current_, nullptr);
    if (given_ == nullptr || !given_->unwalked) return given_ != nullptr ? &given_->item : nullptr;
    if (!long_batches_)
      long_batches_.emplace(flow::code_of(recording_), blocks_, flow::config_of(recording_));
    long_batches_->begin(*given_);
    return advance();
  }

  // Takes the next selected item from the merger, and works out what to insert before it.
  void take_next() {
    inserted_.clear();
    next_inserted_ = 0;
    do {
      current_ = merger_.next();
      if (current_ == nullptr) return thread_gaps_.add_last_gaps(inserted_);
      if (const flow::DecodedItem* next = merger_.after(*current_)) thread_gaps_.expect(*next);
      moved_code_.add_doubt(*current_);
      mark_thread_start(*current_);
      thread_gaps_.add_gaps_before(*current_, inserted_);
      late_ints_.add_before(*current_, inserted_);
    } while (!current_->wanted || repeats_frequency(current_->item));

    if (selection_.times().is_limited() || selection_.marks_other_cpus())
      thread_gaps_.add_gap_for_hole(*current_, inserted_);
    pauses_.blame_pause_for_gap(*current_);
    if (!selection_.options().explanations) return;
    if (auto explanation = explainer_.before(*current_))
      inserted_.emplace_back(std::move(*explanation));
  }

  void mark_thread_start(flow::DecodedItem& decoded) {
    const flow::ThreadLife* thread = decoded.thread;
    if (thread == nullptr || std::holds_alternative<Event>(decoded.item)) return;
    auto has_begun = has_begun_[flow::place_of(decoded.item).thread.serial];
    if (has_begun) return;
    has_begun = true;
    auto* batch = std::get_if<Batch>(&decoded.item);
    if (batch != nullptr && thread->parent != nullptr && decoded.slice->position == 0 &&
        selection_.wants(thread->start.time) &&
        !selection_.times().has_hole_between(thread->start.time, batch->place.time) &&
        !selection_.skipped_start(thread->thread)) {
      batch->start = &thread->start;
    }
  }

  // Each PSB+ states the frequency again, and a piece cannot know what came before it.
  bool repeats_frequency(const Item& item) {
    const auto* event = std::get_if<Event>(&item);
    return event != nullptr && event->kind == Event::Kind::frequency &&
           std::exchange(ratios_[event->place.buffer], event->value) == event->value;
  }

  Recording recording_;
  flow::Selection selection_;
  flow::SharedBlocks blocks_;
  flow::TaskPool pool_;
  flow::Merger merger_;
  std::optional<flow::LongBatches> long_batches_;
  bool gave_part_ = false;  // of a long batch, as the last item
  flow::PauseHistory pauses_;
  flow::ThreadGaps thread_gaps_;
  flow::LateInts late_ints_;
  flow::MovedCode moved_code_;
  flow::Explainer explainer_;
  std::vector<flow::DecodedItem> sideband_items_;
  std::size_t next_sideband_item_ = 0;
  std::vector<std::uint64_t> ratios_;     // the last core:bus ratio of each buffer
  std::vector<bool> has_begun_;           // by serial
  flow::DecodedItem* current_ = nullptr;  // taken from the merger, and not yet handed out
  flow::DecodedItem* given_ = nullptr;    // what next() gave last, if that was the merger's
  std::vector<Item> inserted_;            // to hand out before `current_`
  std::size_t next_inserted_ = 0;
  Completeness completeness_;
  std::exception_ptr failure_;
};

Time start_time(const Recording& recording) {
  Time start = flow::end_of_time;
  for (const flow::BufferTrace& trace : flow::traces_of(recording)) {
    for (const flow::Piece& piece : trace.pieces()) {
      if (!trace.start_of(piece)) continue;
      const auto time = flow::first_time(flow::config_of(recording), trace, piece);
      start = std::min(start, time.value_or(start));
      break;
    }
  }
  return start != flow::end_of_time ? start : Time{};
}

Flow::Flow(const Recording& recording, const FlowOptions& options)
    : pipeline_(std::make_unique<Pipeline>(recording, options)) {}
Flow::Flow(Flow&&) noexcept = default;
Flow& Flow::operator=(Flow&&) noexcept = default;
Flow::~Flow() = default;

const Item* Flow::next() { return pipeline_->next(); }

void Flow::render(const std::function<Format()>& make_format,
                  const std::function<void(std::string_view)>& write,
                  const std::function<void(const Item&)>& observe) {
  pipeline_->render(make_format, write, observe);
}

void Flow::fold_each(const std::function<Fold()>& make_fold,
                     const std::function<void()>& on_progress) {
  pipeline_->fold([&] { return flow::folder_of(make_fold()); }, flow::Purpose::folding,
                  on_progress);
}

void Flow::fold_joined(const std::function<Fold()>& make_fold,
                       const std::function<void()>& on_progress) {
  pipeline_->fold([&] { return flow::folder_of(make_fold()); }, flow::Purpose::adding_up,
                  on_progress);
}

void Flow::fold_edges(const std::function<EdgeCounts&()>& add_value,
                      const std::function<void()>& on_progress) {
  pipeline_->fold([&] { return std::make_unique<flow::EdgeFolder>(add_value()); },
                  flow::Purpose::counting_edges, on_progress);
}

const Completeness& Flow::completeness() const { return pipeline_->completeness(); }
CodeNeeded Flow::code_needed() const { return pipeline_->code_needed(); }
FlowProgress Flow::progress() const { return pipeline_->progress(); }

bool Flow::skipped_start(const Thread& thread) const {
  return pipeline_->selection().skipped_start(thread);
}

}  // namespace ptsb

#include "sideband/flow.hpp"

#include <sched.h>

#include "flow/deliver/holes.hpp"
#include "flow/deliver/merger.hpp"
#include "flow/deliver/notices.hpp"

namespace ptsb {
namespace {

constexpr unsigned most_jobs = 256;
// What one task formats. It bounds the text that waits to be written.
constexpr std::uint64_t instructions_per_text = 1 << 15;
constexpr std::uint64_t cost_of_an_item = 16;
constexpr std::size_t texts_ahead_per_job = 2;

unsigned jobs_for(const FlowOptions& options) {
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  return std::min(options.jobs != 0 ? options.jobs : static_cast<unsigned>(cores), most_jobs);
}

// Items on their way to becoming text.
struct Text {
  std::vector<Item> items;
  std::vector<std::shared_ptr<flow::DecodedPiece>> pieces;  // that hold their runs
  std::uint64_t cost = 0;
  std::string text;
  flow::TaskPool::Handle task;
};

// Takes about `instructions` off the front of a batch. Its count is left for a worker to make.
Batch take_front(Batch& rest, std::uint64_t instructions) {
  const std::size_t count =
      std::max<std::size_t>(1, rest.runs.size() * instructions / rest.instructions);
  Batch front = rest;
  front.runs = rest.runs.first(count);
  front.instructions = 0;
  rest.instructions -= instructions;
  rest.runs = rest.runs.subspan(count);
  if (!rest.runs.empty()) {
    front.next = rest.runs.front().address;
    rest.place.time = rest.runs.front().time;
  }
  return front;
}

}  // namespace

class Flow::Pipeline {
 public:
  Pipeline(Recording recording, const FlowOptions& options)
      : recording_(std::move(recording)),
        selection_(recording_.parts(), options),
        pool_(jobs_for(options)),
        merger_(recording_.parts(), selection_, pool_),
        holes_(recording_.parts(), selection_),
        notices_(sideband_notices(recording_.parts(), selection_)),
        ratios_(recording_.buffers().size()) {}
  ~Pipeline() { pool_.stop(); }

  [[nodiscard]] const flow::Selection& selection() const { return selection_; }
  [[nodiscard]] const FlowProgress& progress() const { return merger_.progress(); }

  const Item* next() {
    for (;;) {
      if (entry_ == nullptr && (entry_ = merger_.next()) != nullptr) {
        auto gap = holes_.before(*entry_);
        if (!entry_->wanted || repeats_frequency(entry_->item)) {
          entry_ = nullptr;
          continue;
        }
        if (gap) hole_ = std::move(*gap);
        hole_due_ = gap.has_value();
      }
      if (notice_ < notices_.size() &&
          (entry_ == nullptr || notices_[notice_].tick <= entry_->tick)) {
        return &notices_[notice_++].item;
      }
      if (std::exchange(hole_due_, false)) return &hole_;
      if (entry_ != nullptr) return &std::exchange(entry_, nullptr)->item;
      auto gap = holes_.next_at_end();
      return gap ? &(hole_ = std::move(*gap)) : nullptr;
    }
  }

  void render(const std::function<Format()>& make_format,
              const std::function<void(std::string_view)>& write,
              const std::function<void(const Item&)>& observe) {
    formats_.clear();
    for (unsigned job = 0; job < pool_.jobs(); ++job) formats_.push_back(make_format());
    texts_.emplace_back();
    try {
      while (const Item* item = next()) {
        if (observe) observe(*item);
        const auto* whole = std::get_if<Batch>(item);
        if (whole == nullptr || whole->runs.empty() ||
            whole->instructions <= instructions_per_text) {
          add(*item, whole != nullptr ? whole->instructions : 0, write);
          continue;
        }
        for (Batch rest = *whole; !rest.runs.empty();) {
          const std::uint64_t share = std::min(rest.instructions, instructions_per_text);
          add(take_front(rest, share), share, write);
        }
      }
      submit_text();
      while (!texts_.empty()) write_text(write);
    } catch (...) {
      pool_.stop();  // the formats may refer to what the caller is about to destroy
      throw;
    }
  }

 private:
  // Each PSB+ states the frequency again, and a piece cannot know what came before it.
  bool repeats_frequency(const Item& item) {
    const auto* event = std::get_if<Event>(&item);
    return event != nullptr && event->kind == Event::Kind::frequency &&
           std::exchange(ratios_[event->place.buffer], event->value) == event->value;
  }

  void add(Item item, std::uint64_t instructions,
           const std::function<void(std::string_view)>& write) {
    Text& text = texts_.back();
    text.items.push_back(std::move(item));
    if (text.pieces.empty() || text.pieces.back() != merger_.piece()) {
      text.pieces.push_back(merger_.piece());
    }
    text.cost += instructions + cost_of_an_item;
    if (text.cost < instructions_per_text) return;
    submit_text();
    std::string spare;
    if (texts_.size() > texts_ahead_per_job * (pool_.jobs() - 1)) spare = write_text(write);
    spare.clear();
    texts_.emplace_back().text = std::move(spare);
  }

  void submit_text() {
    texts_.back().task = pool_.submit([this, text = &texts_.back()](unsigned job) {
      for (Item& item : text->items) {
        auto* batch = std::get_if<Batch>(&item);
        if (batch != nullptr && batch->instructions == 0) {
          batch->instructions = flow::instructions_in(batch->runs);
        }
        formats_[job](item, text->text);
      }
    });
  }

  // Gives back the string, for its memory.
  std::string write_text(const std::function<void(std::string_view)>& write) {
    pool_.wait(texts_.front().task);
    std::string text = std::move(texts_.front().text);
    texts_.pop_front();
    if (!text.empty()) write(text);
    return text;
  }

  Recording recording_;
  flow::Selection selection_;
  flow::TaskPool pool_;
  flow::Merger merger_;
  flow::Holes holes_;
  std::vector<flow::Entry> notices_;
  std::size_t notice_ = 0;
  std::vector<std::uint64_t> ratios_;  // by buffer
  flow::Entry* entry_ = nullptr;       // taken from the merger, and not yet handed out
  Item hole_;
  bool hole_due_ = false;
  std::vector<Format> formats_;  // by job
  std::deque<Text> texts_;
};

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

FlowProgress Flow::progress() const { return pipeline_->progress(); }

bool Flow::skipped_start(const Thread& thread) const {
  return pipeline_->selection().skipped_start(thread);
}

}  // namespace ptsb

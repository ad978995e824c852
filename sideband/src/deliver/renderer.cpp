#include "deliver/renderer.hpp"

#include <algorithm>

namespace ptsb::flow {
namespace {

// The size of a portion, which bounds the text that waits to be written.
constexpr std::uint64_t instructions_per_portion = 1 << 14;
constexpr std::uint64_t cost_of_an_item = 16;
constexpr std::size_t portions_ahead_per_job = 2;

// Splits about `instructions` off the front of a batch. The front's count is left at 0, for a job
// to work out.
Batch take_front(Batch& rest, std::uint64_t instructions) {
  const std::size_t count =
      std::max<std::size_t>(1, rest.runs.size() * instructions / rest.instructions);
  Batch front = rest;
  front.runs = rest.runs.first(count);
  front.instructions = 0;
  rest.instructions -= instructions;
  rest.runs = rest.runs.subspan(count);
  if (!rest.runs.empty()) {
    const Run& next = rest.runs.front();
    front.next = next.address;
    front.next_file = next.block->file;
    front.next_offset = next.block->offset;
    rest.place.time = next.time;
  }
  return front;
}

}  // namespace

Renderer::Renderer(TaskPool& pool, const std::function<Flow::Format()>& make_format,
                   const Write& write)
    : pool_(pool), write_(write), portions_(1) {
  for (unsigned job = 0; job < pool.jobs(); ++job) formats_.push_back(make_format());
}

void Renderer::add(const Item& item, const std::shared_ptr<DecodedPiece>& piece) {
  const auto* whole = std::get_if<Batch>(&item);
  if (whole == nullptr || whole->runs.empty() || whole->instructions <= instructions_per_portion) {
    return append(item, whole != nullptr ? whole->instructions : 0, piece);
  }
  for (Batch rest = *whole; !rest.runs.empty();) {
    const std::uint64_t share = std::min(rest.instructions, instructions_per_portion);
    append(take_front(rest, share), share, piece);
  }
}

void Renderer::finish() {
  submit_newest();
  while (!portions_.empty()) write_oldest();
}

void Renderer::append(Item item, std::uint64_t instructions,
                      const std::shared_ptr<DecodedPiece>& piece) {
  Portion& portion = portions_.back();
  portion.items.push_back(std::move(item));
  if (portion.pieces.empty() || portion.pieces.back() != piece) portion.pieces.push_back(piece);
  portion.cost += instructions + cost_of_an_item;
  if (portion.cost < instructions_per_portion) return;
  submit_newest();
  std::string spare;
  if (portions_.size() > portions_ahead_per_job * (pool_.jobs() - 1)) spare = write_oldest();
  spare.clear();
  portions_.emplace_back().text = std::move(spare);
}

void Renderer::submit_newest() {
  portions_.back().task = pool_.submit([this, portion = &portions_.back()](unsigned job) {
    for (Item& item : portion->items) {
      auto* batch = std::get_if<Batch>(&item);
      if (batch != nullptr && batch->instructions == 0) {
        batch->instructions = instructions_in(batch->runs);
      }
      formats_[job](item, portion->text);
    }
  });
}

std::string Renderer::write_oldest() {
  pool_.wait(portions_.front().task);
  std::string text = std::move(portions_.front().text);
  portions_.pop_front();
  if (!text.empty()) write_(text);
  return text;
}

}  // namespace ptsb::flow

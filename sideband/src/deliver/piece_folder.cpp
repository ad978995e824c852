#include "deliver/piece_folder.hpp"

#include <utility>

namespace ptsb::flow {

PieceFolder::PieceFolder(TaskPool& pool, const std::function<Flow::Fold()>& make_fold)
    : pool_(pool) {
  for (unsigned job = 0; job < pool.jobs(); ++job) folds_.push_back(make_fold());
}

void PieceFolder::add(std::shared_ptr<DecodedPiece> piece) {
  Pending& pending = pending_.emplace_back(Pending{std::move(piece)});
  pending.task = pool_.submit([this, items = std::span(pending.piece->items)](unsigned job) {
    for (const DecodedItem& decoded : items) {
      if (decoded.position != 0) folds_[job](decoded.item, decoded.position);
    }
  });
  constexpr std::size_t pending_per_job = 3;
  if (pending_.size() > pending_per_job * (pool_.jobs() - 1)) wait_for_oldest();
}

void PieceFolder::finish() {
  while (!pending_.empty()) wait_for_oldest();
}

void PieceFolder::wait_for_oldest() {
  pool_.wait(pending_.front().task);
  pending_.pop_front();
}

}  // namespace ptsb::flow

// Implements Flow::fold. Merging may still add a doubt to an item, so a piece goes to a job once
// all of its items have been merged.
#pragma once

#include "deliver/decoded_piece.hpp"
#include "deliver/task_pool.hpp"
#include "sideband/flow.hpp"

namespace ptsb::flow {

// Unless finish() has returned, the pool must be stopped before this is destroyed.
class PieceFolder {
 public:
  PieceFolder(TaskPool& pool, const std::function<Flow::Fold()>& make_fold);

  // For an item that is in no piece.
  void add_now(const Item& item, std::uint64_t position) { folds_[0](item, position); }
  // Folds the items that have a position.
  void add(std::shared_ptr<DecodedPiece> piece);
  void finish();

 private:
  struct Pending {
    std::shared_ptr<DecodedPiece> piece;
    TaskPool::Handle task;
  };

  void wait_for_oldest();

  TaskPool& pool_;
  std::vector<Flow::Fold> folds_;  // by job
  std::deque<Pending> pending_;
};

}  // namespace ptsb::flow

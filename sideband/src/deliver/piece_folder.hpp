// Implements Flow::fold. Merging may still add a doubt to an item, so a piece goes to a job once
// all of its items have been merged.
#pragma once

#include "deliver/decoded_piece.hpp"
#include "deliver/task_pool.hpp"
#include "sideband/flow.hpp"

namespace ptsb::flow {

// What one job adds its share of the flow to.
class JobFolder {
 public:
  virtual ~JobFolder() = default;
  virtual void add(const Item& item, std::uint64_t position) = 0;
  // Adds the items that have a position.
  virtual void add(const DecodedPiece& piece) = 0;
  virtual void finish() {}
};

std::unique_ptr<JobFolder> folder_of(Flow::Fold fold);

// Unless finish() has returned, the pool must be stopped before this is destroyed.
class PieceFolder {
 public:
  using MakeFolder = std::function<std::unique_ptr<JobFolder>()>;

  PieceFolder(TaskPool& pool, const MakeFolder& make_folder);

  // For an item that is in no piece.
  void add_now(const Item& item, std::uint64_t position) { folders_[0]->add(item, position); }
  void add(std::shared_ptr<DecodedPiece> piece);
  void finish();

 private:
  struct Pending {
    std::shared_ptr<DecodedPiece> piece;
    TaskPool::Handle task;
  };

  void wait_for_oldest();

  TaskPool& pool_;
  std::vector<std::unique_ptr<JobFolder>> folders_;  // by job
  std::deque<Pending> pending_;
};

}  // namespace ptsb::flow

#include "deliver/piece_folder.hpp"

#include <utility>

namespace ptsb::flow {
namespace {

class CallersFolder : public JobFolder {
 public:
  explicit CallersFolder(Flow::Fold fold) : fold_(std::move(fold)) {}

  void add(const Item& item, std::uint64_t position) override { fold_(item, position); }
  void add(const DecodedPiece& piece) override {
    for (const DecodedItem& decoded : piece.items) {
      if (decoded.position != 0) fold_(decoded.item, decoded.position);
    }
  }

 private:
  Flow::Fold fold_;
};

}  // namespace

std::unique_ptr<JobFolder> folder_of(Flow::Fold fold) {
  return std::make_unique<CallersFolder>(std::move(fold));
}

PieceFolder::PieceFolder(TaskPool& pool, const MakeFolder& make_folder) : pool_(pool) {
  for (unsigned job = 0; job < pool.jobs(); ++job) folders_.push_back(make_folder());
}

void PieceFolder::add(std::shared_ptr<DecodedPiece> piece) {
  Pending& pending = pending_.emplace_back(Pending{std::move(piece)});
  pending.task = pool_.submit(
      [this, merged = pending.piece.get()](unsigned job) { folders_[job]->add(*merged); });
  constexpr std::size_t pending_per_job = 3;
  if (pending_.size() > pending_per_job * (pool_.jobs() - 1)) wait_for_oldest();
}

void PieceFolder::finish() {
  while (!pending_.empty()) wait_for_oldest();
  for (const auto& folder : folders_)
    pending_.push_back({nullptr, pool_.submit([&folder](unsigned) { folder->finish(); })});
  while (!pending_.empty()) wait_for_oldest();
}

void PieceFolder::wait_for_oldest() {
  pool_.wait(pending_.front().task);
  pending_.pop_front();
}

}  // namespace ptsb::flow

// Implements Flow::render. It gathers the merged items into portions, has the jobs format each
// portion, and writes the text in order.
#pragma once

#include "deliver/decoded_piece.hpp"
#include "deliver/task_pool.hpp"

namespace ptsb::flow {

// Unless finish() has returned, the pool must be stopped before this is destroyed.
class Renderer {
 public:
  using Write = std::function<void(std::string_view)>;

  Renderer(TaskPool& pool, const std::function<Flow::Format()>& make_format, const Write& write);

  // `piece` holds the item's runs, if it has any.
  void add(const Item& item, const std::shared_ptr<DecodedPiece>& piece);
  void finish();

 private:
  // The items that one task formats, with the pieces that hold their runs.
  struct Portion {
    std::vector<Item> items;
    std::vector<std::shared_ptr<DecodedPiece>> pieces;
    std::uint64_t cost = 0;
    std::string text;
    TaskPool::Handle task;
  };

  void append(Item item, std::uint64_t instructions, const std::shared_ptr<DecodedPiece>& piece);
  void submit_newest();
  // Returns the string, so that its memory can be reused.
  std::string write_oldest();

  TaskPool& pool_;
  const Write& write_;
  std::vector<Flow::Format> formats_;  // by job
  std::deque<Portion> portions_;       // the last is being filled
};

}  // namespace ptsb::flow

// Keeps what a listing says about each block. The jobs share that, since it takes long to make and
// much room.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "report/line_buffer.hpp"
#include "sideband/lookup_cache.hpp"

namespace ptsb::report {

// The part of a block's lines that follows the address.
struct BlockText {
  Padded text;
  std::vector<std::uint32_t> sizes;  // of each line's share of it
};

// Each job has its own, from for_another_job().
class BlockTexts {
 public:
  // As LookupCache::get().
  const BlockText& get(const Block* block, Address address, const auto& make) {
    // Otherwise each job would keep texts alive that the others have long forgotten.
    if (const auto round = shared_->made.load(std::memory_order_relaxed) / most_texts;
        round != round_) {
      round_ = round;
      recent_ = LookupCache<std::shared_ptr<Entry>>(most_recent);
    }
    return recent_
        .get(block, address,
             [&] {
               std::unique_lock lock(shared_->mutex);
               std::shared_ptr<Entry> entry = shared_->all.get(block, address, [&] {
                 ++shared_->made;
                 return std::make_shared<Entry>();
               });
               lock.unlock();
               const std::lock_guard making(entry->mutex);
               if (entry->text.sizes.empty()) entry->text = make();
               return entry;
             })
        ->text;
  }

  [[nodiscard]] BlockTexts for_another_job() const {
    BlockTexts other;
    other.shared_ = shared_;
    return other;
  }

 private:
  static constexpr std::size_t most_texts = 1 << 18, most_recent = 32'000;

  struct Entry {
    std::mutex mutex;
    BlockText text;
  };
  struct Shared {
    std::mutex mutex;
    LookupCache<std::shared_ptr<Entry>> all{most_texts};
    std::atomic<std::size_t> made{};
  };

  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  LookupCache<std::shared_ptr<Entry>> recent_{most_recent};
  std::size_t round_ = 0;  // how often the shared cache had started afresh
};

}  // namespace ptsb::report

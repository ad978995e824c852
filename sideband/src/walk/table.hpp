// Memory for large tables that are read at random. With small pages, page faults and TLB misses
// would take up to a third of the time.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <memory>
#include <new>

namespace ptsb::flow {

inline constexpr std::size_t huge_page_size = 2 << 20;

// Uninitialized room for values that need no destructor.
template <class T>
class Table {
 public:
  Table() = default;
  // A huge page takes all of its memory at the first touch, so `is_sparse` does without.
  explicit Table(std::size_t count, bool is_sparse = false) {
    const bool is_huge = count * sizeof(T) >= huge_page_size / 2 && !is_sparse;
    const std::size_t size = std::max(count * sizeof(T), is_huge ? huge_page_size : 0);
    const std::align_val_t alignment{is_huge ? huge_page_size : alignof(T)};
    values_ = {static_cast<T*>(::operator new(size, alignment)), Free{alignment}};
    if (is_huge) ::madvise(values_.get(), size, MADV_HUGEPAGE);
  }

  [[nodiscard]] T* data() const { return values_.get(); }

 private:
  struct Free {
    std::align_val_t alignment;
    void operator()(T* values) const { ::operator delete(values, alignment); }
  };
  std::unique_ptr<T, Free> values_;
};

}  // namespace ptsb::flow

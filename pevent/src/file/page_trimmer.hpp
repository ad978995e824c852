// Keeps the memory of a pass over a mapped file from growing with the file.
#pragma once

#include <algorithm>

#include "support/mapped_file.hpp"

namespace pevent {

class PageTrimmer {
 public:
  // Pages are released each time that `budget` bytes have been passed.
  explicit PageTrimmer(const support::MappedFile& file, std::uint64_t budget = 4 << 20)
      : file_(&file), budget_(budget) {}

  void passed(std::uint64_t offset, std::uint64_t size) {
    low_ = std::min(low_, offset);
    high_ = std::max(high_, offset + size);
    passed_ += size;
    if (passed_ >= budget_) trim();
  }

  void trim() {
    // A page fault maps its neighbours too, up to a huge page.
    constexpr std::uint64_t neighbourhood = 2 << 20;
    const Bytes bytes = file_->bytes();
    const std::uint64_t begin = low_ - std::min(low_, neighbourhood);
    const std::uint64_t end = std::min<std::uint64_t>(high_, bytes.size());
    if (begin < end) file_->release(bytes.subspan(begin, end - begin));
    *this = PageTrimmer(*file_, budget_);
  }

 private:
  const support::MappedFile* file_;
  std::uint64_t budget_;
  std::uint64_t low_ = ~std::uint64_t{0}, high_ = 0, passed_ = 0;
};

}  // namespace pevent

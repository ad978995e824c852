// Cuts a kcore or a core file down to the pages that ran.
#pragma once

#include <set>
#include <string>

#include "code/files.hpp"
#include "sideband/items.hpp"

namespace ptsb::packing {

class PagesRun {
 public:
  // Notes what the item needed of the kernel or of a core file.
  void add(const Item& item);

  // An ELF core file with only the noted pages of `image`, and notes that name its process.
  [[nodiscard]] std::string extract(const code::File& image) const;

 private:
  void add(Address begin, std::uint64_t size);

  std::set<std::uint64_t> pages_;
  std::uint64_t latest_ = 0;
};

}  // namespace ptsb::packing

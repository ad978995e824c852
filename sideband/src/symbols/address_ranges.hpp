// Which of many address ranges, which may nest, holds an address.
#pragma once

#include <elf.h>

#include <map>
#include <optional>

#include "code/elf_file.hpp"

namespace ptsb::symbols {

// Where ranges overlap, the one added last is found.
class AddressRanges {
 public:
  void add(std::uint64_t begin, std::uint64_t end, std::size_t id) {
    if (begin >= end) return;
    const std::optional<std::size_t> after = find(end);
    starts_.erase(starts_.lower_bound(begin), starts_.upper_bound(end));
    starts_[begin] = id;
    starts_[end] = after;
  }

  [[nodiscard]] std::optional<std::size_t> find(std::uint64_t address) const {
    const auto next = starts_.upper_bound(address);
    return next == starts_.begin() ? std::nullopt : std::prev(next)->second;
  }

  [[nodiscard]] bool empty() const { return starts_.empty(); }

 private:
  std::map<std::uint64_t, std::optional<std::size_t>> starts_;
};

// Tells live code from code that the linker discarded. The debug information of that stays in the
// file, and starts at 0 or at another address that is in no section of code.
class LiveCode {
 public:
  explicit LiveCode(const code::ElfFile& elf) {
    for (const code::ElfFile::Section& section : elf.sections()) {
      if ((section.flags & SHF_EXECINSTR) == 0) continue;
      sections_.add(section.address, section.address + section.size, 0);
    }
  }

  [[nodiscard]] bool starts_at(std::uint64_t address) const {
    return address != 0 && sections_.find(address);
  }

 private:
  AddressRanges sections_;
};

}  // namespace ptsb::symbols

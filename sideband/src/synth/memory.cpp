#include "synth/memory.hpp"

#include <algorithm>

#include "synth/impossible.hpp"

namespace ptsb::synth {

Address end_of(Address begin, std::uint64_t size) {
  if (begin + size < begin) throw Impossible("the code passes the end of the address space");
  return begin + size;
}

bool Memory::map(Address begin, Region region) {
  const auto same = regions_.find(begin);
  if (same != regions_.end() && same->second.end == region.end) {
    same->second = std::move(region);
    return true;
  }
  split(begin);
  split(region.end);
  const auto first = regions_.lower_bound(begin);
  const auto last = regions_.lower_bound(region.end);
  const bool replaces = first != last;
  regions_.emplace_hint(regions_.erase(first, last), begin, std::move(region));
  return replaces;
}

void Memory::write(Address begin, const Code& code) {
  if (code.empty()) return;
  map(begin, {end_of(begin, code.size()), std::make_shared<const Code>(code), 0, bits_at(begin)});
}

void Memory::move(Address from, std::uint64_t size, Address to, std::uint64_t new_size) {
  const Address end = end_of(from, size);
  const Address new_end = end_of(to, new_size);
  if (size == 0 || find(from) == nullptr) throw Impossible("nothing is mapped at " + to_text(from));
  split(from);
  split(end);
  const auto first = regions_.lower_bound(from);
  const auto last = regions_.lower_bound(end);
  std::vector<std::pair<Address, Region>> moved(first, last);
  regions_.erase(first, last);
  for (auto& [begin, region] : moved) {
    if (begin - from >= new_size) break;
    const bool is_last = begin == moved.back().first || region.end - from >= new_size;
    region.end = is_last ? new_end : to + (region.end - from);
    map(to + (begin - from), std::move(region));
  }
}

pevent::Bytes Memory::read(Address address, std::span<std::uint8_t> buffer) const {
  std::size_t filled = 0;
  while (filled < buffer.size()) {
    const Address here = address + filled;
    const Entry* entry = find(here);
    if (entry == nullptr || !entry->second.content) break;
    const Code& content = *entry->second.content;
    const std::uint64_t offset = entry->second.offset + (here - entry->first);
    if (offset >= content.size()) break;
    const std::size_t count =
        std::min({buffer.size() - filled, content.size() - offset, entry->second.end - here});
    std::copy_n(content.data() + offset, count, buffer.data() + filled);
    filled += count;
  }
  return buffer.first(filled);
}

unsigned Memory::bits_at(Address address) const {
  const Entry* entry = find(address);
  return entry != nullptr ? entry->second.bits : 64;
}

const Memory::Entry* Memory::find(Address address) const {
  auto after = regions_.upper_bound(address);
  if (after == regions_.begin()) return nullptr;
  const Entry& entry = *--after;
  return address < entry.second.end ? &entry : nullptr;
}

void Memory::split(Address address) {
  const Entry* entry = find(address);
  if (entry == nullptr || entry->first == address) return;
  Region tail = entry->second;
  tail.offset += address - entry->first;
  regions_[entry->first].end = address;
  regions_.emplace(address, std::move(tail));
}

}  // namespace ptsb::synth

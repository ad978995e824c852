#include "output.hpp"

#include <algorithm>

#include "qemu.hpp"

namespace ptsb::vm {
namespace {

namespace topa {
constexpr std::uint64_t links = 1, interrupts = 4, stops = 16, address = 0xffffffffff000;
constexpr int index_shift = 7;

std::uint64_t region_size(std::uint64_t entry) { return std::uint64_t{4096} << (entry >> 6 & 15); }
}  // namespace topa

}  // namespace

void Output::set_pointers(std::uint64_t value) {
  mask_ = static_cast<std::uint32_t>(value) | fixed_mask_bits;
  offset_ = value >> 32;
}

void Output::write_to_range(std::string& bytes) {
  const std::uint64_t size = std::uint64_t{mask_} + 1;
  for (std::size_t done = 0; done < bytes.size() && !stopped;) {
    done += fill(base, size, bytes, done);
    if (offset_ == size) offset_ = 0;
  }
}

void Output::write_to_table(std::string& bytes) {
  for (std::size_t done = 0; done < bytes.size() && !stopped;) {
    const std::uint64_t entry = current_entry();
    done += fill(entry & topa::address, topa::region_size(entry), bytes, done);
    if (offset_ < topa::region_size(entry)) continue;
    if ((entry & topa::interrupts) != 0) wants_interrupt = true;
    stopped = (entry & topa::stops) != 0;
    if (stopped) return;
    offset_ = 0;
    mask_ += 1 << topa::index_shift;
    // The driver must never find the registers at a link.
    current_entry();
  }
}

std::size_t Output::fill(std::uint64_t region, std::uint64_t size, std::string& bytes,
                         std::size_t done) {
  const std::size_t count = std::min(size - offset_, bytes.size() - done);
  cpu_physical_memory_rw(region + offset_, &bytes[done], count, true);
  offset_ += count;
  return count;
}

// Follows links to the next table.
std::uint64_t Output::current_entry() {
  for (;;) {
    std::uint64_t entry = 0;
    const std::uint64_t index = mask_ >> topa::index_shift;
    cpu_physical_memory_rw(base + index * sizeof entry, &entry, sizeof entry, false);
    if ((entry & topa::links) == 0) return entry;
    base = entry & topa::address;
    set_pointers(0);
  }
}

}  // namespace ptsb::vm

#include "plugin/sections.hpp"

#include <algorithm>

namespace ptsb::plugin {
namespace {

constexpr int entries_per_cache = 256;
constexpr int uses_per_cache = 1 << 14;  // a section's use count has 16 bits
constexpr std::size_t most_mapped_caches = 32;
constexpr std::uint64_t most_mapped_bytes = std::uint64_t{1}
                                            << 31;  // of address space, mostly untouched

}  // namespace

Image make_image(const char* name) {
  Image image(pt_image_alloc(name));
  if (pt_image_name(image.get()) == nullptr) throw std::bad_alloc();
  return image;
}

void remove_section(pt_image& image, const Section& section) {
  // libipt removes sections only by file name. So cover the range with the same file under another
  // name, and remove that name. If the file is gone, remove all of its sections, as none can be
  // read.
  const std::string alias =
      (section.path[0] == '/' ? "/./././." : "././././") + std::string(section.path);
  const bool covered = pt_image_add_file(&image, alias.c_str(), section.offset, section.size,
                                         nullptr, section.address) == 0;
  pt_image_remove_by_filename(&image, covered ? alias.c_str() : section.path, nullptr);
}

int Sections::add(pt_image& image, UsedCaches& used_caches, const Section& section) {
  if (callers_ == nullptr) {
    if (!newest_ || entries_ >= entries_per_cache || uses_ >= uses_per_cache) {
      Cache fresh(pt_iscache_alloc(nullptr), pt_iscache_free);
      if (!fresh) throw std::bad_alloc();
      pt_iscache_set_limit(fresh.get(), most_mapped_bytes);
      newest_ = std::move(fresh);
      entries_ = uses_ = 0;
    }
    if (used_caches.empty() || used_caches.back() != newest_) used_caches.push_back(newest_);
    ++uses_;
  }
  const int id =
      pt_iscache_add_file(cache(), section.path, section.offset, section.size, section.address);
  if (id < 0) return id;
  entries_ = std::max(entries_, id);
  const int status = pt_image_add_cached(&image, cache(), id, nullptr);
  return status < 0 ? status : id;
}

int Sections::read(int id, std::uint8_t* buffer, std::size_t size, std::uint64_t address) {
  return pt_iscache_read(cache(), buffer, size, id, address);
}

void Sections::keep_mapped(const UsedCaches& used_caches) {
  for (const Cache& cache : used_caches) {
    const auto known = std::ranges::find_if(mapped_, [&](const auto& other) {
      return !other.owner_before(cache) && !cache.owner_before(other);
    });
    if (known != mapped_.end()) {
      std::rotate(mapped_.begin(), known, std::next(known));
    } else {
      mapped_.emplace_front(cache);
      pt_iscache_set_limit(cache.get(), most_mapped_bytes);
    }
  }
  for (; mapped_.size() > std::max(most_mapped_caches, used_caches.size()); mapped_.pop_back()) {
    if (const Cache oldest = mapped_.back().lock()) pt_iscache_set_limit(oldest.get(), 0);
  }
}

pt_image_section_cache* Sections::cache() const {
  return callers_ != nullptr ? callers_ : newest_.get();
}

}  // namespace ptsb::plugin

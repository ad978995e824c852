#include "plugin/sections.hpp"

#include <algorithm>

namespace ptsb::plugin {
namespace {

constexpr int entries_per_cache = 256;
constexpr int uses_per_cache = 1 << 14;  // a section's use count has 16 bits
constexpr std::size_t warm_caches = 32;
constexpr std::uint64_t warm_bytes = std::uint64_t{1} << 31;  // of address space, mostly untouched

}  // namespace

Image make_image(const char* name) {
  Image image(pt_image_alloc(name));
  if (pt_image_name(image.get()) == nullptr) throw std::bad_alloc();
  return image;
}

void remove_section(pt_image& image, const Section& section) {
  // Cover the range with the same bytes under another name, and remove that name. If the file is
  // gone, none of its sections can be read any more.
  const std::string alias =
      (section.path[0] == '/' ? "/./././." : "././././") + std::string(section.path);
  const bool covered = pt_image_add_file(&image, alias.c_str(), section.offset, section.size,
                                         nullptr, section.address) == 0;
  pt_image_remove_by_filename(&image, covered ? alias.c_str() : section.path, nullptr);
}

int Sections::add(pt_image& image, Leases& leases, const Section& section) {
  if (callers_ == nullptr) {
    if (!newest_ || entries_ >= entries_per_cache || uses_ >= uses_per_cache) {
      Cache fresh(pt_iscache_alloc(nullptr), pt_iscache_free);
      if (!fresh) throw std::bad_alloc();
      pt_iscache_set_limit(fresh.get(), warm_bytes);
      newest_ = std::move(fresh);
      entries_ = uses_ = 0;
    }
    if (leases.empty() || leases.back() != newest_) leases.push_back(newest_);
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

void Sections::warm(const Leases& leases) {
  for (const Cache& cache : leases) {
    const auto known = std::ranges::find_if(warm_, [&](const auto& other) {
      return !other.owner_before(cache) && !cache.owner_before(other);
    });
    if (known != warm_.end()) {
      std::rotate(warm_.begin(), known, std::next(known));
    } else {
      warm_.emplace_front(cache);
      pt_iscache_set_limit(cache.get(), warm_bytes);
    }
  }
  for (; warm_.size() > std::max(warm_caches, leases.size()); warm_.pop_back()) {
    if (const Cache cold = warm_.back().lock()) pt_iscache_set_limit(cold.get(), 0);
  }
}

pt_image_section_cache* Sections::cache() const {
  return callers_ != nullptr ? callers_ : newest_.get();
}

}  // namespace ptsb::plugin

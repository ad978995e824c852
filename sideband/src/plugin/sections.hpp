// Puts parts of files into libipt's images, through a section cache.
#pragma once

#include <intel-pt.h>

#include <deque>
#include <memory>
#include <string>
#include <vector>

namespace ptsb::plugin {

struct FreeImage {
  void operator()(pt_image* image) const { pt_image_free(image); }
};
using Image = std::unique_ptr<pt_image, FreeImage>;
Image make_image(const char* name);

struct Section {
  const char* path = nullptr;
  std::uint64_t offset = 0, size = 0, address = 0;
};

// libipt cannot unmap a range. `section` must be one that the image shows.
void remove_section(pt_image& image, const Section& section);

// A libipt cache never forgets an entry, and searches them all for each new one. Without a cache of
// the caller's we therefore use many small ones, each of which lives as long as its images.
class Sections {
 public:
  using Cache = std::shared_ptr<pt_image_section_cache>;
  using Leases = std::vector<Cache>;

  explicit Sections(pt_image_section_cache* callers) : callers_(callers) {}

  [[nodiscard]] pt_image_section_cache* callers() const { return callers_; }
  void forget_callers() { callers_ = nullptr; }

  // The section's id, or an error. `leases` gets the cache if it is ours.
  int add(pt_image& image, Leases& leases, const Section& section);
  // Reads from the section that was added last.
  int read(int id, std::uint8_t* buffer, std::size_t size, std::uint64_t address);
  // Lets these caches keep their code mapped, at the expense of those unused for the longest.
  void warm(const Leases& leases);

 private:
  [[nodiscard]] pt_image_section_cache* cache() const;

  pt_image_section_cache* callers_;
  Cache newest_;
  int entries_ = 0, uses_ = 0;  // of newest_
  std::deque<std::weak_ptr<pt_image_section_cache>> warm_;
};

}  // namespace ptsb::plugin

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

// Removes part of a section from the image, for which libipt has no call. The image must have these
// very bytes at these addresses.
void remove_section(pt_image& image, const Section& section);

// A libipt section cache never forgets an entry, and searches them all for each new one. So if the
// caller gives no cache, many small ones are used, and each is freed with the last image that uses
// it.
class Sections {
 public:
  using Cache = std::shared_ptr<pt_image_section_cache>;
  using UsedCaches = std::vector<Cache>;

  explicit Sections(pt_image_section_cache* callers) : callers_(callers) {}

  [[nodiscard]] pt_image_section_cache* callers() const { return callers_; }
  void forget_callers() { callers_ = nullptr; }

  // Gives the section's id, or an error. If the cache is one of ours, it is added to `used_caches`,
  // which keeps it alive.
  int add(pt_image& image, UsedCaches& used_caches, const Section& section);
  // Reads from the section that was added last.
  int read(int id, std::uint8_t* buffer, std::size_t size, std::uint64_t address);
  // Lets these caches keep their files mapped. Those that have been unused for the longest unmap
  // theirs.
  void keep_mapped(const UsedCaches& used_caches);

 private:
  [[nodiscard]] pt_image_section_cache* cache() const;

  pt_image_section_cache* callers_;
  Cache newest_;
  int entries_ = 0, uses_ = 0;  // of newest_
  std::deque<std::weak_ptr<pt_image_section_cache>> mapped_;
};

}  // namespace ptsb::plugin

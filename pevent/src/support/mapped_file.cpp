#include "support/mapped_file.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <new>
#include <utility>
#include <vector>

#include "support/original_file.hpp"
#include "support/output_file.hpp"

namespace pevent::support {
namespace {

// The unit of loading. It is a multiple of every page size.
constexpr std::size_t granule_size = 64 << 10;
constexpr std::size_t most_before_temporary_file = 4 << 20;

Error not_regular(const std::string& name, const struct stat& status) {
  return {
      ErrorCode::io, name, {}, S_ISDIR(status.st_mode) ? "is a folder" : "is not a regular file"};
}

std::uintptr_t address_of(const std::uint8_t* at) { return reinterpret_cast<std::uintptr_t>(at); }

void* start_of(Bytes bytes) { return const_cast<std::uint8_t*>(bytes.data()); }

void drop_pages(Bytes pages) { ::madvise(start_of(pages), pages.size(), MADV_DONTNEED); }

// Writing past the limit raises SIGXFSZ.
bool may_write_file_of(std::size_t size) {
  rlimit limit{};
  return ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && size <= limit.rlim_cur;
}

}  // namespace

// Replaces pages of the mapping with private copies. mremap or mmap does that in one step, so other
// threads may go on reading.
class MappedFile::Copies {
 public:
  Copies(const Descriptor& file, const std::string& name, const struct stat& status, Bytes mapping,
         Store store)
      : original(file, name, status, mapping),
        mapping_(mapping),
        may_spill_(store == Store::temporary_file),
        held_in_((mapping.size() + granule_size - 1) / granule_size) {}

  // Calls `missing` for each run of bytes that is not loaded yet, and `loaded` for the others.
  void split(Bytes part, auto missing, auto loaded) const {
    while (!part.empty()) {
      const bool is_loaded = held_in(part.data()) != HeldIn::original;
      std::size_t size = granule_size - offset_of(part.data()) % granule_size;
      while (size < part.size() && (held_in(&part[size]) != HeldIn::original) == is_loaded) {
        size += granule_size;
      }
      size = std::min(size, part.size());
      is_loaded ? loaded(part.first(size)) : missing(part.first(size));
      part = part.subspan(size);
    }
  }

  void load(Bytes part) {
    const auto skip = [](Bytes) {};
    const auto copy = [this](Bytes missing) { copy_granules(missing); };
    split(
        part,
        [&](Bytes missing) {
          const std::scoped_lock lock(mutex_);
          split(missing, copy, skip);  // another thread may have come first
        },
        skip);
  }

  void release(Bytes part) const {
    for (std::size_t at = first_granule(part), begin = at, end = end_granule(part); at <= end;
         ++at) {
      if (at != end && held_in_[at] == HeldIn::temporary_file) continue;
      if (begin != at) drop_pages(granules(begin, at));
      begin = at + 1;
    }
  }

  [[nodiscard]] std::size_t offset_of(const std::uint8_t* at) const {
    return static_cast<std::size_t>(at - mapping_.data());
  }

  OriginalFile original;

 private:
  enum class HeldIn : std::uint8_t { original, memory, temporary_file };

  [[nodiscard]] HeldIn held_in(const std::uint8_t* at) const {
    return held_in_[offset_of(at) / granule_size];
  }
  [[nodiscard]] std::size_t first_granule(Bytes part) const {
    return offset_of(part.data()) / granule_size;
  }
  [[nodiscard]] std::size_t end_granule(Bytes part) const {
    return (offset_of(part.data()) + part.size() + granule_size - 1) / granule_size;
  }
  [[nodiscard]] Bytes granules(std::size_t first, std::size_t end) const {
    return mapping_.first(std::min(mapping_.size(), end * granule_size))
        .subspan(first * granule_size);
  }

  void copy_granules(Bytes part) {
    const std::size_t first = first_granule(part), end = end_granule(part);
    const Bytes pages = granules(first, end);
    const bool spilled =
        may_spill_ && in_memory_ + pages.size() > most_before_temporary_file && spill(pages);
    if (!spilled) copy_to_memory(pages);
    for (std::size_t at = first; at < end; ++at) {
      held_in_[at] = spilled ? HeldIn::temporary_file : HeldIn::memory;
    }
  }

  void copy_to_memory(Bytes pages) {
    const std::size_t size = pages.size();
    void* const start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    try {
      original.read(offset_of(pages.data()), size, static_cast<std::uint8_t*>(start));
      if (::mremap(start, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start_of(pages)) == MAP_FAILED)
        throw std::bad_alloc();
    } catch (...) {
      ::munmap(start, size);
      throw;
    }
    in_memory_ += size;
  }

  // False if there is no room in a temporary file.
  bool spill(Bytes pages) {
    if (!spill_file_ && may_write_file_of(mapping_.size())) spill_file_ = open_temporary();
    std::vector<std::uint8_t> buffer(granule_size);
    const std::size_t begin = offset_of(pages.data()), end = begin + pages.size();
    for (std::size_t at = begin; at < end; at += granule_size) {
      const std::size_t size = std::min(granule_size, end - at);
      original.read(at, size, buffer.data());
      may_spill_ = spill_file_ && ::pwrite(spill_file_.get(), buffer.data(), size,
                                           static_cast<off_t>(at)) == static_cast<ssize_t>(size);
      if (!may_spill_) return false;
    }
    if (::mmap(start_of(pages), pages.size(), PROT_READ, MAP_PRIVATE | MAP_FIXED, spill_file_.get(),
               static_cast<off_t>(begin)) == MAP_FAILED) {
      throw std::bad_alloc();
    }
    return true;
  }

  Bytes mapping_;
  std::mutex mutex_;  // held while copying
  bool may_spill_;
  std::size_t in_memory_ = 0;
  Descriptor spill_file_;
  std::vector<std::atomic<HeldIn>> held_in_;  // by granule
};

Result<MappedFile> MappedFile::open(const std::string& path, Store store) {
  // Merely opening a device can have effects.
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return system_error(path, "open");
  if (!S_ISREG(status.st_mode)) return not_regular(path, status);
  Descriptor descriptor = open_for_reading(path);
  if (!descriptor) return system_error(path, "open");
  auto file = adopt(std::move(descriptor), path, store);
  if (file && file->copies_) file->copies_->original.keep(Descriptor());
  return file;
}

Result<MappedFile> MappedFile::adopt(Descriptor file, const std::string& name, Store store) {
  struct stat status {};
  if (::fstat(file.get(), &status) != 0) return system_error(name, "read");
  auto mapped = map(file.get(), name);
  if (!mapped || mapped->bytes_.empty()) return mapped;
  try {
    mapped->copies_ = std::make_unique<Copies>(file, name, status, mapped->bytes_, store);
  } catch (const Exception& failure) {
    return failure.error();
  }
  mapped->copies_->original.keep(std::move(file));
  return mapped;
}

Result<MappedFile> MappedFile::map(int descriptor, const std::string& name) {
  struct stat status {};
  if (::fstat(descriptor, &status) != 0) return system_error(name, "read");
  if (!S_ISREG(status.st_mode)) return not_regular(name, status);
  MappedFile file;
  if (status.st_size == 0) return file;
  const auto size = static_cast<std::size_t>(status.st_size);
  void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED) return system_error(name, "map");
  file.bytes_ = {static_cast<const std::uint8_t*>(start), size};
  return file;
}

MappedFile::MappedFile() = default;

MappedFile::MappedFile(MappedFile&& other) noexcept
    : bytes_(std::exchange(other.bytes_, {})), copies_(std::move(other.copies_)) {}

MappedFile& MappedFile::operator=(MappedFile&& other) noexcept {
  std::swap(bytes_, other.bytes_);
  std::swap(copies_, other.copies_);
  return *this;
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) ::munmap(start_of(bytes_), bytes_.size());
}

bool MappedFile::holds(Bytes part) const {
  return address_of(part.data()) - address_of(bytes_.data()) < bytes_.size();
}

Bytes MappedFile::load(Bytes part) const {
  if (copies_) copies_->load(part);
  return part;
}

void MappedFile::copy(Bytes part, std::uint8_t* out) const {
  if (copies_ && !part.empty()) {
    copies_->original.read(copies_->offset_of(part.data()), part.size(), out);
  } else {
    std::ranges::copy(part, out);
  }
}

void MappedFile::release(Bytes part) const {
  if (part.empty()) return;
  if (copies_) return copies_->release(part);
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  const auto offset = static_cast<std::size_t>(part.data() - bytes_.data());
  drop_pages(bytes_.first(offset + part.size()).subspan(offset / page * page));
}

}  // namespace pevent::support

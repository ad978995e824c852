#include "support/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

#include "support/descriptor.hpp"

namespace pevent::support {
namespace {

Error not_regular(const std::string& name, const struct stat& status) {
  return {
      ErrorCode::io, name, {}, S_ISDIR(status.st_mode) ? "is a folder" : "is not a regular file"};
}

}  // namespace

Result<MappedFile> MappedFile::open(const std::string& path) {
  // Merely opening a device can have effects.
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return system_error(path, "open");
  if (!S_ISREG(status.st_mode)) return not_regular(path, status);
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (!file) return system_error(path, "open");
  return map(file.get(), path);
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

MappedFile::~MappedFile() {
  if (!bytes_.empty()) ::munmap(const_cast<std::uint8_t*>(bytes_.data()), bytes_.size());
}

void MappedFile::release(Bytes part) const {
  const auto address = [](const std::uint8_t* at) { return reinterpret_cast<std::uintptr_t>(at); };
  const auto page = static_cast<std::uintptr_t>(::sysconf(_SC_PAGESIZE));
  const auto begin = std::max(address(part.data()), address(bytes_.data())) & ~(page - 1);
  const auto end =
      std::min(address(part.data()) + part.size(), address(bytes_.data()) + bytes_.size());
  if (begin < end) ::madvise(reinterpret_cast<void*>(begin), end - begin, MADV_DONTNEED);
}

}  // namespace pevent::support

#include "support/original_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <utility>

namespace pevent::support {

Descriptor open_for_reading(const std::string& path) {
  return Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
}

OriginalFile::OriginalFile(const Descriptor& file, std::string name, const struct stat& status,
                           Bytes mapping)
    : name_(std::move(name)), status_(status), mapping_(mapping), ends_(both_ends(file.get())) {
  std::error_code ignored;
  path_ = std::filesystem::absolute(name_, ignored);
}

void OriginalFile::read(std::uint64_t offset, std::size_t size, std::uint8_t* out) const {
  if (!lend_descriptor(offset, [&](int file) { read_from(file, offset, size, out); })) {
    read_from_mapping(offset, size, out);
  }
}

bool OriginalFile::lend_descriptor(std::uint64_t offset,
                                   const std::function<void(int)>& use) const {
  const Descriptor reopened = kept_ ? Descriptor() : reopen();
  const Descriptor& file = kept_ ? kept_ : reopened;
  if (!file) return false;
  use(file.get());
  // A write updates the mtime before it changes a byte, so checking afterwards covers all that was
  // read.
  check_unchanged(file.get(), offset);
  return true;
}

Descriptor OriginalFile::reopen() const {
  // Merely opening a device can have effects.
  struct stat now {};
  if (::stat(path_.c_str(), &now) != 0 || !is_same_file(now)) return Descriptor();
  Descriptor file = open_for_reading(path_);
  return file && ::fstat(file.get(), &now) == 0 && is_same_file(now) ? std::move(file)
                                                                     : Descriptor();
}

bool OriginalFile::is_same_file(const struct stat& status) const {
  return status.st_dev == status_.st_dev && status.st_ino == status_.st_ino;
}

std::vector<std::uint8_t> OriginalFile::both_ends(int file) const {
  const std::size_t size = std::min<std::size_t>(mapping_.size(), 1024);
  std::vector<std::uint8_t> ends(2 * size);
  read_from(file, 0, size, ends.data());
  read_from(file, mapping_.size() - size, size, ends.data() + size);
  return ends;
}

void OriginalFile::check_unchanged(int file, std::uint64_t offset) const {
  struct stat now {};
  if (::fstat(file, &now) != 0) throw Exception(system_error(name_, "read"));
  if (now.st_size < status_.st_size) fail_as_cut(offset);
  // Appending sets the time too, but leaves the old bytes.
  const bool unchanged = now.st_size > status_.st_size
                             ? both_ends(file) == ends_
                             : now.st_mtim.tv_sec == status_.st_mtim.tv_sec &&
                                   now.st_mtim.tv_nsec == status_.st_mtim.tv_nsec;
  if (!unchanged) throw Exception({ErrorCode::io, name_, offset, "was changed while it was open"});
}

void OriginalFile::read_from(int file, std::uint64_t offset, std::size_t size,
                             std::uint8_t* out) const {
  for (std::size_t done = 0; done < size;) {
    const ssize_t count = ::pread(file, out + done, size - done, static_cast<off_t>(offset + done));
    if (count == 0) fail_as_cut(offset + done);
    if (count < 0 && errno != EINTR) throw Exception(system_error(name_, "read"));
    if (count > 0) done += static_cast<std::size_t>(count);
  }
}

// A file that was renamed or deleted can be read only through the mapping. The bytes go through a
// pipe, since write() fails with EFAULT where a direct read would raise SIGBUS.
void OriginalFile::read_from_mapping(std::uint64_t offset, std::size_t size,
                                     std::uint8_t* out) const {
  int ends[2] = {};
  if (::pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) throw Exception(system_error(name_, "read"));
  const Descriptor from(ends[0]), to(ends[1]);
  for (std::size_t done = 0; done < size;) {
    const ssize_t count = ::write(to.get(), &mapping_[offset + done], size - done);
    if (count < 0 && errno == EFAULT) fail_as_cut(offset + done);
    if (count < 0 || ::read(from.get(), out + done, static_cast<std::size_t>(count)) != count) {
      throw Exception(system_error(name_, "read"));
    }
    done += static_cast<std::size_t>(count);
  }
}

void OriginalFile::fail_as_cut(std::uint64_t offset) const {
  throw Exception({ErrorCode::io, name_, offset, "was cut short while it was open"});
}

}  // namespace pevent::support

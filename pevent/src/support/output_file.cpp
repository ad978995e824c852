#include "support/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "support/signals_held.hpp"

namespace pevent::support {
namespace {

constexpr std::size_t output_buffer_size = std::size_t{64} * 1024;

// Gives the pattern that mkostemp() completes. The file is its owner's alone.
std::string hidden_name_in(const std::string& folder) { return folder + "/.ptsb-XXXXXX"; }

// Not O_TMPFILE, which NFS lacks, and so does a container's overlay before Linux 6.10.
Descriptor open_nameless(const std::string& folder) {
  const SignalsHeld held;
  std::string name = hidden_name_in(folder);
  Descriptor file(::mkostemp(name.data(), O_CLOEXEC));
  if (file) ::unlink(name.c_str());
  return file;
}

// File systems that can share blocks or copy on their server do so.
bool copy_whole(const Descriptor& from, std::uint64_t size, const Descriptor& to) {
  for (off_t at = 0; static_cast<std::uint64_t>(at) < size;) {
    const std::uint64_t left = size - static_cast<std::uint64_t>(at);
    if (::copy_file_range(from.get(), &at, to.get(), nullptr, left, 0) <= 0) return false;
  }
  // NFS reports a full disk only when a descriptor is closed.
  return ::close(::dup(to.get())) == 0;
}

std::string folder_of(const std::string& path) {
  const std::string folder = std::filesystem::path(path).parent_path();
  return folder.empty() ? "." : folder;
}

// Root may write to anything, so the mode counts too.
bool is_read_only(const std::string& path, const struct stat& status) {
  return (status.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) == 0 ||
         (::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0 && errno == EACCES);
}

std::string temporary_folder() {
  const char* chosen = std::getenv("TMPDIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
}

}  // namespace

Descriptor open_temporary() { return open_nameless(temporary_folder()); }

OutputFile::OutputFile(Descriptor file, std::string name, std::string target, bool stream)
    : file_(std::move(file)), name_(std::move(name)), target_(std::move(target)), stream_(stream) {}

Result<OutputFile> OutputFile::create(const std::string& path) {
  if (path.empty()) return Error{ErrorCode::invalid, "", {}, "an output file needs a name"};
  const bool standard = path == "-" || path == "/dev/stdout";
  struct stat status {};
  const bool exists = !standard && ::stat(path.c_str(), &status) == 0;
  if (standard || (exists && !S_ISREG(status.st_mode))) {
    const std::string name = standard ? "standard output" : path;
    Descriptor file(standard ? ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                             : ::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
    if (!file) return system_error(name, "write");
    return OutputFile(std::move(file), name, "", true);
  }

  // Linux may have refused to follow another user's link, which canonical() would follow.
  if (!exists && errno == EACCES) return system_error(path, "create");
  if (exists && is_read_only(path, status)) {
    return Error{ErrorCode::invalid, path, {}, "is read-only, and is not replaced"};
  }
  std::error_code unresolved;
  std::string target = std::filesystem::canonical(path, unresolved);
  if (unresolved) target = path;
  Descriptor file = open_nameless(folder_of(target));
  if (!file) return system_error(path, "create");
  return OutputFile(std::move(file), path, std::move(target), false);
}

Result<OutputFile> OutputFile::create_directly(const std::string& path) {
  Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!file) return system_error(path, "create");
  return OutputFile(std::move(file), path, "", false);
}

Result<OutputFile> OutputFile::temporary() {
  const std::string name = "temporary file in " + temporary_folder();
  Descriptor file = open_temporary();
  if (!file) return system_error(name, "create");
  return OutputFile(std::move(file), name, "", false);
}

void OutputFile::write(Bytes bytes) {
  size_ += bytes.size();
  if (buffer_.size() + bytes.size() > output_buffer_size) drain();
  if (bytes.size() >= output_buffer_size) return write_through(bytes);
  buffer_.insert(buffer_.end(), bytes.begin(), bytes.end());
}

void OutputFile::drain() {
  write_through(buffer_);
  buffer_.clear();
}

void OutputFile::write_through(Bytes bytes) {
  while (!bytes.empty() && !error_) {
    const ssize_t written = ::write(file_.get(), bytes.data(), bytes.size());
    if (written >= 0) {
      bytes = bytes.subspan(static_cast<std::size_t>(written));
    } else if (errno == EFAULT) {
      // The bytes lie in a mapping whose file was cut short. Reading them here would raise SIGBUS.
      error_ = {ErrorCode::io, name_, {}, "cannot write: an input was truncated while being read"};
    } else if (errno != EINTR) {
      error_ = system_error(name_, "write");
    }
  }
}

void OutputFile::overwrite(std::uint64_t offset, Bytes bytes) {
  drain();
  if (::lseek(file_.get(), static_cast<off_t>(offset), SEEK_SET) < 0 && !error_) {
    error_ = system_error(name_, "seek");
  }
  write_through(bytes);
  ::lseek(file_.get(), 0, SEEK_END);
}

Result<void> OutputFile::flush() {
  drain();
  if (error_) return *error_;
  return {};
}

Result<MappedFile> OutputFile::map() {
  if (auto flushed = flush(); !flushed) return flushed.error();
  return MappedFile::map(file_.get(), name_);
}

Result<void> OutputFile::commit() {
  if (auto flushed = flush(); !flushed || target_.empty()) return flushed;

  // A file that has lost its name cannot get another, so its bytes are copied to a new one.
  const SignalsHeld held;
  std::string name = hidden_name_in(folder_of(target_));
  const Descriptor copy(::mkostemp(name.data(), O_CLOEXEC));
  if (!copy) return system_error(name_, "create");
  const bool copied = copy_whole(file_, size_, copy);
  if (copied && std::rename(name.c_str(), target_.c_str()) == 0) {
    file_ = Descriptor();  // frees its space on the disk
    return {};
  }
  const int cause = errno;
  ::unlink(name.c_str());
  errno = cause;
  return system_error(name_, copied ? "create" : "write");
}

}  // namespace pevent::support

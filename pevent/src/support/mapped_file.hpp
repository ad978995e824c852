// A regular file, mapped read-only.
#pragma once

#include <string>

#include "pevent/error.hpp"

namespace pevent::support {

class MappedFile {
 public:
  // Refuses a FIFO, a device or a folder without opening it. An empty file gives no bytes.
  static Result<MappedFile> open(const std::string& path);
  // The descriptor stays the caller's. `name` is for messages.
  static Result<MappedFile> map(int descriptor, const std::string& name);

  MappedFile() = default;
  MappedFile(MappedFile&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  MappedFile& operator=(MappedFile&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~MappedFile();

  [[nodiscard]] Bytes bytes() const { return bytes_; }
  // Gives the memory behind part of bytes() back to the system. It stays readable.
  void release(Bytes part) const;

 private:
  Bytes bytes_;
};

}  // namespace pevent::support

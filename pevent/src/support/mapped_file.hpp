// A regular file at a fixed address in memory. Reading a mapping raises SIGBUS once another program
// has cut the file short, so each part is "loaded", which replaces it with a private copy, before
// it is read.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "pevent/error.hpp"
#include "support/descriptor.hpp"

namespace pevent::support {

// Safe to use from several threads. What reads the file throws an Exception if it has changed.
class MappedFile {
 public:
  // Where loaded parts are held.
  enum class Store : std::uint8_t {
    memory,
    temporary_file,  // after the first few megabytes, and if one can be written
  };

  // Refuses a FIFO, a device or a folder without opening it. An empty file gives no bytes. Keeps no
  // descriptor.
  static Result<MappedFile> open(const std::string& path, Store store = Store::memory);
  // Keeps the descriptor. `name` is for messages.
  static Result<MappedFile> adopt(Descriptor file, const std::string& name, Store store);
  // For a nameless file of our own, which needs no loading. The descriptor stays the caller's.
  static Result<MappedFile> map(int descriptor, const std::string& name);

  MappedFile();
  MappedFile(MappedFile&& other) noexcept;
  MappedFile& operator=(MappedFile&& other) noexcept;
  ~MappedFile();

  // Do not read these directly: give a part of them to load() or copy().
  [[nodiscard]] Bytes bytes() const { return bytes_; }
  [[nodiscard]] bool holds(Bytes part) const;
  // Makes a part of bytes() safe to read for the life of this object, and gives it back.
  Bytes load(Bytes part) const;  // NOLINT(modernize-use-nodiscard): the result is a convenience
  [[nodiscard]] Bytes load_all() const { return load(bytes_); }
  // Reads a part of bytes() without keeping it.
  void copy(Bytes part, std::uint8_t* out) const;
  // Gives the memory behind part of bytes() back to the system, if it can be read again.
  void release(Bytes part) const;

 private:
  class Copies;

  Bytes bytes_;
  std::unique_ptr<Copies> copies_;  // null if no other program can change the file
};

}  // namespace pevent::support

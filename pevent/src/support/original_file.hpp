// Reads a file as it was when it was opened, or says that another program has changed it.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "pevent/types.hpp"
#include "support/descriptor.hpp"

namespace pevent::support {

// Does not wait for the writer of a FIFO.
Descriptor open_for_reading(const std::string& path);

// Safe to use from several threads. Failures are thrown as an Exception.
class OriginalFile {
 public:
  // `mapping` is all of `file`, and `status` is from before it was made.
  OriginalFile(const Descriptor& file, std::string name, const struct stat& status, Bytes mapping);

  // Keeps a descriptor to read from. Without one, the file is opened again by its path for each
  // read.
  void keep(Descriptor file) { kept_ = std::move(file); }

  void read(std::uint64_t offset, std::size_t size, std::uint8_t* out) const;

 private:
  // False, and `use` is not called, if the file has been moved or deleted.
  bool lend_descriptor(std::uint64_t offset, const std::function<void(int)>& use) const;
  [[nodiscard]] Descriptor reopen() const;
  [[nodiscard]] bool is_same_file(const struct stat& status) const;
  [[nodiscard]] std::vector<std::uint8_t> both_ends(int file) const;
  void check_unchanged(int file, std::uint64_t offset) const;
  void read_from(int file, std::uint64_t offset, std::size_t size, std::uint8_t* out) const;
  void read_from_mapping(std::uint64_t offset, std::size_t size, std::uint8_t* out) const;
  [[noreturn]] void fail_as_cut(std::uint64_t offset) const;

  std::string name_, path_;
  struct stat status_;
  Bytes mapping_;
  Descriptor kept_;
  std::vector<std::uint8_t> ends_;
};

}  // namespace pevent::support

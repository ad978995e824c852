// A folder that appears whole or not at all.
#pragma once

#include <filesystem>
#include <string>

#include "pevent/error.hpp"
#include "support/signals_held.hpp"

namespace pevent::support {

// Makes those on the way too. Only their owner can enter the new ones.
Result<void> make_private_folders(const std::filesystem::path& path);

// It is filled under another name, with this thread's signals held off, and removed unless it is
// committed. Failures throw Exception.
class OutputFolder {
 public:
  // Throws unless `path` is free, or an empty folder.
  static void check_free(const std::string& path);

  explicit OutputFolder(const std::string& path);
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;
  ~OutputFolder();

  // `name` is relative, and may be untrusted: ".." stops at the folder. False if it is taken.
  bool write(std::string_view name, Bytes content);
  void add_folder(std::string_view name);
  // Bytes written so far.
  [[nodiscard]] std::uint64_t size() const { return size_; }
  void commit();

 private:
  [[nodiscard]] std::filesystem::path path_of(std::string_view name) const;
  [[noreturn]] void fail(std::string_view name, const std::string& cause) const;

  SignalsHeld held_;
  std::string name_;  // for messages
  std::filesystem::path target_;
  std::string provisional_;
  std::uint64_t size_ = 0;
};

}  // namespace pevent::support

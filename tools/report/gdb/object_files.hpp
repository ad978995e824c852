// A private folder with a process's ELF and debug files, where gdb looks for them. The names in it
// are plain, whatever the recording's are, and no script lies beside them.
#pragma once

#include <filesystem>

#include "sideband/process_image.hpp"

namespace ptsb::report::gdb {

// Is removed with all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  void write(const std::filesystem::path& name, std::string_view content) const;

 private:
  std::filesystem::path path_;
};

// Returns the path of each object. Debug files are also put below `debug`, by build id.
std::vector<std::string> place_objects(const TemporaryFolder& folder, const Recording& recording,
                                       std::span<const LoadedObject> objects);

}  // namespace ptsb::report::gdb

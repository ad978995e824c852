// The files that code and symbols are read from. Each is opened once, and keeps no descriptor.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "code/elf_file.hpp"
#include "support/descriptor.hpp"
#include "support/location.hpp"
#include "support/mapped_file.hpp"

namespace ptsb::code {

using pevent::support::Location;

struct File {
  std::string path;     // at which libipt can open it
  pevent::Bytes bytes;  // read them through `mapping`, which makes that safe
  std::optional<ElfFile> elf;
  const pevent::support::MappedFile* mapping = nullptr;

  [[nodiscard]] pevent::Bytes load_all() const {
    return mapping != nullptr ? mapping->load_all() : bytes;
  }
  // Empty for bytes that Files::hold() keeps in memory.
  [[nodiscard]] std::string path_on_disk() const {
    return path.starts_with("/proc/self/fd/") ? "" : path;
  }
  [[nodiscard]] std::string_view build_id() const {
    return elf ? std::string_view(elf->build_id()) : std::string_view();
  }
};

struct Opened {
  const File* file = nullptr;
  std::string problem;  // why there is none; empty if the name simply does not exist
};

class Files {
 public:
  Opened open(const Location& location);
  // Copies bytes into a memfd, because libipt reads code only from a path. Such a file keeps a
  // descriptor open.
  const File& hold(pevent::Bytes bytes);

 private:
  const File& keep(std::string path, pevent::support::MappedFile mapped);

  std::map<std::string, Opened> by_path_;
  std::deque<File> files_;
  std::deque<pevent::support::MappedFile> mappings_;
  std::vector<pevent::support::Descriptor> memory_files_;
};

}  // namespace ptsb::code

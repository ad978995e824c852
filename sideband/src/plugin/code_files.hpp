// The files that mappings name.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>

namespace ptsb::plugin {

enum class Abi : std::uint8_t { unknown, x64, x32, ia32 };

struct File {
  std::string path;
  std::uint64_t size = 0;
  Abi abi = Abi::unknown;  // unless it is an ELF file
};

// Null unless `path` is a regular file that can be read.
std::shared_ptr<const File> examine(const std::string& path);

// Remembers the files found, as most processes map the same ones.
class CodeFiles {
 public:
  // The file at `sysroot` + `name`, or null. Neither links nor ".." lead out of the sysroot.
  std::shared_ptr<const File> find(const std::string& sysroot, const std::string& name);

 private:
  std::unordered_map<std::string, std::shared_ptr<const File>> known_;
};

}  // namespace ptsb::plugin

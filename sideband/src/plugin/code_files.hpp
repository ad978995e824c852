// Finds the files that mapping records name, with their size and ABI.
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
  Abi abi = Abi::unknown;  // known only for an ELF file
};

// Null unless `path` is a regular file that can be read.
std::shared_ptr<const File> examine_file(const std::string& path);

// Remembers the files found, as most processes map the same ones.
class CodeFiles {
 public:
  // The file at `sysroot` + `name`, or null. Neither links nor ".." lead out of the sysroot.
  std::shared_ptr<const File> find(const std::string& sysroot, const std::string& name);

 private:
  std::unordered_map<std::string, std::shared_ptr<const File>> known_;
};

}  // namespace ptsb::plugin

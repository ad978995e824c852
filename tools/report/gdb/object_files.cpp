#include "report/gdb/object_files.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "sideband/code_sources.hpp"
#include "support/descriptor.hpp"
#include "support/location.hpp"

namespace ptsb::report::gdb {
namespace {

namespace fs = std::filesystem;

std::string plain_name(std::string_view path) {
  constexpr std::size_t longest = 200;
  std::string name(pevent::support::base_name(path).substr(0, longest));
  std::ranges::replace_if(
      name,
      [](unsigned char byte) {
        return byte == 0 || (std::isalnum(byte) == 0 && std::strchr("._+-", byte) == nullptr);
      },
      '_');
  return name.find_first_not_of('.') == std::string::npos ? "_" : name;
}

void link_once(const fs::path& link, const std::string& target) {
  fs::create_directories(link.parent_path());
  if (!fs::exists(link)) fs::create_symlink(fs::absolute(target), link);
}

}  // namespace

TemporaryFolder::TemporaryFolder() {
  std::string name = fs::absolute(fs::temp_directory_path() / "ptsb-gdb-XXXXXX");
  if (::mkdtemp(name.data()) == nullptr)
    throw pevent::Exception(pevent::support::system_error(name, "create"));
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void TemporaryFolder::write(const fs::path& name, std::string_view content) const {
  fs::create_directories((path_ / name).parent_path());
  std::ofstream file(path_ / name, std::ios::binary);
  if (!(file << content << std::flush))
    throw pevent::Exception(pevent::support::system_error(path_ / name, "write"));
}

std::vector<std::string> place_objects(const TemporaryFolder& folder, const Recording& recording,
                                       std::span<const LoadedObject> objects) {
  std::vector<std::string> paths;
  for (const LoadedObject& object : objects) {
    const CodeFile& file = *object.file;
    const fs::path home = folder.path() / std::to_string(paths.size());
    const fs::path path =
        home / (file.kind == CodeFile::Kind::vdso ? "linux-vdso.so" : plain_name(file.name));
    // gdb follows a link to the program, and would look for its debug file where that leads.
    const bool needs_copy =
        object.role == LoadedObject::Role::program && !object.debug_files.empty();
    if (const std::string source = source_of(recording, file).path; source.empty() || needs_copy) {
      folder.write(path, pevent::as_text(file.read(0, file.bytes.size())));
    } else {
      link_once(path, source);
    }
    for (const LoadedObject::DebugFile& debug : object.debug_files) {
      if (debug.name == plain_name(debug.name)) link_once(home / ".debug" / debug.name, debug.path);
      if (const std::string& id = debug.build_id; id.size() > 2 && id.size() <= 128) {
        link_once(folder.path() / "debug/.build-id" / id.substr(0, 2) / (id.substr(2) + ".debug"),
                  debug.path);
      }
    }
    paths.push_back(path);
  }
  return paths;
}

}  // namespace ptsb::report::gdb

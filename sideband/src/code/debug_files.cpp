#include "code/debug_files.hpp"

#include <algorithm>
#include <boost/crc.hpp>
#include <vector>

#include "support/location.hpp"

namespace ptsb::code {
namespace {

std::uint32_t checksum_of(const File& file) {
  boost::crc_32_type crc;
  std::vector<std::uint8_t> buffer(64 << 10);
  for (pevent::Bytes rest = file.bytes; !rest.empty();) {
    const std::size_t size = std::min(rest.size(), buffer.size());
    file.mapping->copy(rest.first(size), buffer.data());
    crc.process_bytes(buffer.data(), size);
    rest = rest.subspan(size);
  }
  return static_cast<std::uint32_t>(crc.checksum());
}

std::vector<Location> debug_files_by_id(const SearchPaths& paths, std::string_view id) {
  std::vector<Location> locations = paths.package_links(id, ".debug");
  for (const Location& entry : paths.cache_entries(id)) locations.push_back(below(entry, "debug"));
  return locations;
}

}  // namespace

const File* find_debug_file(Search& search, const FoundFile& use) {
  const File& code = *use.source;
  if (!code.elf) return nullptr;
  const SearchPaths& paths = search.paths();
  std::vector<Location> locations = debug_files_by_id(paths, code.build_id());
  const std::string path(model::without_deleted_mark(use.code.name));
  const std::string folder(pevent::support::folder_name(path));
  const auto link = code.elf->debug_link();
  if (link) {
    for (const std::string& where : {folder, folder + "/.debug", "/usr/lib/debug" + folder}) {
      locations.push_back(below(paths.at_path(where), link->name));
    }
  }
  locations.push_back(paths.at_path("/usr/lib/debug" + path + ".debug"));
  locations.push_back(paths.at_path("/usr/lib/debug" + path));

  for (const Location& location : locations) {
    const File* file = search.files().open(location).file;
    if (file == nullptr || file == &code || !file->elf) continue;
    if (code.build_id().empty() ? link && checksum_of(*file) == link->checksum
                                : file->build_id() == code.build_id()) {
      return file;
    }
  }
  return nullptr;
}

const File& dwarf_holder(const File& code, const File* debug) {
  return debug != nullptr && code.elf->section(".debug_info") == nullptr ? *debug : code;
}

// The section holds a name and then a build id. libdwelf would read all of the DWARF to get at it.
const File* find_shared_debug_file(Search& search, const File& dwarf) {
  const ElfFile::Section* section = dwarf.elf ? dwarf.elf->section(".gnu_debugaltlink") : nullptr;
  const std::string_view link = section != nullptr ? as_text(dwarf.elf->load(section->bytes)) : "";
  const std::size_t end = link.find('\0');
  if (end == std::string_view::npos || end + 1 == link.size()) return nullptr;
  const std::string_view name = link.substr(0, end), id = link.substr(end + 1);

  const SearchPaths& paths = search.paths();
  std::vector<Location> locations = debug_files_by_id(paths, id);
  locations.push_back(paths.at_path(name));
  locations.push_back(paths.named_by(dwarf.path, name));
  for (const Location& location : locations) {
    const File* file = search.files().open(location).file;
    if (file != nullptr && file->build_id() == id) return file;
  }
  return nullptr;
}

}  // namespace ptsb::code

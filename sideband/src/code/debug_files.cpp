#include "code/debug_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/crc.hpp>
#include <filesystem>
#include <iterator>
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

bool has_dwarf(const File& file) {
  return std::ranges::any_of(file.elf->sections(), [](const ElfFile::Section& section) {
    return (section.name == ".debug_info" || section.name == ".zdebug_info") &&
           !section.bytes.empty();
  });
}

std::vector<Location> debug_files_by_id(const SearchPaths& paths, std::string_view id) {
  std::vector<Location> locations = paths.package_links(id, ".debug");
  for (const Location& entry : paths.cache_entries(id)) locations.push_back(below(entry, "debug"));
  return locations;
}

// Tries `names` on the recorded machine, and then `name_in_cache` in the program's entry of each
// build-id cache, where `pack` puts a file whose own path is taken.
std::vector<DebugPart> find_debug_parts(Search& search, const FoundFile& use,
                                        const std::vector<std::string>& names,
                                        const std::string& name_in_cache) {
  const std::string_view id = use.source->build_id();
  std::vector<Location> locations;
  for (const std::string& name : names) {
    std::ranges::copy(search.paths().at_path_for(use.source->path, name),
                      std::back_inserter(locations));
  }
  for (const Location& entry : search.paths().cache_entries(id)) {
    locations.push_back(below(entry, name_in_cache));
  }
  std::vector<std::string> sysroot_paths{names.front()};
  for (const std::string& path : build_id_paths(id)) {
    sysroot_paths.push_back(
        fmt::format("{}/.build-id/{}/{}", cache_in_sysroot, path, name_in_cache));
  }
  std::vector<DebugPart> parts;
  for (const Location& location : locations) {
    const File* file = search.files().open(location).file;
    if (file != nullptr && file->elf) parts.push_back({file, sysroot_paths});
  }
  return parts;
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
  const auto add = [&](const std::string& name) {
    std::ranges::copy(paths.at_path_for(code.path, name), std::back_inserter(locations));
  };
  for (const std::string& id : build_id_paths(code.build_id())) {
    if (!process_root_of(code.path).empty()) add("/usr/lib/debug/.build-id/" + id + ".debug");
  }
  if (link) {
    for (const std::string& where : {folder, folder + "/.debug", "/usr/lib/debug" + folder}) {
      add(where + '/' + link->name);
    }
  }
  add("/usr/lib/debug" + path + ".debug");
  add("/usr/lib/debug" + path);

  const auto belongs = [&](const File& file) {
    return code.build_id().empty() ? link && checksum_of(file) == link->checksum
                                   : file.build_id() == code.build_id();
  };
  const File* refused = nullptr;
  for (const Location& location : locations) {
    const File* file = search.files().open(location).file;
    if (file == nullptr || file == &code || !file->elf) continue;
    if (belongs(*file)) return file;
    refused = file;
  }
  if (has_dwarf(code)) return nullptr;
  const File* fetched =
      search.download(Debuginfod::Part::debug, code.build_id(), use.code.name).file;
  if (fetched != nullptr && belongs(*fetched)) return fetched;
  if (refused != nullptr) {
    search.warn(
        fmt::format("{}: source lines are missing, since its debug file {} is of another build",
                    use.code.name, refused->path));
  }
  return nullptr;
}

const File& dwarf_holder(const File& code, const File* debug) {
  return debug != nullptr && !has_dwarf(code) ? *debug : code;
}

// The section holds a name and then a build id. libdwelf would read all of the DWARF to get at it.
std::optional<SharedDebugLink> shared_debug_link(const File& dwarf) {
  const ElfFile::Section* section = dwarf.elf ? dwarf.elf->section(".gnu_debugaltlink") : nullptr;
  const std::string_view link = section != nullptr ? as_text(dwarf.elf->load(section->bytes)) : "";
  const std::size_t end = link.find('\0');
  if (end == std::string_view::npos || end + 1 == link.size()) return {};
  return SharedDebugLink{link.substr(0, end), link.substr(end + 1)};
}

const File* find_shared_debug_file(Search& search, const File& dwarf) {
  const auto link = shared_debug_link(dwarf);
  if (!link) return nullptr;
  const auto [name, id] = *link;
  const SearchPaths& paths = search.paths();
  std::vector<Location> locations = debug_files_by_id(paths, id);
  std::ranges::copy(paths.at_path_for(dwarf.path, name), std::back_inserter(locations));
  locations.push_back(paths.named_by(dwarf.path, name));
  for (const Location& location : locations) {
    const File* file = search.files().open(location).file;
    if (file != nullptr && file->build_id() == id) return file;
  }
  const File* file = search.download(Debuginfod::Part::debug, id, name).file;
  return file != nullptr && file->build_id() == id ? file : nullptr;
}

std::vector<DebugPart> find_dwarf_packages(Search& search, const FoundFile& use) {
  const std::string path(model::without_deleted_mark(use.code.name));
  std::vector<std::string> names{path + ".dwp", path + ".debug.dwp",
                                 "/usr/lib/debug" + path + ".dwp"};
  for (const std::string& id : build_id_paths(use.source->build_id())) {
    names.push_back("/usr/lib/debug/.build-id/" + id + ".dwp");
  }
  return find_debug_parts(search, use, names, "dwp");
}

std::vector<DebugPart> find_split_unit_files(Search& search, const FoundFile& use,
                                             const SplitUnitName& unit) {
  const std::filesystem::path file(unit.file);
  const auto beside = std::filesystem::path(use.code.name).parent_path();
  // With -fdebug-prefix-map, the unit's folder may be relative too.
  return find_debug_parts(search, use,
                          {beside / unit.folder / file, beside / file, beside / file.filename()},
                          fmt::format("{:016x}.dwo", unit.id));
}

}  // namespace ptsb::code

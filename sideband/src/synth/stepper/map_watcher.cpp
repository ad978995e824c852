#include "synth/stepper/map_watcher.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <sstream>

#include "synth/files.hpp"

namespace ptsb::synth {
namespace {

std::vector<Area> executable_areas(const std::string& maps) {
  std::vector<Area> areas;
  std::istringstream lines(maps);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t permissions = line.find(' ') + 1;
    if (line.compare(permissions + 2, 1, "x") != 0) continue;
    Area area;
    std::istringstream fields(line);
    std::string skipped;
    char dash = 0;
    fields >> std::hex >> area.begin >> dash >> area.end >> skipped >> area.offset >> area.device >>
        std::dec >> area.inode >> std::ws;
    std::getline(fields, area.name);
    // The kernel never announces this page, and emulates calls to it.
    if (area.name != "[vsyscall]") areas.push_back(std::move(area));
  }
  return areas;
}

}  // namespace

bool Area::covers(const Area& other) const {
  const bool same_offset = inode == 0 || other.offset == offset + (other.begin - begin);
  return holds(other.begin) && other.end <= end && device == other.device && inode == other.inode &&
         name == other.name && same_offset;
}

void MapWatcher::update(const Tracee& tracee, Thread& thread, std::vector<Area>& known) {
  const std::string maps = tracee.proc_file("maps");
  if (maps.empty()) return;
  std::vector<Area> areas = executable_areas(maps);
  const std::optional<std::uint64_t> remapped = tracee.remapped_address();
  for (const Area& area : areas) {
    if (std::ranges::any_of(known, [&](const Area& old) { return old.covers(area); })) continue;
    // The kernel writes no record for mremap, so such code is counted as fileless if it runs.
    if (remapped && area.holds(*remapped)) continue;
    Mapping mapping{.address = area.begin,
                    .name = area.name.empty() ? "//anon" : renamed(area.name),
                    .size = area.end - area.begin,
                    .offset = area.offset,
                    .bits = tracee.bits()};
    if (mapping.name.empty()) continue;
    // Code that the sysroot will not hold is left out of the story, and counts as fileless if it
    // runs.
    const bool is_saved = !sysroot_path(mapping).empty();
    if (is_saved && area.name == vdso_name) {
      mapping.code.resize(mapping.size);
      mapping.code.resize(tracee.read(Address{area.begin}, mapping.code).size());
    } else if (is_saved && area.name.starts_with('/')) {
      add_file(tracee, area, mapping);
    }
    thread.maps(mapping);
  }
  known = std::move(areas);
}

std::string MapWatcher::renamed(const std::string& name) const {
  for (const Renaming& renaming : renamings_) {
    if (!name.starts_with(renaming.from)) continue;
    return renaming.to.empty() ? "" : renaming.to + name.substr(renaming.from.size());
  }
  return name;
}

// Reads each file once. A file that changes during the run gets a second name, as a sysroot holds
// one file for each path. One that cannot be read is mapped without code.
void MapWatcher::add_file(const Tracee& tracee, const Area& area, Mapping& mapping) {
  const std::string path = "/proc/" + std::to_string(tracee.id()) + "/root" + area.name;
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return;
  std::ostringstream identity;
  identity << status.st_ino << ' ' << status.st_size << ' ' << status.st_mtim.tv_sec << ' '
           << status.st_mtim.tv_nsec << ' ' << area.name;
  const auto [entry, is_new] = recorded_names_.try_emplace(identity.str(), mapping.name);
  std::string& name = entry->second;
  if (is_new) {
    for (int version = 2; !names_in_use_.insert(name).second; ++version) {
      name = mapping.name + '.' + std::to_string(version);
    }
    try {
      mapping.code = file_bytes(path);
    } catch (const pevent::Exception&) {
      mapping.code.clear();
    }
  }
  mapping.name = name;
}

}  // namespace ptsb::synth

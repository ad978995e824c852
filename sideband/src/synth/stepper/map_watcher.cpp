#include "synth/stepper/map_watcher.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "synth/elf_image.hpp"
#include "synth/files.hpp"

namespace ptsb::synth {
namespace {

constexpr std::string_view deleted_mark = " (deleted)";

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

std::string proc_folder(const Tracee& tracee) { return "/proc/" + std::to_string(tracee.id()); }

// In maps, \012 stands for a newline, or for itself. The link has the name as it is.
void restore_newlines(const Tracee& tracee, Area& area) {
  if (area.name.find("\\012") == std::string::npos) return;
  std::ostringstream link;
  link << proc_folder(tracee) << "/map_files/" << std::hex << area.begin << '-' << area.end;
  std::error_code error;
  const std::filesystem::path name = std::filesystem::read_symlink(link.str(), error);
  if (!error) area.name = name;
}

// The way to a deleted file is the descriptor that it was just mapped from.
std::string descriptor_path(const Tracee& tracee, const Area& area) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(proc_folder(tracee) + "/fd", error), end;
       !error && entry != end; entry.increment(error)) {
    if (std::error_code ignored; read_symlink(entry->path(), ignored) == area.name)
      return entry->path();
  }
  return {};
}

}  // namespace

bool Area::covers(const Area& other) const {
  const bool same_offset = inode == 0 || other.offset == offset + (other.begin - begin);
  // A file keeps its mappings when it is renamed or deleted.
  const bool same_name = inode != 0 || name == other.name;
  return holds(other.begin) && other.end <= end && device == other.device && inode == other.inode &&
         same_name && same_offset;
}

RealProgram RealProgram::forked(pid_t child, Time now) const {
  RealProgram copy{child, areas, jitdumps};
  for (JitSource& source : copy.jitdumps) source.until = std::min(source.until, now);
  return copy;
}

GeneratedInstruction RealProgram::generated(Time now, Address address, pevent::Bytes bytes) const {
  GeneratedInstruction instruction{now, address, {bytes.begin(), bytes.end()}, jitdumps};
  for (const Area& area : areas) {
    if (!area.holds(raw(address))) continue;
    instruction.file = area.written;
    instruction.offset = area.offset + (raw(address) - area.begin);
  }
  return instruction;
}

void MapWatcher::update(const Tracee& tracee, Thread& thread, RealProgram& program) {
  const std::string maps = tracee.proc_file("maps");
  if (maps.empty()) return;
  std::vector<Area> areas = executable_areas(maps);
  const std::optional<std::uint64_t> remapped = tracee.remapped_address();
  for (Area& area : areas) {
    restore_newlines(tracee, area);
    const auto known =
        std::ranges::find_if(program.areas, [&](const Area& old) { return old.covers(area); });
    if (known != program.areas.end()) {
      area.written = known->written;
    } else if (!remapped || !area.holds(*remapped)) {  // the kernel writes no record for mremap
      announce(tracee, thread, program, area);
    }
  }
  program.areas = std::move(areas);

  for (const JitSource& source : program.jitdumps) written_.note_size(*source.dump);
  const std::string perf_map = "/tmp/perf-" + std::to_string(program.pid) + ".map";
  if (!renamed(perf_map).empty())
    written_.look_for_perf_map(proc_folder(tracee) + "/root" + perf_map, thread.pid());
}

// Code that the sysroot will not hold is left out of the story, and counts as fileless if it runs.
void MapWatcher::announce(const Tracee& tracee, Thread& thread, RealProgram& program, Area& area) {
  Mapping mapping{.address = area.begin,
                  .name = area.name.empty() ? "//anon" : renamed(area.name),
                  .size = area.end - area.begin,
                  .offset = area.offset,
                  .bits = tracee.bits()};
  if (mapping.name.empty()) return;
  const bool deleted = mapping.name.ends_with(deleted_mark);
  const std::string path =
      mapping.name.substr(0, mapping.name.size() - (deleted ? deleted_mark.size() : 0));
  const bool is_jitdump = names_jitdump(path);
  if (is_jitdump) {
    mapping.name = path;
    if (const std::string own = "/jit-" + std::to_string(program.pid) + ".dump";
        path.ends_with(own)) {
      mapping.name.replace(path.size() - own.size(), own.size(),
                           "/jit-" + std::to_string(raw(thread.pid())) + ".dump");
    }
  }
  const bool is_saved = !sysroot_path(mapping).empty();
  if (is_saved && area.name == vdso_name) {
    mapping.code.resize(mapping.size);
    mapping.code.resize(tracee.read(Address{area.begin}, mapping.code).size());
  } else if (is_saved && area.name.starts_with('/')) {
    add_file(deleted ? descriptor_path(tracee, area) : proc_folder(tracee) + "/root" + area.name,
             area, mapping);
  }
  thread.maps(mapping);
  if (is_jitdump && area.written != nullptr) {
    std::erase_if(program.jitdumps, [&](const JitSource& old) { return old.dump == area.written; });
    program.jitdumps.push_back({area.written});
  }
}

std::string MapWatcher::renamed(const std::string& name) const {
  for (const Renaming& renaming : renamings_) {
    if (!name.starts_with(renaming.from)) continue;
    return renaming.to.empty() ? "" : renaming.to + name.substr(renaming.from.size());
  }
  return name;
}

// A sysroot holds one file for each path. A jitdump is known by its name, so it gets another
// folder.
std::string MapWatcher::unused_name(const std::string& name) {
  const std::size_t cut = names_jitdump(name) ? name.rfind('/') : name.size();
  std::string unused = name;
  for (int version = 2; !names_in_use_.insert(unused).second; ++version) {
    unused =
        name.substr(0, cut) + (cut == 0 ? "/." : ".") + std::to_string(version) + name.substr(cut);
  }
  return unused;
}

// Reads each ELF file once; one that changes during the run gets a second name. Other files are
// read at the end. One that cannot be read is mapped without code.
void MapWatcher::add_file(const std::string& path, Area& area, Mapping& mapping) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return;
  WrittenFile*& written = written_by_inode_[{status.st_dev, status.st_ino}];
  if (written != nullptr) {
    area.written = written;
    mapping.name = written->path;
    return;
  }
  std::ostringstream identity;
  identity << status.st_ino << ' ' << status.st_size << ' ' << status.st_mtim.tv_sec << ' '
           << status.st_mtim.tv_nsec << ' ' << area.name;
  const auto [entry, is_new] = recorded_names_.try_emplace(identity.str());
  if (is_new) entry->second = unused_name(mapping.name);
  mapping.name = entry->second;
  if (!is_new) return;
  try {
    mapping.code = file_bytes(path);
  } catch (const pevent::Exception&) {
    return;
  }
  if (is_elf(mapping.code)) return;
  area.written = written = written_.watch(path, mapping.name);
  if (written != nullptr) mapping.code.clear();
}

}  // namespace ptsb::synth

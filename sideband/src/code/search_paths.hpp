// The paths at which code is looked for: in a sysroot, in perf's build-id caches, and on this
// machine.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/mapping.hpp"
#include "sideband/recording.hpp"
#include "support/location.hpp"

namespace ptsb::code {

using pevent::support::Location;

inline constexpr const char* cache_in_sysroot = "/.debug";
inline constexpr const char* kcore_in_sysroot = "/proc/kcore";
inline constexpr const char* core_in_sysroot = "/proc/core";
inline constexpr const char* vmlinux_in_sysroot = "/vmlinux";  // the one that perf --symfs finds
inline std::string perf_map_in_sysroot(Pid pid) {
  return "/tmp/perf-" + std::to_string(raw(pid)) + ".map";
}

// A path that the user gave, with its links resolved. Throws if nothing is there; `what` names it
// in the message.
Location given_location(const std::string& path, std::string_view what);
// The same for a folder, in the form of a Location's root.
std::string given_folder(const std::string& path, std::string_view what);
// The /proc/PID/root that a path starts with, or nothing.
std::string process_root_of(const std::string& path);
Location below(Location folder, std::string_view name);

// Where a sysroot keeps a file whose path does not tell it from another.
std::string inode_in_sysroot(const model::Inode& inode);

class SearchPaths {
 public:
  explicit SearchPaths(const CodeSearch& search);

  [[nodiscard]] bool has_sysroot() const { return !given_sysroots_.empty(); }
  [[nodiscard]] const std::vector<std::string>& given_sysroots() const { return given_sysroots_; }
  // A path of the recorded machine: in each sysroot, or with none, on this machine.
  [[nodiscard]] std::vector<Location> at_path(std::string_view name) const;
  // The same for what belongs to the file at `path`, which may be in a running container.
  [[nodiscard]] std::vector<Location> at_path_for(const std::string& path,
                                                  std::string_view name) const;
  // The same for a file that no build id can verify, such as a perf map. Anyone can put one in
  // /tmp, so outside a sysroot its owner is checked, as perf does, unless --force was given.
  [[nodiscard]] std::vector<Location> owner_checked_at(std::string_view name) const;
  // A folder in which to look for such files, with the same check.
  [[nodiscard]] Location owner_checked_in(std::string folder) const {
    return {.root = std::move(folder), .name = {}, .checks_owner = !forced_};
  }
  // Resolves `name` relative to the file at `path`. If that file is in a sysroot, so is the
  // result.
  [[nodiscard]] Location named_by(const std::string& path, std::string_view name) const;
  [[nodiscard]] const std::vector<Location>& caches() const { return caches_; }
  // Each cache's entry for a build id: a folder, or in an old cache the file itself.
  [[nodiscard]] std::vector<Location> cache_entries(std::string_view id) const;
  // The links by build id that distributions install to a file; with the suffix ".debug", to its
  // debug file.
  [[nodiscard]] std::vector<Location> package_links(std::string_view id,
                                                    std::string_view suffix) const;

 private:
  std::vector<std::string> given_sysroots_;
  bool forced_;
  std::vector<std::string> roots_;  // never empty
  std::vector<Location> caches_;
};

}  // namespace ptsb::code

// The paths at which code is looked for: in a sysroot, in perf's build-id caches, and on this
// machine.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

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
Location below(Location folder, std::string_view name);

class SearchPaths {
 public:
  explicit SearchPaths(const CodeSearch& search);

  [[nodiscard]] bool has_sysroot() const { return !given_sysroot_.empty(); }
  [[nodiscard]] const std::string& given_sysroot() const { return given_sysroot_; }
  [[nodiscard]] bool is_this_machine() const { return root_.empty(); }
  // A path of the recorded machine: in the sysroot, or with none, on this machine.
  [[nodiscard]] Location at_path(std::string_view name) const { return {root_, std::string(name)}; }
  // The same for a file that no build id can verify, such as a perf map. Anyone can put one in
  // /tmp, so outside a sysroot its owner is checked, as perf does, unless --force was given.
  [[nodiscard]] Location left_at(std::string_view name) const {
    return {root_, std::string(name), root_.empty() && !forced_};
  }
  // A folder in which to look for such files, with the same check.
  [[nodiscard]] Location left_in(std::string folder) const {
    return {.root = std::move(folder), .name = {}, .checks_owner = !forced_};
  }
  // Resolves `name` relative to the file at `path`. If that file is in the sysroot, so is the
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
  std::string given_sysroot_;
  bool forced_;
  std::string root_;
  std::vector<Location> caches_;
};

}  // namespace ptsb::code

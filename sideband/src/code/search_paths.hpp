// The layout of a sysroot and of perf's build-id cache.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sideband/recording.hpp"
#include "support/location.hpp"

namespace ptsb::code {

using pevent::support::Location;

// In a sysroot.
inline constexpr const char* cache_in_sysroot = "/.debug";
inline constexpr const char* kcore_in_sysroot = "/proc/kcore";
inline constexpr const char* core_in_sysroot = "/proc/core";
inline constexpr const char* vmlinux_in_sysroot = "/vmlinux";  // the one that perf --symfs finds
inline std::string perf_map_in_sysroot(Pid pid) {
  return "/tmp/perf-" + std::to_string(raw(pid)) + ".map";
}

// A path that the user gave. Throws if nothing is there.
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
  // The same for a file that a process leaves behind and no build id vouches for, such as a perf
  // map. Anyone could have put that in /tmp, so as in perf it counts by its owner, unless forced.
  [[nodiscard]] Location left_at(std::string_view name) const {
    return {root_, std::string(name), root_.empty() && !forced_};
  }
  // The same for such files in any folder.
  [[nodiscard]] Location left_in(std::string folder) const {
    return {.root = std::move(folder), .name = {}, .checks_owner = !forced_};
  }
  // What a file that was found at `path` means by `name`. One in the sysroot stays in it.
  [[nodiscard]] Location named_by(const std::string& path, std::string_view name) const;
  [[nodiscard]] const std::vector<Location>& caches() const { return caches_; }
  // The caches' entries for a build: each a folder, or in an old cache the file itself.
  [[nodiscard]] std::vector<Location> cache_entries(std::string_view id) const;
  // Where packages link a build's file; with the suffix ".debug", its debug file.
  [[nodiscard]] std::vector<Location> package_links(std::string_view id,
                                                    std::string_view suffix) const;

 private:
  std::string given_sysroot_;
  bool forced_;
  std::string root_;
  std::vector<Location> caches_;
};

}  // namespace ptsb::code

#include "code/search_paths.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <stdexcept>

#include "code/build_id.hpp"
#include "code/perf_config.hpp"

namespace ptsb::code {

Location given_location(const std::string& path, std::string_view what) {
  const auto real = pevent::support::real_path(path, "open the " + std::string(what));
  if (!real) throw std::runtime_error(path + ": " + real.error().cause);
  return {.name = *real};
}

std::string given_folder(const std::string& path, std::string_view what) {
  std::string folder = (std::filesystem::absolute(path) / "").lexically_normal().parent_path();
  if (!pevent::support::is_in_process_root(folder)) folder = given_location(path, what).name;
  if (std::error_code error; !std::filesystem::is_directory(folder, error)) {
    throw std::runtime_error(path + ": the " + std::string(what) + " is not a folder" +
                             (error ? ": " + error.message() : ""));
  }
  return pevent::support::as_root(folder);
}

std::string process_root_of(const std::string& path) {
  constexpr std::string_view last_part = "/root";
  if (!pevent::support::is_in_process_root(path)) return {};
  return path.substr(0, path.find(last_part) + last_part.size());
}

Location below(Location folder, std::string_view name) {
  folder.name.append("/").append(name);
  return folder;
}

std::string inode_in_sysroot(const model::Inode& inode) {
  return fmt::format("/.inodes/{}-{}-{}-{}", inode.major, inode.minor, inode.number,
                     inode.generation);
}

SearchPaths::SearchPaths(const CodeSearch& search)
    : given_sysroots_(search.more_sysroots), forced_(search.ignore_build_ids) {
  given_sysroots_.insert(given_sysroots_.begin(), search.sysroot);
  std::erase(given_sysroots_, "");
  for (const std::string& sysroot : given_sysroots_) {
    const std::string& root = roots_.emplace_back(given_folder(sysroot, "sysroot"));
    if (!root.empty()) pevent::support::check_openat2(root).value();
    caches_.push_back({root, cache_in_sysroot});
  }
  if (roots_.empty()) roots_.emplace_back();
  if (!search.build_id_dir.empty()) {
    caches_.push_back({.name = given_folder(search.build_id_dir, "build-id cache")});
    return;
  }
  for (std::string& cache : perf_caches()) caches_.push_back({.name = std::move(cache)});
}

std::vector<Location> SearchPaths::at_path(std::string_view name) const {
  std::vector<Location> locations;
  locations.reserve(roots_.size());
  for (const std::string& root : roots_) locations.push_back({root, std::string(name)});
  return locations;
}

std::vector<Location> SearchPaths::at_path_for(const std::string& path,
                                               std::string_view name) const {
  std::vector<Location> locations = at_path(name);
  if (std::string root = process_root_of(path); !root.empty() && !has_sysroot())
    locations.insert(locations.begin(), {std::move(root), std::string(name)});
  return locations;
}

std::vector<Location> SearchPaths::owner_checked_at(std::string_view name) const {
  std::vector<Location> locations = at_path(name);
  for (Location& location : locations) location.checks_owner = location.root.empty() && !forced_;
  return locations;
}

Location SearchPaths::named_by(const std::string& path, std::string_view name) const {
  std::string root = process_root_of(path);
  for (const std::string& sysroot : roots_) {
    if (path.starts_with(sysroot + '/') && sysroot.size() > root.size()) root = sysroot;
  }
  return {root, std::filesystem::path(path.substr(root.size())).parent_path() / name};
}

std::vector<Location> SearchPaths::cache_entries(std::string_view id) const {
  std::vector<Location> entries;
  for (const Location& cache : caches_) {
    for (const std::string& path : build_id_paths(id)) {
      entries.push_back(below(cache, ".build-id/" + path));
    }
  }
  return entries;
}

std::vector<Location> SearchPaths::package_links(std::string_view id,
                                                 std::string_view suffix) const {
  std::vector<Location> links;
  for (const char* folder : {"/usr/lib/debug/.build-id/", "/usr/lib/.build-id/"}) {
    for (const std::string& path : build_id_paths(id)) {
      const std::string name = folder + path + std::string(suffix);
      for (const std::string& root : roots_) links.push_back({root, name});
      if (has_sysroot()) links.push_back({.name = name});
    }
  }
  return links;
}

}  // namespace ptsb::code

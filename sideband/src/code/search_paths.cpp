#include "code/search_paths.hpp"

#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include "code/build_id.hpp"

namespace ptsb::code {

Location given_location(const std::string& path, std::string_view what) {
  const auto real = pevent::support::real_path(path, "open the " + std::string(what));
  if (!real) throw std::runtime_error(path + ": " + real.error().cause);
  return {.name = *real};
}

std::string given_folder(const std::string& path, std::string_view what) {
  const std::string folder = given_location(path, what).name;
  if (!std::filesystem::is_directory(folder)) {
    throw std::runtime_error(path + ": the " + std::string(what) + " is not a folder");
  }
  return pevent::support::as_root(folder);
}

Location below(Location folder, std::string_view name) {
  folder.name.append("/").append(name);
  return folder;
}

SearchPaths::SearchPaths(const CodeSearch& search)
    : given_sysroot_(search.sysroot), forced_(search.ignore_build_ids) {
  if (has_sysroot()) {
    root_ = given_folder(search.sysroot, "sysroot");
    if (!root_.empty()) pevent::support::check_openat2(root_).value();
    caches_.push_back(at_path(cache_in_sysroot));
  }
  if (!search.build_id_dir.empty()) {
    caches_.push_back({.name = given_folder(search.build_id_dir, "build-id cache")});
  } else if (const char* home = std::getenv("HOME"); home != nullptr) {
    caches_.push_back({.name = std::string(home) + cache_in_sysroot});
  }
}

Location SearchPaths::named_by(const std::string& path, std::string_view name) const {
  const std::string root = path.starts_with(root_ + '/') ? root_ : "";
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
      links.push_back(at_path(name));
      if (!root_.empty()) links.push_back({.name = name});
    }
  }
  return links;
}

}  // namespace ptsb::code

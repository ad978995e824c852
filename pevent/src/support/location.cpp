#include "support/location.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <new>

#include "support/descriptor.hpp"

namespace pevent::support {
namespace {

namespace fs = std::filesystem;

// O_PATH finds a file without opening it, so a FIFO or a device is left alone.
Descriptor find_below(const std::string& root, const std::string& name, std::uint64_t how_to_stay) {
  const Descriptor folder(::open(root.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!folder) return Descriptor();
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = how_to_stay | RESOLVE_NO_MAGICLINKS};
  // The kernel gives up on ".." if anything on the machine is renamed meanwhile.
  for (int tries_left = 1000;; --tries_left) {
    const long found = ::syscall(SYS_openat2, folder.get(), name.c_str(), &how, sizeof how);
    if (found >= 0 || errno != EAGAIN || tries_left == 0)
      return Descriptor(static_cast<int>(found));
  }
}

struct Found {
  std::string path;  // with no links in it; empty on an error
  int error = 0;     // as errno
};

Found not_found() {
  if (errno == ENOMEM) throw std::bad_alloc();
  return {.error = errno};
}

Found find_on_this_machine(const std::string& name) {
  char path[PATH_MAX] = "";
  return ::realpath(name.c_str(), path) != nullptr ? Found{path} : not_found();
}

std::string path_of(const Descriptor& file) {
  char path[PATH_MAX] = "";
  const std::string link = "/proc/self/fd/" + std::to_string(file.get());
  return ::readlink(link.c_str(), path, sizeof path - 1) > 0 ? path : "";
}

// Gives a path, not the descriptor, because libipt opens files by path.
Found find(const std::string& root, const std::string& name) {
  if (root.empty()) return find_on_this_machine('/' + name);
  const Descriptor file = find_below(root, '/' + name, RESOLVE_IN_ROOT);
  if (!file) return not_found();
  const std::string path = path_of(file);
  if (path.empty()) return {.error = ENOSYS};
  if (!is_in_process_root(root)) return {path};
  // The kernel gives the path as that process sees it, which here may be another file.
  const std::string top = as_root(path_of(find_below(root, "/", RESOLVE_IN_ROOT)));
  return {root + path.substr(std::min(top.size(), path.size()))};
}

// A container's filter may refuse a system call that it does not know with EPERM.
bool lacks_openat2(const Found& found) { return found.error == ENOSYS || found.error == EPERM; }

Error needs_openat2(const std::string& root) {
  return {ErrorCode::io,
          root,
          {},
          "cannot look for files in it: that needs openat2, from Linux 5.6 on, and /proc"};
}

bool leads_out(const std::string& root, const std::string& name) {
  return !find_below(root, "./" + name, RESOLVE_BENEATH) && errno == EXDEV;
}

// One part of a name. The steps only explain a refusal; the kernel decides where a name leads.
struct Step {
  std::string folder;  // where the parts before it lead, as a path of this machine
  std::string entry;   // the folder and the part
  fs::path target;     // if the entry is a link
};

// Up to the first part that leads nowhere.
std::vector<Step> steps_of(const std::string& root, const fs::path& name) {
  std::vector<Step> steps;
  std::string folder = root;
  for (const fs::path& part : name.relative_path()) {
    const std::string entry = folder + '/' + part.string();
    std::error_code no_link;
    steps.push_back({folder, entry, fs::read_symlink(entry, no_link)});
    folder = find(root, entry.substr(root.size())).path;
    if (folder.empty()) break;
  }
  return steps;
}

// Empty unless the file may be missing because the name cannot leave the root.
std::string why_missing(const Location& location) {
  std::string why;
  if (location.root.empty() || !leads_out(location.root, location.name)) return why;
  for (const Step& step : steps_of(location.root, location.name)) {
    const std::string inside = step.entry.substr(location.root.size());
    if (step.target.is_absolute()) {
      if (find(location.root, inside).error == 0) continue;
      return step.entry + " links to a file that is not inside " + location.root;
    }
    if (leads_out(location.root, inside)) why = location.name + " leads out of " + location.root;
  }
  return why;
}

bool is_foreign(const Step& step) {
  struct stat status {};
  if (::stat((step.folder + '/').c_str(), &status) == 0 && (status.st_mode & S_IWOTH) == 0) {
    return false;
  }
  return !step.entry.ends_with("/..") && !step.entry.ends_with("/.") &&
         ::lstat(step.entry.c_str(), &status) == 0 && status.st_uid != 0 &&
         status.st_uid != ::geteuid();
}

// The first entry on the way, or on the way of a link, that another user has put in a shared
// folder.
std::string foreign_entry(const Location& location) {
  constexpr std::size_t most_links = 40;  // as in the kernel
  std::vector<fs::path> names{location.name};
  for (std::size_t at = 0; at < names.size() && at <= most_links; ++at) {
    for (const Step& step : steps_of(location.root, names[at])) {
      if (is_foreign(step)) return step.entry;
      if (!step.target.empty())
        names.push_back(step.folder.substr(location.root.size()) / step.target);
    }
  }
  return {};
}

std::string why_not_regular(const std::string& path) {
  std::error_code error;
  switch (fs::status(path, error).type()) {
    case fs::file_type::regular:
      return {};
    case fs::file_type::directory:
      return path + " is a folder";
    case fs::file_type::fifo:
      return path + " is a FIFO, not a regular file";
    case fs::file_type::socket:
      return path + " is a socket, not a regular file";
    default:
      return path + (error ? ": " + error.message() : " is a device, not a regular file");
  }
}

}  // namespace

Result<std::string> real_path(const std::string& path, std::string_view action) {
  Found found = find_on_this_machine(path);
  if (found.error == 0) return std::move(found.path);
  errno = found.error;
  return system_error(path, action);
}

std::string as_root(const std::string& real_folder) {
  return real_folder == "/" ? "" : real_folder;
}

bool is_in_process_root(const std::string& path) {
  return ::fnmatch("/proc/*/root", path.c_str(), FNM_PATHNAME | FNM_LEADING_DIR) == 0;
}

Result<void> check_openat2(const std::string& root) {
  if (lacks_openat2(find("/", "."))) return needs_openat2(root);
  return {};
}

Resolved resolve(const Location& location) {
  const std::string& root = location.root;
  Found found = find(root, location.name);
  if (!root.empty() && lacks_openat2(found)) return {.problem = needs_openat2(root).message()};
  if (const std::string entry = location.checks_owner ? foreign_entry(location) : "";
      !entry.empty()) {
    return {.problem = entry + " is in a shared folder, and belongs to neither you nor root"};
  }
  if (found.error == ENOENT || found.error == ENOTDIR) return {.problem = why_missing(location)};
  if (found.error != 0) {
    const std::string path = root + (location.name.starts_with('/') ? "" : "/") + location.name;
    if (found.error == ELOOP) return {.problem = path + " is a loop of links"};
    return {.problem = path + ": " + std::generic_category().message(found.error)};
  }
  std::string problem = why_not_regular(found.path);
  return problem.empty() ? Resolved{.path = std::move(found.path)}
                         : Resolved{.problem = std::move(problem)};
}

Result<std::vector<std::string>> read_folder(const std::string& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir(path.c_str()), ::closedir);
  if (!folder && errno == ENOMEM) throw std::bad_alloc();
  if (!folder) return system_error(path, "list");
  std::vector<std::string> names;
  for (;;) {
    errno = 0;
    const dirent* entry = ::readdir(folder.get());  // NOLINT(concurrency-mt-unsafe): not shared
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  if (errno != 0) return system_error(path, "list");
  std::ranges::sort(names);
  return names;
}

std::vector<std::string> list_folder(const Location& location) {
  auto names = read_folder(find(location.root, location.name).path);
  return names ? std::move(*names) : std::vector<std::string>();
}

Result<void> check_inside(const std::string& folder, const std::string& name,
                          std::string_view remedy) {
  const fs::path path = fs::path(folder) / name;
  if (std::error_code error; !fs::exists(path, error)) return {};
  const auto root = real_path(folder);
  if (!root) return root.error();
  const Found found = find(as_root(*root), name);
  if (lacks_openat2(found)) return needs_openat2(*root);
  if (is_same_file(found.path, path)) return {};
  return Error{ErrorCode::io,
               path,
               {},
               "is behind a link that is absolute or leads out of " + *root +
                   "; if you trust it, " + std::string(remedy)};
}

bool is_data_file_name(std::string_view name) {
  constexpr std::string_view prefix = "data.";
  return name.starts_with(prefix) && name.size() > prefix.size() &&
         name.find_first_not_of("0123456789", prefix.size()) == std::string_view::npos;
}

bool is_same_file(const std::string& one, const std::string& other) {
  struct stat first {};
  struct stat second {};
  return ::stat(one.c_str(), &first) == 0 && ::stat(other.c_str(), &second) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view folder_name(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? std::string_view() : path.substr(0, slash);
}

}  // namespace pevent::support

#include "support/location.hpp"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <new>

#include "support/descriptor.hpp"

namespace pevent::support {
namespace {

namespace fs = std::filesystem;

struct Walked {
  std::string path;
  fs::file_type type = fs::file_type::not_found;
  std::string problem;
};

bool is_foreign(const std::string& folder, const std::string& entry) {
  struct stat status {};
  if (::stat((folder + '/').c_str(), &status) == 0 && (status.st_mode & S_IWOTH) == 0) return false;
  return ::lstat(entry.c_str(), &status) != 0 ||
         (status.st_uid != 0 && status.st_uid != ::geteuid());
}

// openat2() could do this, but libipt needs a path that it can open again.
Walked walk_below_root(const Location& location) {
  constexpr int most_links = 40;  // as in the kernel
  const std::string& root = location.root;
  Walked walked{.path = root, .type = fs::file_type::directory};
  std::string rest = location.name;
  // Explains a miss that may be due to the root. It does not hold for the last `unaffected` bytes.
  std::string confined;
  std::size_t unaffected = 0;
  int links = 0;
  for (std::size_t at = 0; at < rest.size();) {
    const std::size_t end = std::min(rest.find('/', at), rest.size());
    const std::string part = rest.substr(at, end - at);
    if (rest.size() - at < unaffected) confined.clear();
    at = end + 1;
    if (part.empty() || part == ".") continue;
    if (part == "..") {
      if (walked.path.size() > root.size()) {
        walked.path.erase(walked.path.rfind('/'));
      } else if (!root.empty()) {
        confined = location.name + " leads out of " + root;
        unaffected = 0;
      }
      walked.type = fs::file_type::directory;
      continue;
    }
    const std::string next = walked.path + '/' + part;
    std::error_code error;
    const fs::file_type type = fs::symlink_status(next, error).type();
    if (type == fs::file_type::not_found) return {.problem = confined};
    if (error) return {.problem = next + ": " + error.message()};
    if (location.checks_owner && is_foreign(walked.path, next)) {
      return {.problem = next + " is in a shared folder, and belongs to neither you nor root"};
    }
    if (type != fs::file_type::symlink) {
      walked.path = next;
      walked.type = type;
      continue;
    }
    if (++links > most_links) return {.problem = next + " is a loop of links"};
    const std::string target = fs::read_symlink(next, error);
    if (error) return {.problem = next + ": " + error.message()};
    if (target.starts_with('/')) {
      walked.path = root;
      if (!root.empty()) confined = (next + " links to a file that is not inside ").append(root);
      unaffected = rest.size() - end;
    }
    rest.replace(0, end, target);
    at = 0;
  }
  return walked;
}

}  // namespace

Resolved resolve(const Location& location) {
  Walked walked = walk_below_root(location);
  switch (walked.type) {
    case fs::file_type::regular:
      return {.path = std::move(walked.path)};
    case fs::file_type::not_found:
      return {.problem = std::move(walked.problem)};
    case fs::file_type::directory:
      return {.problem = walked.path + " is a folder"};
    case fs::file_type::fifo:
      return {.problem = walked.path + " is a FIFO, not a regular file"};
    case fs::file_type::socket:
      return {.problem = walked.path + " is a socket, not a regular file"};
    default:
      return {.problem = walked.path + " is a device, not a regular file"};
  }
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
  const Walked walked = walk_below_root(location);
  if (walked.type != fs::file_type::directory) return {};
  auto names = read_folder(walked.path);
  return names ? std::move(*names) : std::vector<std::string>();
}

Result<void> check_inside(const std::string& folder, const std::string& name,
                          std::string_view remedy) {
  const fs::path path = fs::path(folder) / name;
  std::error_code error;
  if (!fs::exists(path, error)) return {};
  const std::string root = fs::canonical(folder, error);
  if (error == std::errc::not_enough_memory) throw std::bad_alloc();
  if (error) return Error{ErrorCode::io, folder, {}, "cannot open: " + error.message()};
  const Walked walked = walk_below_root({root == "/" ? "" : root, '/' + name});
  if (is_same_file(walked.path, path)) return {};
  return Error{ErrorCode::io,
               path,
               {},
               "is behind a link that is absolute or leads out of " + root + "; if you trust it, " +
                   std::string(remedy)};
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

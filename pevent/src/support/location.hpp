// Turns an untrusted name into the path of a regular file below a root.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "pevent/error.hpp"

namespace pevent::support {

struct Location {
  std::string
      root;  // absolute, with no trailing slash and no link but /proc/PID/root; empty means "/"
  std::string name;  // links and ".." in it resolve as if `root` were "/"
  // If set, refuses what another user (other than root) has put in a folder that all may write to.
  bool checks_owner = false;
};

struct Resolved {
  std::string path;     // of a regular file; empty if there is none
  std::string problem;  // why not; empty if the name simply does not exist
};

// An absolute path with no links in it. An error reads "PATH: cannot ACTION: cause".
Result<std::string> real_path(const std::string& path, std::string_view action = "open");
// The real path of a folder, as Location::root wants it.
std::string as_root(const std::string& real_folder);
// Whether the path starts with /proc/PID/root. That link cannot be resolved to a path of our own.
bool is_in_process_root(const std::string& path);
// Fails if this system cannot resolve names inside a root. The error names `root`.
Result<void> check_openat2(const std::string& root);

Resolved resolve(const Location& location);
// The sorted entries of a folder. It avoids libstdc++'s directory_iterator, which ends the program
// if an allocation fails.
Result<std::vector<std::string>> read_folder(const std::string& path);
// The same for a folder below a root. Empty if it cannot be read.
std::vector<std::string> list_folder(const Location& location);

// For a file that ptsb finds in a recording's folder without the user naming it. Fails, and advises
// `remedy`, if `name` is behind a link that is absolute or leads out of the folder.
Result<void> check_inside(const std::string& folder, const std::string& name,
                          std::string_view remedy);

// "data.N", as perf names the parts of a recording in a folder.
bool is_data_file_name(std::string_view name);
// False if either does not exist.
bool is_same_file(const std::string& one, const std::string& other);

std::string_view base_name(std::string_view path);
std::string_view folder_name(std::string_view path);

}  // namespace pevent::support

// Turns an untrusted name into the path of a regular file below a root.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "pevent/error.hpp"

namespace pevent::support {

struct Location {
  std::string root;  // absolute, with no links and no trailing slash; empty for this machine's
  std::string name;  // links and ".." in it resolve as if `root` were "/"
  // Refuses what another user than this one or root has put in a folder that all may write to.
  bool checks_owner = false;
};

struct Resolved {
  std::string path;     // of a regular file; empty if there is none
  std::string problem;  // why not; empty if the name simply does not exist
};

Resolved resolve(const Location& location);
// The entries of a folder, sorted. libstdc++'s directory_iterator, and so is_empty and remove_all,
// end the program if an allocation fails.
Result<std::vector<std::string>> read_folder(const std::string& path);
// None if it cannot be read.
std::vector<std::string> list_folder(const Location& location);

// For a name that ptsb looks up by itself in a recording's folder. Fails, and advises `remedy`, if
// opening it would give something else than it resolves to with the folder as the root.
Result<void> check_inside(const std::string& folder, const std::string& name,
                          std::string_view remedy);

// "data.N", as perf names the parts of a recording in a folder.
bool is_data_file_name(std::string_view name);
// False if either does not exist.
bool is_same_file(const std::string& one, const std::string& other);

std::string_view base_name(std::string_view path);
std::string_view folder_name(std::string_view path);

}  // namespace pevent::support

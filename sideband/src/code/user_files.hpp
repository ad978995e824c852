// Finds the file of a user-space mapping, and caches the result.
#pragma once

#include <map>
#include <string>
#include <tuple>

#include "code/search.hpp"

namespace ptsb::code {

class UserFiles {
 public:
  explicit UserFiles(Search& search) : search_(search) {}

  KeptResult file(const model::Origin& origin);
  // For anonymous memory that has taken the place of `original`. Null if that has no file.
  const FoundFile* copied_file(const model::Origin& original);
  // Whether it maps the code of a program or a library, and no data or cache of a JIT compiler.
  bool is_linked_code(const model::Origin& origin);

 private:
  SearchResult choose_local(const std::string& path);
  SearchResult choose_file(const model::Origin& origin);

  Search& search_;
  // By name, the mapping's build id, and inode.
  std::map<std::tuple<std::string, std::string, model::Inode>, KeptResult> answers_;
  std::map<std::string, KeptResult> local_files_;
};

}  // namespace ptsb::code

// Finds the file of a user-space mapping, or the right vdso for its mode, and caches the result.
#pragma once

#include <map>
#include <string>
#include <tuple>

#include "code/rebuilds.hpp"
#include "code/search.hpp"

namespace ptsb::code {

class UserFiles {
 public:
  UserFiles(Search& search, const RecordedFacts& facts) : search_(search), rebuilds_(facts) {}

  KeptResult file(const model::Origin& origin);
  KeptResult vdso(const model::Origin& origin, Mode mode);

 private:
  struct VdsoFlavour;
  SearchResult choose_local(const std::string& path);
  SearchResult choose_file(const model::Origin& origin);
  SearchResult choose_vdso(const VdsoFlavour& flavour, std::vector<std::string> ids);
  SearchResult choose_vdso(const model::Origin& origin, Mode mode);

  Search& search_;
  Rebuilds rebuilds_;
  // By name, the mapping's build id, and inode.
  std::map<std::tuple<std::string, std::string, model::Inode>, KeptResult> answers_;
  std::map<std::string, KeptResult> local_files_;
  // By whether it is 64-bit, whether it is below 4 GiB, and the mapping's build id.
  std::map<std::tuple<bool, bool, std::string>, KeptResult> vdsos_;
};

}  // namespace ptsb::code

// Finds the file behind a user-space mapping, the vdso included.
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
  SearchResult choose_file(const model::Origin& origin);
  SearchResult choose_vdso(const VdsoFlavour& flavour, std::vector<std::string> ids);
  SearchResult choose_vdso(const model::Origin& origin, Mode mode);

  Search& search_;
  Rebuilds rebuilds_;
  // By name, own build id and inode.
  std::map<std::tuple<std::string, std::string, model::Inode>, KeptResult> answers_;
  // By 64-bit mode, low address and own build id.
  std::map<std::tuple<bool, bool, std::string>, KeptResult> vdsos_;
};

}  // namespace ptsb::code

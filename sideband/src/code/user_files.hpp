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

  Answer file(const model::Origin& origin);
  Answer vdso(const model::Origin& origin, Mode mode);

 private:
  struct VdsoFlavour;
  Choice choose_file(const model::Origin& origin);
  Choice choose_vdso(const VdsoFlavour& flavour, std::vector<std::string> ids);
  Choice choose_vdso(const model::Origin& origin, Mode mode);

  Search& search_;
  Rebuilds rebuilds_;
  // By name, own build id and inode.
  std::map<std::tuple<std::string, std::string, model::Inode>, Answer> answers_;
  // By 64-bit mode, low address and own build id.
  std::map<std::tuple<bool, bool, std::string>, Answer> vdsos_;
};

}  // namespace ptsb::code

// Finds the right vdso for a mapping and its mode. The kernel patches it at boot, so a copy from
// memory is better than the file that was built.
#pragma once

#include <map>
#include <tuple>

#include "code/search.hpp"

namespace ptsb::code {

// The build id of this process's vdso; empty if it has none.
std::string own_vdso_id();

class Vdsos {
 public:
  // `kernel_id` is the one in the kernel's own mapping, if any.
  Vdsos(Search& search, const RecordedFacts& facts, std::string kernel_id)
      : search_(search), facts_(facts), kernel_id_(std::move(kernel_id)) {}

  KeptResult file(const model::Origin& origin, Mode mode);

 private:
  struct Flavour;
  SearchResult choose(const model::Origin& origin, Mode mode);
  SearchResult choose(const Flavour& flavour, std::vector<std::string> ids);
  SearchResult running_vdso(const FileQuery& wanted);

  Search& search_;
  const RecordedFacts& facts_;
  std::string kernel_id_;
  // By whether it is 64-bit, whether it is below 4 GiB, and the mapping's build id.
  std::map<std::tuple<bool, bool, std::string>, KeptResult> answers_;
};

}  // namespace ptsb::code

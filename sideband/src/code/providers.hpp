// Asks the user's CodeProviders for code. Keeps copies of the bytes, so that they stay valid and
// each range is asked for once.
#pragma once

#include <map>

#include "code/search.hpp"
#include "sideband/code_provider.hpp"

namespace ptsb::code {

class Providers {
 public:
  Providers(Search& search, std::span<const std::shared_ptr<CodeProvider>> providers)
      : search_(search), providers_(providers) {}

  // Empty if no provider claims this mapping.
  std::optional<CodeRange> locate(const model::Origin& origin, Address address);

 private:
  struct Copy {
    std::vector<std::uint8_t> bytes;
    File file;
    FoundFile use;
  };
  // The provider that claimed a mapping, or null, and what has been read from it.
  struct Claim {
    CodeProvider* provider = nullptr;
    std::map<Address, Copy> copies;  // by where they begin; they do not overlap
  };

  Claim& claim_of(const model::Origin& origin);

  Search& search_;
  std::span<const std::shared_ptr<CodeProvider>> providers_;
  std::map<const model::Origin*, Claim> claims_;  // the timeline keeps each origin
};

// Converts a mapping to the public MappedRange.
MappedRange range_of(const model::Origin& origin);

}  // namespace ptsb::code

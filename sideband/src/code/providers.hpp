// Asks the user's CodeProviders for code, and keeps copies of their answers.
#pragma once

#include <map>
#include <tuple>

#include "code/search.hpp"
#include "sideband/code_provider.hpp"

namespace ptsb::code {

class Providers {
 public:
  Providers(Search& search, std::span<const std::shared_ptr<CodeProvider>> providers)
      : search_(search), providers_(providers) {}

  // Nothing if no provider has this mapping.
  std::optional<CodeRange> locate(const model::Origin& origin, Address address);

 private:
  struct Copy {
    std::vector<std::uint8_t> bytes;
    File file;
    FoundFile use;
  };
  struct Claim {
    CodeProvider* provider = nullptr;
    std::map<Address, Copy> copies;  // by where they begin; they do not overlap
  };

  Claim& claim_of(const model::Origin& origin);

  Search& search_;
  std::span<const std::shared_ptr<CodeProvider>> providers_;
  // By record, time, range, offset and name.
  std::map<std::tuple<std::uint64_t, Time, Address, Address, std::uint64_t, std::string>, Claim>
      claims_;
};

// The whole of a mapping, as the public interface shows it.
MappedRange range_of(const model::Origin& origin);

}  // namespace ptsb::code

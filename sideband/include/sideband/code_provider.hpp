// Code from somewhere other than a file, such as a guest's memory or a JIT compiler's log.
#pragma once

#include <optional>

#include "sideband/recording.hpp"

namespace ptsb {

// The bytes that lie at `begin` in the traced address space.
struct ProvidedCode {
  Address begin{};
  Bytes bytes;  // ptsb copies what it needs before it calls the provider again
};

// Add one to CodeSearch::providers. A recording makes one call at a time, from any of its threads,
// and keeps the answers. An exception reaches the caller of Flow::next().
class PTSB_EXPORT CodeProvider {
 public:
  virtual ~CodeProvider() = default;

  // Whether this provider has the mapping's code. If so, no later provider and no file is tried.
  virtual bool provides(const MappedRange& /*mapping*/) { return true; }

  // Some code that holds `address`, as it was while the mapping lasted: a page, a function or all
  // of the mapping. Give the same range for each address in it. No answer makes a gap in the flow.
  virtual std::optional<ProvidedCode> read(const MappedRange& mapping, Address address) = 0;
};

}  // namespace ptsb

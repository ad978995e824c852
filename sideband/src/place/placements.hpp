// Whose code ran where in a buffer, for callers that run a libipt decoder themselves.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "code/code_finder.hpp"
#include "sideband/recording.hpp"

namespace ptsb::flow {

struct CodeView;

struct Placement {
  Thread thread;
  const CodeView* code = nullptr;  // equal while the code is the same; null with no thread
  Doubt doubt = Doubt::none;
};

// A buffer's trace in one block, without padding or overlap. Trace offsets count in it.
std::vector<std::uint8_t> trace_bytes(const Recording& recording, std::uint32_t buffer);
// Everything but `begin` and `end`.
pt_config decoder_config(const Recording& recording);

class Placements {
 public:
  Placements(const Recording& recording, std::uint32_t buffer);
  ~Placements();

  // For a decoder that reports `offset`, and, if it is known, goes on at `address`. libipt reads
  // ahead of what it reports, so the address settles which stretch of trace is meant.
  Placement at(std::uint64_t offset, std::optional<Address> address);
  // The same for a decoder that tells no offset. It must report its events in order. `time` is 0 if
  // it has none; `enabled` says that tracing starts at the address.
  Placement next(Time time, std::optional<Address> address, bool enabled);

  // Visits every range of the user and kernel code of a view, in address order.
  void for_each_range(const CodeView& view,
                      const std::function<void(const code::Located&)>& visit) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ptsb::flow

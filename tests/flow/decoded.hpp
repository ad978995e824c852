// Decodes a story's recording, and keeps the result in a form that is easy to compare.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "sideband/flow.hpp"
#include "sideband/synth.hpp"
#include "support/scratch.hpp"

namespace ptsb::test {

using Addresses = std::vector<std::uint64_t>;
using Words = std::vector<std::string>;

struct Decoded {
  std::map<Tid, Addresses> flows;
  std::map<Tid, Addresses> certain;  // without what is marked uncertain
  std::map<Tid, std::vector<Time>> times;
  std::vector<Event> events;
  std::vector<Gap> gaps;
  std::vector<Doubt> doubts;  // of each uncertain batch
  std::string transcript;     // everything, in order
  FlowProgress progress;

  [[nodiscard]] Addresses flow(std::uint32_t tid) const;
  // Each gap as "cause tid"; -1 is no thread.
  [[nodiscard]] Words gap_list() const;
  [[nodiscard]] std::vector<Event> events_of(Event::Kind kind) const;
  // No uncertain flow, and no gap but the edges of snapshots.
  [[nodiscard]] bool complete() const;
};

void transcribe(const Item& item, std::string& out);
Decoded decode(const Recording& recording, const FlowOptions& options);
// With both walkers, which must agree.
Decoded decode(const Recording& recording);

// A recording on disk.
class Saved {
 public:
  explicit Saved(const synth::Output& output) { output.save(folder_.path()); }
  [[nodiscard]] Recording open() const { return Recording::open(folder_.path()).value(); }
  [[nodiscard]] const Scratch& folder() const { return folder_; }

 private:
  Scratch folder_;
};

// The comms in the result must not be used: the recording is gone.
inline Decoded decode(const synth::Output& output) { return decode(Saved(output).open()); }

bool is_subsequence(const Addresses& part, const Addresses& whole);

}  // namespace ptsb::test

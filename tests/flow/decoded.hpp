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
  // Certain flow, or else a mark: a gap or uncertain flow.
  struct Part {
    Tid tid = no_tid;
    Cpu cpu = no_cpu;
    Addresses certain{};
    bool thread_unknown = false;  // the mark may stand for another thread's flow

    [[nodiscard]] bool is_mark() const { return certain.empty(); }
  };

  std::map<Tid, Addresses> flows;
  std::map<Tid, Addresses> certain;  // without what is marked uncertain
  std::map<Tid, std::vector<Time>> times;
  std::vector<Event> events;
  std::vector<Gap> gaps;
  std::vector<Doubt> doubts;  // of each uncertain batch
  std::string transcript;     // everything, in order
  FlowProgress progress;
  // The gaps and the edges of uncertain flow, by how many instructions come before them.
  std::map<Tid, std::multimap<std::size_t, std::string>> notes;
  std::vector<Part> parts;  // in order

  [[nodiscard]] Addresses flow(std::uint32_t tid) const;
  // Such as "1000 #overflow 1006 [code 1007 1008 ]", with uncertain flow in brackets.
  [[nodiscard]] std::string listing(synth::Given<Tid> tid) const;
  // Each gap as "cause:tid"; -1 is no thread.
  [[nodiscard]] std::string gap_list() const;
  // Each event as "name:from>to=value", without the parts that it lacks. Leaves out those that
  // every trace has: enables, disables, and each buffer's first frequency.
  [[nodiscard]] std::string event_list() const;
  [[nodiscard]] std::vector<Event> events_of(Event::Kind kind) const;
  // No uncertain flow, and no gap but the edges of snapshots.
  [[nodiscard]] bool complete() const;
};

void transcribe(const Item& item, std::string& out);
Decoded decode(const Recording& recording, const FlowOptions& options);
// With both walkers and by counting, which must all agree.
Decoded decode(const Recording& recording);

// Points into the output. It has no libipt configuration, and so no use for MTC or CYC.
RawRecording raw_recording(const synth::Output& output);

// The records of one type, in file order. They point into the output.
std::vector<pevent::Record> records_of(const synth::Output& output, pevent::RecordType type);

// A recording on disk.
class Saved {
 public:
  explicit Saved(const synth::Output& output) { output.save(folder_.path()); }
  [[nodiscard]] Recording open() const { return Recording::open(folder_.path()).value(); }
  [[nodiscard]] const Scratch& folder() const { return folder_; }
  // Other trace and records, with this recording's code.
  [[nodiscard]] Recording open(const RawRecording& raw) const {
    return Recording::from_raw(raw, {.sysroot = folder_ / "sysroot"}).value();
  }

 private:
  Scratch folder_;
};

// The comms in the result must not be used: the recording is gone.
inline Decoded decode(const synth::Output& output) { return decode(Saved(output).open()); }
// Also checks that the flow is the story's, with no gap or doubt.
Decoded decode_exactly(const synth::Output& output);

bool is_subsequence(const Addresses& part, const Addresses& whole);

}  // namespace ptsb::test

// Files that a program may go on writing while it runs: jitdumps, perf maps, and mapped files that
// are not ELF. They are saved as they are at the end, which is what perf's user would have.
#pragma once

#include <sys/types.h>

#include <deque>
#include <map>

#include "sideband/synth.hpp"
#include "support/descriptor.hpp"
#include "synth/stepper/clock_readings.hpp"
#include "synth/stepper/real_jitdump.hpp"

namespace ptsb::synth {

struct WrittenFile {
  std::string path;                         // in the recording
  pevent::support::Descriptor descriptor;   // the program may delete the file
  std::map<std::uint64_t, Time> grew_to{};  // when a jitdump was first seen with each size
  Code content{};                           // once the run is over
};

// A jitdump that gives a process its code. A child has its parent's only up to the fork.
struct JitSource {
  WrittenFile* dump = nullptr;
  Time until{UINT64_MAX};
};

// An instruction that ran, and that no mapped ELF file has.
struct GeneratedInstruction {
  Time time{};
  Address address{};
  Code bytes{};
  std::vector<JitSource> jitdumps{};
  const WrittenFile* file = nullptr;  // that is mapped there
  std::uint64_t offset = 0;           // in that file
};

class WrittenFiles {
 public:
  WrittenFiles(Story& story, const Options& options);

  // Null if the file cannot be opened.
  WrittenFile* watch(const std::string& real_path, const std::string& recorded_path);
  // Watches the perf map, if this run wrote one there.
  void look_for_perf_map(const std::string& real_path, Pid pid);
  void note_size(WrittenFile& jitdump);
  void note_id(pid_t real, std::uint32_t recorded) {
    ids_[static_cast<std::uint32_t>(real)] = recorded;
  }
  void note_instruction(GeneratedInstruction instruction) {
    generated_.push_back(std::move(instruction));
  }
  [[nodiscard]] ClockReadings& clock_readings() { return readings_; }

  // Puts the files in the sysroot. Returns how many of the noted instructions they lack.
  std::uint64_t save();

 private:
  std::vector<LoggedCode> translate(WrittenFile& jitdump) const;
  void judge_by(const WrittenFile& jitdump, const std::vector<LoggedCode>& logged,
                std::vector<bool>& found) const;

  Story& story_;
  pevent::TimeConv clock_;
  timespec started_{};
  std::deque<WrittenFile> files_;
  std::map<Pid, WrittenFile> perf_maps_;
  std::map<std::uint32_t, std::uint32_t> ids_;
  ClockReadings readings_;
  std::vector<GeneratedInstruction> generated_;
};

}  // namespace ptsb::synth

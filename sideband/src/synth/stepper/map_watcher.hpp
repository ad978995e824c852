// Tells a story about the executable mappings that a real process gains.
#pragma once

#include <set>

#include "sideband/stepper.hpp"
#include "sideband/synth.hpp"
#include "synth/stepper/tracee.hpp"
#include "synth/stepper/written_files.hpp"

namespace ptsb::synth {

// A line of /proc/PID/maps.
struct Area {
  std::uint64_t begin = 0, end = 0, offset = 0;
  std::string device;
  std::uint64_t inode = 0;
  std::string name;
  WrittenFile* written = nullptr;  // its file, if that is saved only at the end

  [[nodiscard]] bool holds(std::uint64_t address) const {
    return begin <= address && address < end;
  }
  // Whether the other is this area, or what is left of it.
  [[nodiscard]] bool covers(const Area& other) const;
};

// What is known of the program that a real process runs.
struct RealProgram {
  pid_t pid = 0;
  std::vector<Area> areas{};  // the executable ones, as of the last system call
  std::vector<JitSource> jitdumps{};

  [[nodiscard]] RealProgram forked(pid_t child, Time now) const;
  [[nodiscard]] GeneratedInstruction generated(Time now, Address address,
                                               pevent::Bytes bytes) const;
};

class MapWatcher {
 public:
  MapWatcher(const std::vector<Renaming>& renamings, WrittenFiles& written)
      : renamings_(renamings), written_(written) {}

  // At the end of a system call.
  void update(const Tracee& tracee, Thread& thread, RealProgram& program);

 private:
  [[nodiscard]] std::string renamed(const std::string& name) const;
  void announce(const Tracee& tracee, Thread& thread, RealProgram& program, Area& area);
  [[nodiscard]] std::string unused_name(const std::string& name);
  void add_file(const std::string& path, Area& area, Mapping& mapping);

  const std::vector<Renaming>& renamings_;
  WrittenFiles& written_;
  std::map<std::pair<dev_t, ino_t>, WrittenFile*> written_by_inode_;
  std::map<std::string, std::string> recorded_names_;  // by the identity of a file's content
  std::set<std::string> names_in_use_;
};

}  // namespace ptsb::synth

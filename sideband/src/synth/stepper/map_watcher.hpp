// Tells a story about the executable mappings that a real process gains.
#pragma once

#include <set>

#include "sideband/stepper.hpp"
#include "sideband/synth.hpp"
#include "synth/stepper/tracee.hpp"

namespace ptsb::synth {

// A line of /proc/PID/maps.
struct Area {
  std::uint64_t begin = 0, end = 0, offset = 0;
  std::string device;
  std::uint64_t inode = 0;
  std::string name;

  [[nodiscard]] bool holds(std::uint64_t address) const {
    return begin <= address && address < end;
  }
  // Whether the other is this area, or what is left of it.
  [[nodiscard]] bool covers(const Area& other) const;
};

class MapWatcher {
 public:
  explicit MapWatcher(const std::vector<Renaming>& renamings) : renamings_(renamings) {}

  // At the end of a system call. `known` holds the process's executable areas as of the last call.
  void update(const Tracee& tracee, Thread& thread, std::vector<Area>& known);

 private:
  [[nodiscard]] std::string renamed(const std::string& name) const;
  void add_file(const Tracee& tracee, const Area& area, Mapping& mapping);

  const std::vector<Renaming>& renamings_;
  std::map<std::string, std::string> recorded_names_;  // by the identity of a file's content
  std::set<std::string> names_in_use_;
};

}  // namespace ptsb::synth

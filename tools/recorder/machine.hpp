// What this machine and this user can record with.
#pragma once

#include <cstdint>
#include <filesystem>
#include <set>
#include <stdexcept>
#include <string>
#include <utility>

namespace ptsb::recorder {

// Why nothing can be recorded, and what to do.
struct Obstacle : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The first two numbers of a release of Linux or perf.
using Release = std::pair<unsigned, unsigned>;

struct Machine {
  std::set<std::string> terms;  // that the driver knows, such as "cyc"
  bool has_cyc = false;
  bool has_short_psb_period = false;
  Release linux_release{};
  std::uint64_t cpus = 1;
  std::uint64_t memory = 0;  // in bytes, as all sizes are

  int paranoia = 2;  // kernel.perf_event_paranoid
  bool may_monitor = false, may_lock_memory = false, may_read_kcore = false;
  std::uint64_t lockable_per_cpu = 0;  // for a user with no right to lock more
};

struct Perf {
  std::string path;
  Release release{};
  std::uint64_t capabilities = 0;  // that `setcap` gave its file
};

// Looks for perf in the folders of `search_path`, and asks for its version. Throws Obstacle.
Perf find_perf(const std::string& search_path);

// Reads sys/ and proc/ under `root`. Throws Obstacle if there is no Intel PT.
Machine read_machine(const std::filesystem::path& root);

// Adds the rights of a set of capabilities.
void grant(Machine& machine, std::uint64_t capabilities);

}  // namespace ptsb::recorder

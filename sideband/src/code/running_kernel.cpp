#include "code/running_kernel.hpp"

#include <sys/utsname.h>

#include <ctime>
#include <fstream>
#include <sstream>

namespace ptsb::code {
namespace {

utsname this_system() {
  utsname names{};
  ::uname(&names);
  return names;
}

std::chrono::nanoseconds boot_time() {
  const auto read = [](clockid_t clock) {
    timespec time{};
    ::clock_gettime(clock, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  };
  return read(CLOCK_REALTIME) - read(CLOCK_BOOTTIME);
}

// They hold its build id. Empty in a container that hides them.
std::string kernel_notes() {
  return (std::ostringstream() << std::ifstream("/sys/kernel/notes").rdbuf()).str();
}

}  // namespace

bool is_this_host(const RecordedFacts& facts) { return facts.hostname == this_system().nodename; }

bool is_from_running_kernel(const RecordedFacts& facts, std::span<const std::string> kernel_ids) {
  if (!is_this_host(facts) || facts.kernel_release != this_system().release) return false;
  if (const std::string notes = kernel_notes(); !kernel_ids.empty() && !notes.empty()) {
    return notes.find(kernel_ids.front()) != std::string::npos;
  }
  // A kernel can be rebuilt or updated under the same release.
  return !facts.written || *facts.written >= boot_time();
}

}  // namespace ptsb::code

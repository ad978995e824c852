#include "input_watch.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <optional>
#include <sstream>

#include "messages.hpp"
#include "support/output_folder.hpp"

namespace ptsb::cli {
namespace {

struct WatchedFile {
  std::string path;
  struct stat status {};

  // Empty if `other` names another file, or none.
  [[nodiscard]] std::optional<struct stat> status_at(const std::string& other) const {
    struct stat now {};
    if (::stat(other.c_str(), &now) != 0) return {};
    if (now.st_dev != status.st_dev || now.st_ino != status.st_ino) return {};
    return now;
  }
};

std::optional<WatchedFile> watched_file;

// The lines are "BEGIN-END PERMISSIONS OFFSET DEVICE INODE NAME".
std::string file_mapped_at(std::uintptr_t address) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    std::uintptr_t begin = 0, end = 0;
    char dash = 0;
    std::istringstream(line) >> std::hex >> begin >> dash >> end;
    const std::size_t name = line.find('/');
    if (begin <= address && address < end && name != std::string::npos) return line.substr(name);
  }
  return "an input";
}

// The fault is in code that reads a mapped file, never in malloc or stdio, so both can be used.
void on_bus_error(int number, siginfo_t* fault, void* /*context*/) {
  if (fault->si_code != BUS_ADRERR) {
    std::signal(number, SIG_DFL);
    std::raise(number);
    return;
  }
  pevent::support::OutputFolder::abandon();
  // Several jobs may fault at once.
  static std::atomic_flag reported;
  while (reported.test_and_set()) ::pause();
  say(file_mapped_at(reinterpret_cast<std::uintptr_t>(fault->si_addr)) +
      ": was truncated, or its disk failed, while it was being read");
  ::_exit(static_cast<int>(Status::failed));
}

}  // namespace

void fail_cleanly_on_truncation() {
  struct sigaction action {};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO;
  ::sigaction(SIGBUS, &action, nullptr);
}

void watch_recording(const std::string& path) {
  const std::string named = path == "-" ? "/dev/stdin" : path;
  for (const char* inside : {"", "/perf.data", "/data", "/perf.data/data"}) {
    WatchedFile file{named + inside};
    if (::stat(file.path.c_str(), &file.status) != 0 || !S_ISREG(file.status.st_mode)) continue;
    watched_file = file;
    return;
  }
}

bool is_watched_recording(const std::string& path) {
  return watched_file && watched_file->status_at(path);
}

bool report_changed_recording() {
  // One that was only renamed or deleted is still whole.
  const auto now = watched_file ? watched_file->status_at(watched_file->path) : std::nullopt;
  if (!now) return false;
  const timespec before = watched_file->status.st_mtim, after = now->st_mtim;
  if (before.tv_sec == after.tv_sec && before.tv_nsec == after.tv_nsec) return false;
  say(watched_file->path + ": changed while it was being read, so the results may be wrong");
  return true;
}

}  // namespace ptsb::cli

#include "recorder/machine.hpp"

#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "recorder/processes.hpp"

namespace ptsb::recorder {
namespace {

constexpr const char* perf_packages =
    "install linux-perf on Debian, linux-tools-$(uname -r) on Ubuntu, or perf elsewhere";

// The rest of the first line that starts with `key`, after any colon.
std::string value_in(const std::filesystem::path& file, const std::string& key = "") {
  std::ifstream text(file);
  for (std::string line; std::getline(text, line);) {
    if (line.starts_with(key))
      return line.substr(std::min(line.find_first_not_of(" \t:", key.size()), line.size()));
  }
  return "";
}

std::uint64_t number_in(const std::filesystem::path& file, const std::string& key = "",
                        int base = 10) {
  return std::strtoull(value_in(file, key).c_str(), nullptr, base);
}

Release release_in(const std::string& text) {
  std::istringstream words(text);
  Release release;
  char dot = 0;
  return words >> release.first >> dot >> release.second && dot == '.' ? release : Release{};
}

// Of a list such as "0-3,8".
std::uint64_t count_cpus(const std::string& list) {
  std::istringstream ranges(list);
  std::uint64_t count = 0;
  for (std::string range; std::getline(ranges, range, ',');) {
    char* rest = nullptr;
    const std::uint64_t first = std::strtoull(range.c_str(), &rest, 10);
    count += *rest == '-' ? std::strtoull(rest + 1, nullptr, 10) - first + 1 : 1;
  }
  return std::max<std::uint64_t>(count, 1);
}

// The hard limit, to which perf's own is raised.
std::uint64_t memlock_limit(const std::filesystem::path& limits) {
  std::istringstream words(value_in(limits, "Max locked memory"));
  std::string soft, hard;
  words >> soft >> hard;
  return hard == "unlimited" ? UINT64_MAX / 2 : std::strtoull(hard.c_str(), nullptr, 10);
}

std::string why_no_intel_pt(const std::filesystem::path& cpuinfo) {
  const std::string flags = ' ' + value_in(cpuinfo, "flags") + ' ';
  if (flags.find(" intel_pt ") != std::string::npos)
    return "the processor has it, but /sys shows no driver; mount /sys, or boot a kernel with one";
  if (value_in(cpuinfo, "vendor_id") != "GenuineIntel") return "the processor is not Intel's";
  if (flags.find(" hypervisor ") != std::string::npos)
    return "it is a virtual machine, and most hide it; record on the host or on bare metal";
  return "the processor lacks it, or the firmware has turned it off";
}

std::uint64_t file_capabilities(const std::string& path) {
  vfs_ns_cap_data stored{};
  if (::getxattr(path.c_str(), "security.capability", &stored, sizeof stored) < 0) return 0;
  return std::uint64_t{stored.data[1].permitted} << 32U | stored.data[0].permitted;
}

}  // namespace

Perf find_perf(const std::string& search_path) {
  Perf perf;
  std::istringstream folders(search_path);
  for (std::string folder; perf.path.empty() && std::getline(folders, folder, ':');) {
    const auto path = std::filesystem::path(folder.empty() ? "." : folder) / "perf";
    std::error_code ignored;
    if (is_regular_file(path, ignored) && ::access(path.c_str(), X_OK) == 0) perf.path = path;
  }
  if (perf.path.empty()) throw Obstacle(fmt::format("there is no perf in PATH; {}", perf_packages));

  const std::string answer = output_of({perf.path, "version"});
  constexpr std::string_view opening = "perf version ";
  const std::size_t start = answer.find(opening);
  if (start == std::string::npos) {
    throw Obstacle(fmt::format("there is no perf for this kernel; {}\n{} says:\n{}", perf_packages,
                               perf.path, answer));
  }
  perf.release = release_in(answer.substr(start + opening.size()));
  perf.capabilities = file_capabilities(perf.path);
  return perf;
}

void grant(Machine& machine, std::uint64_t capabilities) {
  const auto has = [&](unsigned capability) { return (capabilities >> capability & 1U) != 0; };
  machine.may_monitor |= has(CAP_PERFMON) || has(CAP_SYS_ADMIN);
  machine.may_lock_memory |= has(CAP_IPC_LOCK);
}

Machine read_machine(const std::filesystem::path& root) {
  const auto pmu = root / "sys/bus/event_source/devices/intel_pt", proc = root / "proc";
  std::error_code ignored;
  if (!exists(pmu, ignored)) {
    throw Obstacle("this machine has no Intel PT: " + why_no_intel_pt(proc / "cpuinfo") +
                   "\n`ptsb synth -o DIR -- COMMAND` simulates a recording without it");
  }
  Machine machine;
  for (const auto& term : std::filesystem::directory_iterator(pmu / "format", ignored))
    machine.terms.insert(term.path().filename());
  const bool has_psb_cyc = number_in(pmu / "caps/psb_cyc") != 0;
  machine.has_cyc = has_psb_cyc && machine.terms.contains("cyc");
  machine.has_short_psb_period = has_psb_cyc && machine.terms.contains("psb_period") &&
                                 (number_in(pmu / "caps/psb_periods", "", 16) & 1U) != 0;
  machine.linux_release = release_in(value_in(proc / "sys/kernel/osrelease"));
  machine.cpus = count_cpus(value_in(root / "sys/devices/system/cpu/online"));
  machine.memory = number_in(proc / "meminfo", "MemTotal") * 1024;

  std::ifstream(proc / "sys/kernel/perf_event_paranoid") >> machine.paranoia;
  machine.may_lock_memory = machine.paranoia < 0;
  // Capabilities in a user namespace, as in a rootless container, count for nothing here.
  const std::string users = value_in(proc / "self/uid_map");
  if (users.empty() || users.ends_with(" 4294967295"))
    grant(machine, number_in(proc / "self/status", "CapEff", 16));
  machine.may_read_kcore = std::ifstream(proc / "kcore").get() != EOF;
  machine.lockable_per_cpu = number_in(proc / "sys/kernel/perf_event_mlock_kb") * 1024 +
                             memlock_limit(proc / "self/limits") / machine.cpus;
  return machine;
}

}  // namespace ptsb::recorder

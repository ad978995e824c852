#include "decoding_options.hpp"

#include <charconv>

#include "support/escape.hpp"

namespace ptsb::cli {
namespace {

constexpr std::uint64_t most_jobs = 1024;
constexpr std::uint64_t most_cpus = 1 << 16;

std::optional<std::uint64_t> parse_decimal(std::string_view text) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return number;
}

// "0,2-5", as perf takes it.
void add_cpus(const std::string& list, std::vector<Cpu>& cpus) {
  for (const std::string& part : split(list)) {
    const std::vector<std::string> ends = split(part, '-');
    const auto first = parse_decimal(ends.front());
    const auto last = parse_decimal(ends.back());
    if (ends.size() > 2 || !first || !last || *first > *last || *last >= most_cpus) {
      throw UsageError("--cpu: " + in_quotes(part) + " is neither a CPU nor a range such as 0-3");
    }
    for (std::uint64_t cpu = *first; cpu <= *last; ++cpu) cpus.push_back(static_cast<Cpu>(cpu));
  }
}

}  // namespace

std::string in_quotes(std::string_view text) { return "'" + pevent::support::escape(text) + "'"; }

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (const char letter : text) {
    if (letter == separator) {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  return parts;
}

Time parse_time(std::string_view text) {
  constexpr std::uint64_t second = 1'000'000'000;
  std::vector<std::string> parts = split(text, '.');
  if (parts.size() == 1) parts.emplace_back();
  if (parts.size() == 2 && parts[1].size() <= 9) {
    parts[1].resize(9, '0');
    const auto seconds = parse_decimal(parts[0]);
    const auto fraction = parse_decimal(parts[1]);
    if (seconds && fraction && *seconds <= (UINT64_MAX - *fraction) / second) {
      return Time{*seconds * second + *fraction};
    }
  }
  throw UsageError("--time: " + in_quotes(text) + " is no time in seconds, such as 1234.567890123");
}

void RecordingOptions::declare_input(std::vector<Argument>& arguments) {
  arguments.insert(
      arguments.end(),
      {{"FILE", &file_, "A recording, - for standard input, or a folder (default: perf.data)"},
       {"-i,--input", &input_, "The same as FILE", "FILE"}});
}

void RecordingOptions::declare(std::vector<Argument>& arguments) {
  declare_input(arguments);
  arguments.insert(
      arguments.end(),
      {{"--sysroot,--symfs", &search_.sysroot, "The recorded machine's files", "DIR"},
       {"--buildid-dir", &search_.build_id_dir, "perf's build-id cache (default: ~/.debug)", "DIR"},
       {"--kcore", &search_.kcore, "The kernel's code: a kcore file, or a folder with one", "PATH"},
       {"-k,--vmlinux", &search_.vmlinux, "The kernel's image, if there is no kcore", "FILE"},
       {"--core", &search_.core, "A core file, for code that was in no file", "FILE"},
       {"-f,--force", &search_.ignore_build_ids, "Use files whose build id differs"}});
}

std::string RecordingOptions::path() const {
  if (file_ && input_) throw UsageError("give the recording once, as FILE or with -i");
  return file_.value_or(input_.value_or("perf.data"));
}

void FlowSelection::declare_filters(std::vector<Argument>& arguments) {
  arguments.insert(
      arguments.end(),
      {{"--pid", &pids_, "Only these processes", "PID,..."},
       {"--tid", &tids_, "Only these threads", "TID,..."},
       {"-C,--cpu", &cpus_, "Only these CPUs, such as 0,2-5", "CPU,..."},
       {"--time", &time_, "Only this time, in seconds; either end may be left out", "START,STOP"}});
}

void FlowSelection::declare(std::vector<Argument>& arguments) {
  declare_filters(arguments);
  arguments.insert(
      arguments.end(),
      {{"-c,--comm,--comms", &comms_, "Only threads of these names", "NAME,..."},
       {"-j,--jobs", &jobs_, "Threads to decode with (default: one for each core)", "N"},
       {"--walker", &walker_, "libipt is the slower reference", "NAME", {"graph", "libipt"}}});
}

FlowOptions FlowSelection::options() const {
  FlowOptions options;
  for (const std::uint32_t pid : pids_) options.pids.push_back(Pid{pid});
  for (const std::uint32_t tid : tids_) options.tids.push_back(Tid{tid});
  for (const std::string& list : cpus_) add_cpus(list, options.cpus);
  for (const std::string& list : comms_) {
    const std::vector<std::string> names = split(list);
    options.comms.insert(options.comms.end(), names.begin(), names.end());
    if (names.size() > 1) options.comms.push_back(list);  // a name may hold a comma
  }
  if (time_) {
    const std::vector<std::string> ends = split(*time_);
    if (ends.size() > 2) throw UsageError("--time takes one range: START,STOP");
    if (!ends[0].empty()) options.from = parse_time(ends[0]);
    if (ends.size() == 2 && !ends[1].empty()) options.to = parse_time(ends[1]);
    if (options.from && options.to && *options.from > *options.to) {
      throw UsageError("--time: the range stops before it starts");
    }
  }
  if (jobs_ > most_jobs) throw UsageError("--jobs: at most " + std::to_string(most_jobs));
  options.jobs = static_cast<unsigned>(jobs_.value_or(0));
  options.walker = walker_ == "libipt" ? Walker::libipt : Walker::graph;
  return options;
}

}  // namespace ptsb::cli

#include "decoding_options.hpp"

#include "file/replacement.hpp"
#include "messages.hpp"
#include "terminal.hpp"
#include "words.hpp"

namespace ptsb::cli {
namespace {

constexpr std::uint64_t most_jobs = 1024;

// `from` and `to` span all of the ranges.
void select_times(const std::vector<std::string>& lists, FlowOptions& options) {
  std::vector<TimeRange> ranges;
  for (const std::string& list : lists) add_time_ranges(list, ranges);
  if (ranges.empty()) return;
  const Time from = std::ranges::min(ranges, {}, &TimeRange::from).from;
  const Time to = std::ranges::max(ranges, {}, &TimeRange::to).to;
  if (from != TimeRange().from || ranges.size() > 1) options.from = from;
  if (to != TimeRange().to) options.to = to;
  if (ranges.size() > 1) options.times = std::move(ranges);
}

}  // namespace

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
      {{"--sysroot,--symfs", &search_.more_sysroots,
        "The recorded machine's files; repeat it for containers", "DIR"},
       {"--buildid-dir", &search_.build_id_dir,
        "perf's build-id cache (default: buildid.dir, ~/.debug)", "DIR"},
       {"--kcore", &search_.kcore, "The kernel's code: a kcore file, or a folder with one", "PATH"},
       {"-k,--vmlinux", &search_.vmlinux, "The kernel's image, if there is no kcore", "FILE"},
       {"--core", &search_.core, "A core file, for code that was in no file", "FILE"},
       {"-f,--force", &search_.ignore_build_ids,
        "Use files that may be another build, or another user's"}});
  declare_bare_code(arguments);
  declare_bare_trace(arguments);
}

void RecordingOptions::declare_bare_trace(std::vector<Argument>& arguments) {
  bare_.declare_trace(arguments);
}

bool RecordingOptions::is_bare() const {
  if (!bare_.is_given()) return false;
  if (file_ || input_) throw UsageError("give either a recording or --pt");
  return true;
}

std::string RecordingOptions::path() const {
  if (is_bare()) return bare_.name();
  if (file_ && input_) throw UsageError("give the recording once, as FILE or with -i");
  return file_.value_or(input_.value_or("perf.data"));
}

Recording RecordingOptions::open(const std::string& output) {
  search_.on_download = DownloadNotice();
  if (!is_bare()) return Recording::open(path(), search_).value();
  Recording recording = bare_.open(search_);
  if (output != "-" && bare_.reads(output)) {
    fail_to_write(output, pevent::not_replaced(output, "an input"));
  }
  return recording;
}

Recording RecordingOptions::open_other(const std::string& path) const {
  CodeSearch search = search_;
  search.core = search.kcore = search.vmlinux = "";
  return Recording::open(path, search).value();
}

void RecordingOptions::remark_on_times() const {
  if (bare_.times_are_ticks())
    say("without --tsc-freq, each nanosecond shown is a tick of the TSC");
}

pevent::Reader RecordingOptions::open_records(const std::optional<pevent::Layout>& bare) const {
  return (bare ? pevent::Reader::open_bare(path(), *bare) : pevent::Reader::open(path())).value();
}

void FlowSelection::declare_filters(std::vector<Argument>& arguments) {
  arguments.insert(
      arguments.end(),
      {{"--pid", &pids_, "Only these processes", "PID,..."},
       {"--tid", &tids_, "Only these threads", "TID,..."},
       {"-C,--cpu", &cpus_, "Only these CPUs, such as 0,2-5", "CPU,..."},
       {"--time", &times_,
        "Only this time, in seconds; either end may be left out; may be repeated", "START,STOP"}});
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
    options.comms.push_back(list);  // a name may hold commas and spaces
    for (const std::string& line : split(list, '\n')) {
      for (const std::string& name : split(line)) {
        options.comms.insert(options.comms.end(), {name, std::string(trimmed(name))});
      }
    }
  }
  select_times(times_, options);
  if (jobs_ > most_jobs) throw UsageError("--jobs: at most " + std::to_string(most_jobs));
  options.jobs = static_cast<unsigned>(jobs_.value_or(0));
  options.walker = walker_ == "libipt" ? Walker::libipt : Walker::graph;
  return options;
}

}  // namespace ptsb::cli

// ptsb record: runs perf with the right options, and packs what it recorded.
#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <cstring>

#include "decoding.hpp"
#include "messages.hpp"
#include "recorder/folder.hpp"
#include "recorder/processes.hpp"
#include "recorder/session.hpp"
#include "report/copies.hpp"
#include "report/text.hpp"
#include "words.hpp"

namespace ptsb::cli {
namespace {

// As env and timeout have it, since lower ones are the program's.
constexpr int not_recorded = 125;

void say_lines(const std::string& text, const std::string& opening = "") {
  for (const std::string& line : split(text, '\n')) {
    if (!trimmed(line).empty()) say(opening + line);
  }
}

std::uint64_t parse_buffer_size(const std::string& option, const std::string& text) {
  constexpr std::uint64_t largest = std::uint64_t{1} << 30U;
  std::uint64_t number = 0;
  std::string unit = std::from_chars(text.c_str(), text.c_str() + text.size(), number).ptr;
  std::ranges::transform(unit, unit.begin(),
                         [](unsigned char letter) { return std::toupper(letter); });
  unsigned shift = 0;
  for (const std::string prefix : {"", "K", "M", "G"}) {
    const bool matches = unit == prefix || unit == prefix + 'B' || unit == prefix + "IB";
    if (matches && number != 0 && number <= largest >> shift) return number << shift;
    shift += 10;
  }
  throw UsageError(option + ": " + in_quotes(text) + " is no size up to 1G, such as 512K or 16M");
}

class RecordCommand : public Command {
 public:
  Synopsis synopsis() override {
    return {
        "record",
        "Record a command or a process with perf and Intel PT, into a packed folder",
        "ptsb record -o crash --last 4M -- ./server --port 80",
        {{"COMMAND", &command_, "The program and its arguments, after --"},
         {"-p,--pid", &pid_, "Record this running process, until it ends or Ctrl-C", "PID"},
         {"-o,--output", &folder_, "A new or empty folder (default recording-N)", "DIR"},
         {"--kernel", &wishes_.kernel, "Trace the kernel too"},
         {"--fine-time", &wishes_.fine_time, "Count cycles (CYC), for finer times and more trace"},
         {"--last", &last_, "Keep only this much of each CPU's last trace, such as 4M", "SIZE"},
         {"--buffer", &buffer_, "Each CPU's trace buffer (default up to 64M)", "SIZE"},
         {"--terms", &terms_, "More terms of the intel_pt event, such as noretcomp", "LIST"},
         {"--perf", &perf_options_, "More options for perf record, quoted as for a shell", "TEXT"},
         {"--debug-files", &debug_files_, "Pack separate symbol and source-line files too"}}};
  }

  Status run() override {
    take_arguments();
    try {
      return record();
    } catch (const recorder::NotRun& error) {
      say(error.what());
      return static_cast<Status>(error.status());
    } catch (const std::runtime_error& error) {
      say_lines(error.what());
      return static_cast<Status>(not_recorded);
    }
  }

 private:
  void take_arguments() {
    if (command_.empty() != pid_.has_value())
      throw UsageError("give either a command after --, or -p PID");
    if (pid_ && (*pid_ == 0 || *pid_ > INT32_MAX)) throw UsageError("-p needs a process id");
    if (folder_ == "-") throw UsageError("-o needs a folder");
    if (last_ && buffer_) throw UsageError("--last is the buffer's size; leave out --buffer");
    wishes_.ring = last_.has_value();
    if (last_) wishes_.buffer = parse_buffer_size("--last", *last_);
    if (buffer_) wishes_.buffer = parse_buffer_size("--buffer", *buffer_);
    for (const std::string& list : terms_) {
      for (const std::string& term : list_items("--terms", list)) wishes_.terms.push_back(term);
    }
    for (const std::string& text : perf_options_) {
      const auto words = recorder::shell_words(text);
      if (!words) throw UsageError("--perf: a quote is left open in " + in_quotes(text));
      wishes_.perf_options.insert(wishes_.perf_options.end(), words->begin(), words->end());
    }
    if (const std::string option = recorder::reserved_option(wishes_.perf_options);
        !option.empty()) {
      throw UsageError("--perf: ptsb chooses the output, the process and the start; for " +
                       in_quotes(option) + ", run perf record and then ptsb pack");
    }
  }

  Status record() {
    const auto pid = static_cast<pid_t>(pid_.value_or(0));
    if (pid_ && ::kill(pid, 0) != 0 && errno == ESRCH)
      throw recorder::Obstacle(fmt::format("there is no process {}", pid));
    const recorder::Machine machine = recorder::read_machine("/");
    const char* const path = std::getenv("PATH");
    const recorder::Perf perf = recorder::find_perf(path != nullptr ? path : "/usr/bin:/bin");
    const recorder::Plan plan = make_plan(wishes_, machine, perf);
    const recorder::Folder folder(folder_);
    for (const std::string& remark : plan.remarks) say(remark);

    recorder::SessionEnd end;
    try {
      end = recorder::run_session({plan, perf.path, folder.recording(), command_, pid, say});
    } catch (const recorder::NotRun&) {
      folder.abandon();
      throw;
    }
    if (!end.began) {
      folder.abandon();
      if (end.wait_status) recorder::end_like(*end.wait_status);
      throw recorder::Obstacle(why_perf_failed(plan, machine, end.perf_said));
    }

    say_lines(end.perf_said, "perf: ");
    if (end.perf_failed) say("perf failed, so the recording may be cut short");
    const int ending = end.wait_status.value_or(0);
    if (WIFSIGNALED(ending)) {
      say(fmt::format("the command was killed by signal {} ({})", WTERMSIG(ending),
                      strsignal(WTERMSIG(ending))));
    }
    const std::optional<Status> packed = pack_in_place(folder, plan);
    if (ending != 0) recorder::end_like(ending);
    if (!packed || end.perf_failed) return static_cast<Status>(not_recorded);
    return pid_ ? *packed : Status::complete;
  }

  // Nothing if it fails.
  [[nodiscard]] std::optional<Status> pack_in_place(const recorder::Folder& folder,
                                                    const recorder::Plan& plan) const {
    const std::string name = recorder::shell_line({folder.name()});
    say("packing " + name + "; Ctrl-C leaves it unpacked");
    recorder::allow_interruption();
    try {
      const Recording recording = Recording::open(folder.recording()).value();
      PackOptions options{.folder = folder.pack(), .debug_files = debug_files_};
      WatchedFlow watched(recording, options);
      const Packed packed = pack(recording, options);
      folder.adopt_pack();
      for (const auto& message : report::copy_messages({}, packed.refusals)) say(message);
      summarize(recording, watched, plan);
      say(fmt::format("{0} holds {1} and {2} of code; see `ptsb last {0}` or `ptsb gdb {0}`", name,
                      report::counted(watched.completeness.instructions, "instruction"),
                      report::counted(packed.files, "file")));
      return packed.refusals.empty() ? status_of(watched.completeness) : Status::incomplete;
    } catch (const std::exception& error) {
      say(error.what());
      say(fmt::format("{0} keeps what perf wrote, unpacked; try `ptsb pack {0} -o DIR`", name));
      return std::nullopt;
    }
  }

  // The usual summary, but with remedies that this command takes.
  static void summarize(const Recording& recording, const WatchedFlow& watched,
                        const recorder::Plan& plan) {
    std::string text = report::summary(recording, watched.completeness, watched.code, true);
    for (const auto& [kind, gaps] : watched.completeness.gaps) {
      const std::string_view usual = remedy(kind.first);
      const std::string own = advice(kind.first, plan);
      const std::size_t at = own.empty() ? text.npos : text.find(usual);
      if (at != text.npos) text.replace(at, usual.size(), own);
    }
    std::fputs(text.c_str(), stderr);
  }

  std::vector<std::string> command_, terms_, perf_options_;
  std::optional<std::uint64_t> pid_;
  std::optional<std::string> last_, buffer_;
  std::string folder_;
  recorder::Wishes wishes_;
  bool debug_files_ = false;
};

const Registered<RecordCommand> record_command;

}  // namespace
}  // namespace ptsb::cli

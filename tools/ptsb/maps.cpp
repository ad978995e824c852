// ptsb maps: what code a process had mapped, and since when.
#include "report/summary/maps.hpp"

#include <cstdio>
#include <filesystem>
#include <map>

#include "decoding_options.hpp"
#include "messages.hpp"
#include "report/text.hpp"
#include "sideband/completeness.hpp"
#include "terminal.hpp"
#include "words.hpp"

namespace ptsb::cli {
namespace {

class MapsCommand : public Command {
 public:
  Synopsis synopsis() override {
    Synopsis synopsis{"maps",
                      "Show a process's mappings at a time, or the history of one address",
                      "ptsb maps perf.data --pid 4242 0x7f3a12c04120",
                      {}};
    recording_.declare(synopsis.arguments);
    synopsis.arguments.insert(
        synopsis.arguments.end(),
        {{"ADDRESS", &address_, "In hex: show each change of what is mapped there"},
         {"--pid", &pid_, "Only this process; -1 is the kernel", "PID"},
         {"--time", &time_, "As of this time, in seconds (default: the end)", "TIME"},
         {"--json", &json_, "Print JSON Lines"},
         output_argument(output_)});
    return synopsis;
  }

  Status run() override {
    const std::optional<Address> address = chosen_address();
    const std::optional<Time> time = time_ ? std::optional(parse_time(*time_)) : std::nullopt;
    const Recording recording = recording_.open(output_);
    if (time && !sideband_quality(recording).has_times) {
      throw std::runtime_error(recording_.path() +
                               ": its records have no times, so --time cannot be used");
    }
    Results results(output_, recording);

    bool any = false;
    for (const auto& [pid, heading] : chosen_processes(recording)) {
      const std::string lines = address
                                    ? report::history_lines(recording, pid, *address, time, json_)
                                    : report::mapping_lines(recording, pid, time, json_);
      if (!lines.empty()) results.write(json_ ? lines : heading + lines);
      any = any || !lines.empty();
    }
    results.commit();
    if (!any) say(address ? "no code is mapped there" : "no code is mapped then");
    const std::string summary = report::mappings_summary(recording);
    std::fputs(summary.c_str(), stderr);
    return summary.empty() ? Status::complete : Status::incomplete;
  }

 private:
  std::optional<Address> chosen_address() {
    // With -i or the default recording, the address is the first word.
    std::optional<std::string>& file = recording_.positional();
    std::error_code ignored;
    if (!address_ && file && parse_address(*file) && !std::filesystem::exists(*file, ignored)) {
      std::swap(address_, file);
    }
    if (!address_) return std::nullopt;
    if (const auto address = parse_address(*address_)) return address;
    throw UsageError(in_quotes(*address_) + " is no address in hex");
  }

  [[nodiscard]] std::map<Pid, std::string> chosen_processes(const Recording& recording) const {
    std::map<Pid, std::string> processes = report::process_headings(recording);
    if (!pid_) return processes;
    std::erase_if(processes,
                  [&](const auto& entry) { return report::number(entry.first) != *pid_; });
    if (processes.empty()) {
      throw std::runtime_error(recording_.path() + ": there is no process " +
                               std::to_string(*pid_));
    }
    return processes;
  }

  RecordingOptions recording_;
  std::optional<std::string> address_, time_;
  std::optional<std::int64_t> pid_;
  bool json_ = false;
  std::string output_ = "-";
};

const Registered<MapsCommand> maps_command;

}  // namespace
}  // namespace ptsb::cli

// The arguments that every command which reads a trace shares.
#pragma once

#include "command.hpp"
#include "sideband/flow.hpp"

namespace ptsb::cli {

// Which recording to read, and where its code is.
class RecordingOptions {
 public:
  // Appends FILE, -i, --sysroot and the rest. Call it before adding other positional arguments.
  void declare(std::vector<Argument>& arguments);
  // Only FILE and -i, for a command that needs no code.
  void declare_input(std::vector<Argument>& arguments);

  std::optional<std::string>& positional() { return file_; }
  [[nodiscard]] std::string path() const;
  [[nodiscard]] const CodeSearch& search() const { return search_; }
  // Throws if there is nothing to decode.
  [[nodiscard]] Recording open() const { return Recording::open(path(), search_).value(); }

 private:
  std::optional<std::string> file_, input_;
  CodeSearch search_;
};

// Which part of a recording to decode, and how.
class FlowSelection {
 public:
  // Appends --pid, --tid, --cpu, --comm, --time, --jobs and --walker.
  void declare(std::vector<Argument>& arguments);
  // Only --pid, --tid, --cpu and --time, which also apply to records.
  void declare_filters(std::vector<Argument>& arguments);
  // Throws UsageError.
  [[nodiscard]] FlowOptions options() const;

 private:
  std::vector<std::uint32_t> pids_, tids_;
  std::vector<std::string> cpus_, comms_;
  std::optional<std::string> time_;
  std::optional<std::uint64_t> jobs_;
  std::string walker_ = "graph";
};

inline Argument output_argument(std::string& path) {
  return {"-o,--output", &path, "Write to this file, not to standard output", "FILE"};
}

// Seconds with up to nine decimals, as perf prints them. Throws UsageError.
Time parse_time(std::string_view text);
std::vector<std::string> split(std::string_view text, char separator = ',');
// What the user typed, for a message.
std::string in_quotes(std::string_view text);

}  // namespace ptsb::cli

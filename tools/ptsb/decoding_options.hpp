// The arguments that the commands which read a recording share.
#pragma once

#include "command.hpp"
#include "pevent/reader.hpp"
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
  // Throws if there is nothing to decode.
  [[nodiscard]] Recording open() const;
  // For any recording, with a trace or not. With a layout, the file is bare records.
  [[nodiscard]] pevent::Reader open_records(const std::optional<pevent::Layout>& bare = {}) const;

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

}  // namespace ptsb::cli

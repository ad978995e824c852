// The arguments that the commands which read a recording share.
#pragma once

#include "bare_trace.hpp"
#include "command.hpp"
#include "pevent/reader.hpp"
#include "report/calls/function_filter.hpp"
#include "sideband/flow.hpp"

namespace ptsb::cli {

// Which recording to read, and where its code is.
class RecordingOptions {
 public:
  // Appends FILE, -i, --sysroot and the rest. Call it before adding other positional arguments.
  void declare(std::vector<Argument>& arguments);
  // Only FILE and -i, for a command that needs no code.
  void declare_input(std::vector<Argument>& arguments);
  // With declare_input(): --pt and the processor's options, for a command that needs no code.
  void declare_bare_trace(std::vector<Argument>& arguments);
  // With both: --elf, --raw and --maps.
  void declare_bare_code(std::vector<Argument>& arguments) { bare_.declare_code(arguments); }

  // Whether the input is a bare trace. Throws UsageError for a mix of both kinds of input.
  [[nodiscard]] bool is_bare() const;
  std::optional<std::string>& positional() { return file_; }
  [[nodiscard]] std::string path() const;
  // A perf.data or a bare trace. Throws if there is nothing to decode, or if the command's `output`
  // is a file that the options of a bare trace name. This must outlive the recording.
  [[nodiscard]] Recording open(const std::string& output = "-");
  // Another recording, with the same search for code but for the core and the kernel.
  [[nodiscard]] Recording open_other(const std::string& path) const;
  // For a command that shows times, after open(). Says so if they are not seconds.
  void remark_on_times() const;
  // For any recording, with a trace or not. With a layout, the file is bare records.
  [[nodiscard]] pevent::Reader open_records(const std::optional<pevent::Layout>& bare = {}) const;

 private:
  std::optional<std::string> file_, input_;
  CodeSearch search_;
  BareTrace bare_;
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
  std::vector<std::string> cpus_, comms_, times_;
  std::optional<std::uint64_t> jobs_;
  std::string walker_ = "graph";
};

inline void declare_naming(std::vector<Argument>& arguments, report::Naming& naming) {
  arguments.insert(
      arguments.end(),
      {{"--inline", &naming.inlined,
        "Show inlined functions as calls, where there is debug information"},
       {"--short-names", &naming.is_short, "Leave out C++ parameters and template arguments"}});
}

inline Argument function_argument(std::vector<std::string>& functions) {
  return {"--function", &functions,
          "Only this function and what it calls; may be a shell pattern, and be repeated", "NAME"};
}

inline Argument output_argument(std::string& path) {
  return {"-o,--output", &path, "Write to this file, not to standard output", "FILE"};
}

}  // namespace ptsb::cli

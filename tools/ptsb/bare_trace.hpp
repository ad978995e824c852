// Makes a Recording from the options for a bare trace: trace bytes with no perf.data around them.
#pragma once

#include <deque>

#include "command.hpp"
#include "processor_options.hpp"
#include "sideband/recording_builder.hpp"
#include "support/mapped_file.hpp"

namespace ptsb::cli {

// Each trace becomes a thread of one process, numbered from 1 and named after its file.
class BareTrace {
 public:
  // --pt, --ring-head and the processor's options.
  void declare_trace(std::vector<Argument>& arguments);
  // --elf, --raw and --maps.
  void declare_code(std::vector<Argument>& arguments);

  // Throws UsageError if only other options of a bare trace are given.
  [[nodiscard]] bool is_given() const;
  // The first trace, for messages.
  [[nodiscard]] std::string name() const;
  // This must outlive the recording.
  [[nodiscard]] Recording open(const CodeSearch& search);

  // Both are known after open().
  [[nodiscard]] bool reads(const std::string& path) const;
  // The trace has timestamps, and nothing converts them to seconds.
  [[nodiscard]] bool times_are_ticks() const { return times_are_ticks_; }

 private:
  struct CodeOption {
    bool is_elf = false;
    std::string value;
  };

  void declare(std::vector<Argument> own, std::vector<Argument>& arguments);
  void add_trace(RecordingBuilder& builder, std::size_t index);
  std::vector<CodeMapping> mappings();

  std::vector<std::string> traces_, ring_heads_;
  ProcessorOptions processor_;
  std::optional<std::string> maps_;
  std::vector<CodeOption> code_;  // in the order given, since a later one replaces an earlier
  Argument::Each add_elf_, add_raw_;
  std::vector<Argument> declared_;

  std::deque<pevent::support::MappedFile> trace_files_;
  std::vector<std::string> paths_read_;
  bool times_are_ticks_ = false;
};

}  // namespace ptsb::cli

// Where results and progress go.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "sideband/flow.hpp"
#include "support/output_file.hpp"

namespace ptsb::cli {

// Standard output for "-"; else a file that appears at commit(). Throws when it cannot write,
// and UsageError for a file that a report may not replace.
class Results {
 public:
  explicit Results(const std::string& path);
  // Also refuses to replace one of the recording's inputs. The recording must outlive this.
  Results(const std::string& path, const Recording& recording);

  void write(std::string_view text);
  auto writer() {
    return [this](std::string_view text) { write(text); };
  }
  // `code` is what the command's flow needed, if it decoded any. Those files are inputs too.
  void commit(const CodeNeeded& code = {});
  // For a second recording that the command has read.
  void check_is_no_input(const Recording& recording, const CodeNeeded& code) const;

  [[nodiscard]] bool wants_colour() const;
  // A terminal, or a pipe that may lead to a pager. A progress bar would get in their way.
  [[nodiscard]] bool may_be_watched() const;

 private:
  pevent::support::OutputFile file_;
  std::string path_;
  const Recording* recording_ = nullptr;
  bool standard_;
};

// Throws UsageError if `error` is the refusal to replace `output`, and otherwise pevent::Exception.
[[noreturn]] void fail_to_write(const std::string& output, const pevent::Error& error);

// Says on standard error what was downloaded, and meanwhile how that is going.
class DownloadNotice {
 public:
  void operator()(const Download& download);

 private:
  std::optional<std::chrono::steady_clock::time_point> due_;
};

// Shows on standard error, if that is a terminal and the work is long.
class ProgressBar {
 public:
  explicit ProgressBar(bool wanted = true);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  // Cheap enough to call for each item.
  void update(const Flow& flow) {
    if (enabled_ && ++calls_ % 64 == 0) update_seldom(flow);
  }
  // Reads the clock at each call.
  void update_seldom(const Flow& flow) {
    if (enabled_ && is_due()) draw(flow.progress());
  }
  // For work of unknown length.
  void update(std::uint64_t count, const char* what) {
    if (enabled_ && ++calls_ % 64 == 0 && is_due()) draw(count, what);
  }
  void erase();

 private:
  bool is_due();
  void draw(const FlowProgress& progress);
  void draw(std::uint64_t count, const char* what);

  bool enabled_;
  bool visible_ = false;
  unsigned calls_ = 0;
  std::chrono::steady_clock::time_point due_;
};

}  // namespace ptsb::cli

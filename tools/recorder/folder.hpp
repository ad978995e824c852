// The folder of a recording. perf writes into it, so it holds the trace whatever happens later.
#pragma once

#include <filesystem>
#include <string>

namespace ptsb::recorder {

// Failures throw.
class Folder {
 public:
  // `path` must be new or empty. With none, it is the next of recording-1, recording-2 and so on.
  explicit Folder(const std::string& path);

  [[nodiscard]] std::string name() const { return path_; }
  [[nodiscard]] std::string recording() const { return path_ / "perf.data"; }
  // Where to put a pack, for adopt_pack() to put it in the recording's place.
  [[nodiscard]] std::string pack() const { return path_ / ".pack"; }
  void adopt_pack() const;
  // Leaves things as they were found, when nothing has been recorded.
  void abandon() const;

 private:
  std::filesystem::path path_;
  bool is_new_ = true;
};

}  // namespace ptsb::recorder

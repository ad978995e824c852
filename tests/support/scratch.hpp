// Temporary files and child processes for tests.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace ptsb::test {

// A fresh folder that is removed with all it holds.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  std::string operator/(std::string_view name) const;
  // Makes the folders on the way, and returns the file's path.
  std::string write(std::string_view name, std::string_view content) const;

 private:
  std::filesystem::path path_;
};

// Changes the working folder for as long as it lives.
class WorkingIn {
 public:
  explicit WorkingIn(const std::filesystem::path& folder) { std::filesystem::current_path(folder); }
  WorkingIn(const WorkingIn&) = delete;
  WorkingIn& operator=(const WorkingIn&) = delete;
  ~WorkingIn() {
    std::error_code ignored;
    std::filesystem::current_path(before_, ignored);
  }

 private:
  std::filesystem::path before_ = std::filesystem::current_path();
};

std::string read_file(const std::filesystem::path& path);

struct Outcome {
  int status = 0;
  std::string out, err;
};

// Runs a shell command, in which `ptsb` is the program under test.
Outcome shell(const std::string& command);

}  // namespace ptsb::test

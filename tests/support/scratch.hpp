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

std::string read_file(const std::filesystem::path& path);

struct Outcome {
  int status = 0;
  std::string out, err;
};

// Runs a shell command, in which `ptsb` is the program under test.
Outcome shell(const std::string& command);

}  // namespace ptsb::test

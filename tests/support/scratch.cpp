#include "support/scratch.hpp"

#include <sys/wait.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

namespace ptsb::test {

namespace fs = std::filesystem;

Scratch::Scratch() {
  std::string name = fs::temp_directory_path() / "ptsb-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
  path_ = name;
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string Scratch::operator/(std::string_view name) const {
  return path_ / fs::path(name).relative_path();
}

std::string Scratch::write(std::string_view name, std::string_view content) const {
  std::string file = *this / name;
  fs::create_directories(fs::path(file).parent_path());
  std::ofstream(file, std::ios::binary) << content;
  return file;
}

std::string read_file(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

Outcome shell(const std::string& command) {
  const Scratch scratch;
  const std::string script = scratch.write(
      "run", "PATH='" + fs::path(PTSB_TOOL).parent_path().string() + "':$PATH\n" + command + "\n");
  const int status = std::system(
      ("sh " + script + " </dev/null >" + scratch / "out" + " 2>" + scratch / "err").c_str());
  return {WEXITSTATUS(status), read_file(scratch / "out"), read_file(scratch / "err")};
}

}  // namespace ptsb::test

#include "truth_file.hpp"

#include <cstdlib>

namespace ptsb::vm {
namespace {

std::string shell_word(const std::string& text) {
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? "'\\''" : std::string(1, letter);
  return word + "'";
}

// A truth with holes would blame the decoder.
void require_written(bool written) {
  if (written) return;
  std::fputs("The plugin cannot write the truth.\n", stderr);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace

void TruthFile::begin_case(const std::string& name) {
  const std::lock_guard lock(mutex_);
  if (compressor_ != nullptr) require_written(pclose(compressor_) == 0);
  compressor_ = nullptr;
  if (name.empty()) return;
  const std::string command = "zstd -q1 >" + shell_word(folder + "/" + name + "/truth.zst");
  compressor_ = popen(command.c_str(), "w");
  require_written(compressor_ != nullptr);
}

void TruthFile::write(unsigned cpu, std::span<const Step> steps) {
  const std::lock_guard lock(mutex_);
  if (compressor_ == nullptr) return;
  const BlockHeader header{.steps = static_cast<std::uint32_t>(steps.size()), .cpu = cpu};
  require_written(std::fwrite(&header, sizeof header, 1, compressor_) == 1 &&
                  std::fwrite(steps.data(), steps.size_bytes(), 1, compressor_) == 1);
}

}  // namespace ptsb::vm

#include "recorder/folder.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>

#include "support/descriptor.hpp"
#include "support/output_folder.hpp"

namespace ptsb::recorder {
namespace {

// The newest has the highest number, even after older ones were removed.
std::string make_numbered_folder() {
  const std::string stem = "recording-";
  std::uint32_t highest = 0;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(".", ignored)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(stem)) continue;
    const auto number = std::strtoul(name.c_str() + stem.size(), nullptr, 10);
    highest = std::max(highest, static_cast<std::uint32_t>(number));
  }
  for (;;) {
    std::string name = stem + std::to_string(++highest);
    if (::mkdir(name.c_str(), S_IRWXU) == 0) return name;
    if (errno != EEXIST)
      throw pevent::Exception(pevent::support::system_error(name, "make the folder"));
  }
}

}  // namespace

Folder::Folder(const std::string& path) : path_(path.empty() ? make_numbered_folder() : path) {
  pevent::support::OutputFolder::check_free(path_);
  is_new_ = path.empty() || !exists(path_);
  pevent::support::make_private_folders(path_).value();
  if (::chmod(path_.c_str(), S_IRWXU) != 0)
    throw pevent::Exception(pevent::support::system_error(path_, "make the folder private"));
}

void Folder::adopt_pack() const {
  const pevent::support::SignalsHeld held;
  const std::filesystem::path packed = pack();
  rename(packed / "sysroot", path_ / "sysroot");
  // With a kcore it is a folder, of which the pack has only the code that ran.
  if (is_directory(packed / "perf.data")) {
    std::filesystem::rename(recording(), packed / "unpacked");
    rename(packed / "perf.data", recording());
  }
  remove_all(packed);
}

void Folder::abandon() const {
  std::error_code ignored;
  std::filesystem::remove_all(recording(), ignored);
  if (is_new_) remove(path_, ignored);
}

}  // namespace ptsb::recorder

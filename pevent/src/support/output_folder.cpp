#include "support/output_folder.hpp"

#include <ftw.h>
#include <sys/stat.h>

#include <cstdio>

#include "support/location.hpp"
#include "support/output_file.hpp"

namespace pevent::support {

Result<void> make_private_folders(const std::filesystem::path& path) {
  std::filesystem::path folder;
  for (const std::filesystem::path& part : path) {
    folder /= part;
    if (std::error_code ignored; is_directory(folder, ignored)) continue;
    if (::mkdir(folder.c_str(), S_IRWXU) == 0) continue;
    const Error error = system_error(folder, "make the folder");
    // Another program may have been quicker.
    if (std::error_code ignored; !is_directory(folder, ignored)) return error;
  }
  return {};
}

void OutputFolder::check_free(const std::string& path) {
  if (std::error_code error; !std::filesystem::exists(path, error)) return;
  if (const auto names = read_folder(path); !names || !names->empty()) {
    throw Exception({ErrorCode::io, path, {}, "is in the way; name a new or an empty folder"});
  }
}

OutputFolder::OutputFolder(const std::string& path) : name_(path) {
  check_free(path);
  std::error_code error;
  target_ = std::filesystem::weakly_canonical(std::filesystem::absolute(path), error);
  if (!target_.has_filename()) target_ = target_.parent_path();
  if (!error) std::filesystem::create_directories(target_.parent_path(), error);
  if (error) fail("", "cannot create: " + error.message());
  // It is private, as recordings are.
  std::string provisional = target_.parent_path() / ".ptsb-XXXXXX";
  if (::mkdtemp(provisional.data()) == nullptr) throw Exception(system_error(name_, "create"));
  provisional_ = std::move(provisional);
}

OutputFolder::~OutputFolder() {
  if (provisional_.empty()) return;
  // Unlike remove_all, this cannot throw, and so is fit for a destructor.
  constexpr int most_open_folders = 16;
  const auto remove = [](const char* path, const struct stat*, int, FTW*) {
    std::remove(path);
    return 0;
  };
  // NOLINTNEXTLINE(concurrency-mt-unsafe): only with FTW_CHDIR
  ::nftw(provisional_.c_str(), remove, most_open_folders, FTW_DEPTH | FTW_PHYS);
}

void OutputFolder::fail(std::string_view name, const std::string& cause) const {
  throw Exception(
      {ErrorCode::io, name.empty() ? name_ : name_ + '/' + std::string(name), {}, cause});
}

std::filesystem::path OutputFolder::path_of(std::string_view name) const {
  return provisional_ / (std::filesystem::path("/") / name).lexically_normal().relative_path();
}

void OutputFolder::add_folder(std::string_view name) {
  if (const auto made = make_private_folders(path_of(name)); !made) fail(name, made.error().cause);
}

bool OutputFolder::write(std::string_view name, Bytes content) {
  const std::filesystem::path path = path_of(name);
  add_folder(path.lexically_relative(provisional_).parent_path().string());
  if (std::error_code error; std::filesystem::exists(path, error)) return false;
  auto file = OutputFile::create_directly(path);
  if (!file) fail(name, file.error().cause);
  file->write(content);
  if (const auto committed = file->commit(); !committed) fail(name, committed.error().cause);
  size_ += content.size();
  return true;
}

void OutputFolder::commit() {
  std::error_code error;
  std::filesystem::rename(provisional_, target_, error);
  if (error) fail("", "cannot create: " + error.message());
  provisional_.clear();
}

}  // namespace pevent::support

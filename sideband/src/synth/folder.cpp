#include "synth/folder.hpp"

#include <filesystem>
#include <string_view>

#include "file/replacement.hpp"
#include "pevent/reader.hpp"
#include "support/output_file.hpp"
#include "support/output_folder.hpp"
#include "synth/expected_text.hpp"
#include "synth/session.hpp"

namespace ptsb::synth {
namespace {

bool is_taken(const std::string& path) {
  std::error_code ignored;
  return exists(std::filesystem::symlink_status(path, ignored));
}

// A recording that was cut short has no version left. Then expected.txt alone marks it as
// synthetic.
bool holds_synthetic_recording(const std::string& folder) {
  const std::string recording = folder + perf_data_name;
  std::error_code ignored;
  if (!is_taken(folder + expected_name) || !std::filesystem::is_regular_file(recording, ignored)) {
    return false;
  }
  const auto reader = pevent::Reader::open(recording);
  const std::string_view version = reader ? reader->features().version : std::string_view();
  return version.empty() || version == version_mark;
}

void refuse_if_foreign(const std::string& folder, const char* name) {
  if (!is_taken(folder + name) || holds_synthetic_recording(folder)) return;
  throw pevent::Exception(pevent::not_replaced(folder + name, "not from a synthetic recording"));
}

}  // namespace

void claim_folder(const std::string& folder) {
  refuse_if_foreign(folder, perf_data_name);
  pevent::support::make_private_folders(folder).value();
}

void claim_folder_and_sysroot(const std::string& folder) {
  for (const char* name : {"/sysroot", expected_name}) refuse_if_foreign(folder, name);
  claim_folder(folder);
}

void write_file(const std::string& path, pevent::Bytes content) {
  pevent::support::make_private_folders(std::filesystem::path(path).parent_path()).value();
  auto file = pevent::support::OutputFile::create(path).value();
  file.write(content);
  file.commit().value();
}

void write_tree(const std::string& folder, const FileTree& tree) {
  const std::string prefix = folder + '/';
  // Never write through a link: one in an earlier sysroot could lead to the very program that ran.
  const std::filesystem::path real =
      std::filesystem::weakly_canonical(std::filesystem::absolute(folder));
  for (const auto& [path, content] : tree) {
    const std::filesystem::path target = (real / path).lexically_normal();
    if (std::error_code error; weakly_canonical(target, error) != target && !error) {
      throw pevent::Exception(pevent::not_replaced(prefix + path, "behind a link"));
    }
  }
  pevent::support::make_private_folders(prefix + "sysroot").value();
  for (const auto& [path, content] : tree) write_file(prefix + path, *content);
}

}  // namespace ptsb::synth

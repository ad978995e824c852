#include "file/replacement.hpp"

#include <filesystem>
#include <fstream>
#include <optional>
#include <string_view>

#include "file/file_header.hpp"
#include "file/stray_text.hpp"
#include "support/location.hpp"

namespace pevent {
namespace {

namespace fs = std::filesystem;

// Enough to reach the header of any recording.
std::optional<std::string> start_of(const fs::path& path) {
  if (std::error_code ignored; !is_regular_file(path, ignored)) return "";
  std::ifstream file(path, std::ios::binary);
  if (!file) return {};
  std::string start(longest_leading_text + pipe_header_size, '\0');
  file.read(start.data(), static_cast<std::streamsize>(start.size()));
  start.resize(static_cast<std::size_t>(file.gcount()));
  return start;
}

bool starts_recording(std::string_view start) {
  const Bytes bytes = as_bytes(start);
  return order_of_magic(bytes.subspan(text_before_header(bytes))).has_value();
}

// A recording in a folder takes in every data.N there, even an empty or a new one.
bool is_part_of_recording(const std::string& path) {
  std::error_code ignored;
  const fs::path real = fs::weakly_canonical(path, ignored);
  return support::is_data_file_name(real.filename().string()) &&
         starts_recording(start_of(real.parent_path() / "data").value_or(""));
}

}  // namespace

Result<void> check_replaceable(const std::string& path, Replaces allowed) {
  if (path == "-" || path == "/dev/stdout") return {};
  const auto start = start_of(path);
  if (!start) return not_replaced(path, "unreadable");
  if (start->starts_with("\177ELF") || start->starts_with("#!")) {
    return not_replaced(path, "a program");
  }
  if (allowed == Replaces::any_data) return {};
  if (is_part_of_recording(path)) return not_replaced(path, "part of a recording");
  if (starts_recording(*start)) {
    if (allowed == Replaces::recording) return {};
    return not_replaced(path, "a recording");
  }
  if (start->find('\0') != std::string::npos) return not_replaced(path, "a binary file");
  return {};
}

}  // namespace pevent

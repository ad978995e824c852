#include "file/input.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <charconv>
#include <filesystem>
#include <set>

#include "file/file_header.hpp"
#include "file/reader_state.hpp"
#include "file/stray_text.hpp"
#include "record/limits.hpp"
#include "support/location.hpp"
#include "support/output_file.hpp"

namespace pevent {
namespace {

// The memory of a pass over a recording must not grow with it.
constexpr auto recording_store = support::MappedFile::Store::temporary_file;

bool may_start(Content content, Bytes start) {
  // A trace may be cut at any byte.
  if (content == Content::bare_trace) return true;
  // A bare record's header ends in its size.
  if (content == Content::bare_records)
    return load<u16>(&start[header_size - sizeof(u16)], host_order) != 0;
  return order_of_magic(start.subspan(text_before_header(start))).has_value();
}

Result<support::MappedFile> spool(int input, const std::string& name, Content content) {
  constexpr std::size_t telling_size = longest_leading_text + pipe_header_size;
  auto copy = support::OutputFile::temporary();
  if (!copy) return copy.error();
  std::vector<u8> buffer(std::size_t{256} * 1024), start;
  while (!copy->failed()) {
    const ssize_t size = ::read(input, buffer.data(), buffer.size());
    if (size == 0) break;
    if (size < 0 && errno == EINTR) continue;
    if (size < 0) return support::system_error(name, "read");
    const Bytes bytes(buffer.data(), static_cast<std::size_t>(size));
    copy->write(bytes);
    if (start.size() >= telling_size) continue;
    start.insert(start.end(), bytes.begin(), bytes.end());
    // What is no recording, such as /dev/zero, may never end.
    if (start.size() >= telling_size && !may_start(content, start)) break;
  }
  return copy->map();
}

Result<support::MappedFile> map_or_spool(int input, const std::string& name, Content content) {
  if (::isatty(input) != 0) return Error{ErrorCode::io, name, {}, "is a terminal, not a recording"};
  struct stat status {};
  const bool mappable =
      ::fstat(input, &status) == 0 && S_ISREG(status.st_mode) && ::lseek(input, 0, SEEK_CUR) == 0;
  if (!mappable) return spool(input, name, content);
  support::Descriptor own(::fcntl(input, F_DUPFD_CLOEXEC, 0));
  if (!own) return support::system_error(name, "open");
  return support::MappedFile::adopt(std::move(own), name, recording_store);
}

Result<Part> as_part(const std::string& name, Result<support::MappedFile> mapping) {
  if (!mapping) return mapping.error();
  const Bytes bytes = mapping->bytes();
  return Part{name, std::move(*mapping), bytes, 0, bytes.size()};
}

std::optional<u32> data_file_number(const std::string& name) {
  constexpr std::string_view prefix = "data.";
  if (!name.starts_with(prefix)) return {};
  u32 number = 0;
  std::from_chars(name.data() + prefix.size(), name.data() + name.size(), number);
  if (name.substr(prefix.size()) != std::to_string(number)) return {};
  return number;
}

}  // namespace

std::string input_name(const std::string& path) { return path == "-" ? "standard input" : path; }

Result<support::MappedFile> map_input(const std::string& path, Content content) {
  if (path == "-") return map_or_spool(STDIN_FILENO, input_name(path), content);
  const support::Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  if (!file) return support::system_error(path, "open");
  return map_or_spool(file.get(), path, content);
}

Result<Part> open_part(const std::string& path, Content content) {
  return as_part(input_name(path), map_input(path, content));
}

Result<void> open_data_files(const std::string& folder, bool expected, Reader::State& state) {
  namespace fs = std::filesystem;
  const auto names = support::read_folder(folder);
  if (!names) return names.error();
  std::set<u32> numbers;
  for (const std::string& name : *names) {
    if (const auto number = data_file_number(name)) numbers.insert(*number);
  }
  if (numbers.size() > limit::directory_files) {
    return Error{ErrorCode::limit, folder, {}, "holds more than 16,384 data files"};
  }

  const auto path_of = [&](u32 number) -> std::string {
    return fs::path(folder) / ("data." + std::to_string(number));
  };
  const auto missing = [&](u32 number) {
    state.lose_records(
        {ErrorCode::io, path_of(number), {}, "is missing, with the records it held"});
  };
  if (expected && numbers.empty()) missing(0);
  u32 next = 0;
  for (const u32 number : numbers) {
    if (number != next) missing(next);
    next = number + 1;
    const std::string path = path_of(number);
    const auto inside = support::check_inside(folder, fs::path(path).filename(), "copy it in");
    auto part =
        inside ? as_part(path, support::MappedFile::open(path, recording_store)) : inside.error();
    if (part) {
      state.parts.push_back(std::move(*part));
    } else {
      state.lose_records(part.error());
    }
  }
  return {};
}

}  // namespace pevent

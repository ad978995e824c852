#include "profile/rows.hpp"

#include <filesystem>

#include "sideband/function_names.hpp"

namespace ptsb::profiles {

using By = ProfileOptions::By;

std::string Rows::shown(std::string_view function) const {
  return options_.full_names ? std::string(function) : short_name(function);
}

Row& Rows::named(ProfileRow names) {
  // Lines of a header can lie in many functions and binaries. The row names the first.
  const bool is_source = !names.file.empty() && names.file != names.binary;
  const auto [entry, is_new] = by_name_.try_emplace(
      {is_source ? "" : names.function, is_source ? "" : names.binary, names.file, names.line});
  if (is_new) static_cast<ProfileRow&>(entry->second) = std::move(names);
  return entry->second;
}

Row& Rows::of(const Thread& thread) {
  Row& row = by_thread_.of(thread);
  row.thread = thread;
  return row;
}

Row& Rows::find(const Frame& frame) {
  const std::string binary = frame.at.file != nullptr ? frame.at.file->name : "";
  if (options_.by == By::binary) return named({.binary = binary});
  // Only names from symbols have parts to leave out.
  const Function& function = *frame.function;
  Row& row =
      named({.function = function.named ? shown(function.name) : function.name, .binary = binary});
  row.is_focus = (options_.focus && options_.focus(function)) || row.is_focus;
  return row;
}

Row& Rows::find(const CodePoint& point) {
  const std::vector<SourceLine> lines = symbols_.source(point);
  ProfileRow names{.binary = point.file->name};
  names.file = lines.empty() ? names.binary : lines[0].file;
  // Units reach one header by different paths.
  if (!lines.empty() && names.file.find("./") != std::string::npos)
    names.file = std::filesystem::path(names.file).lexically_normal();
  if (options_.by == By::line) {
    names.function =
        shown(lines.empty() ? symbols_.symbol(point).function->name : lines[0].function);
    names.line = lines.empty() ? 0 : lines[0].line;
  }
  return named(std::move(names));
}

Row* Rows::of(const CodePoint& point) {
  if (point.file == nullptr) return nullptr;
  return by_point_.get(point.file, Address{point.offset}, [&] { return &find(point); });
}

std::span<const Rows::Part> Rows::parts_of(const Run& run, Pid process) {
  return parts_.get(run.block, {}, [&] {
    std::vector<Part> parts;
    for_each_instruction(run, [&](Address address, Bytes) {
      Row* const row = &find(first_instruction(run, process) + (address - run.address));
      if (parts.empty() || parts.back().row != row) parts.push_back({row});
      ++parts.back().instructions;
    });
    return parts;
  });
}

Row& RowCopies::of(const Row& original) {
  const auto [entry, is_new] = rows_.try_emplace(&original);
  if (is_new) {
    entry->second.function = original.function;
    entry->second.binary = original.binary;
  }
  return entry->second;
}

std::vector<ProfileRow> RowCopies::sorted() const {
  std::vector<ProfileRow> rows;
  rows.reserve(rows_.size());
  for (const auto& entry : rows_) rows.push_back(entry.second);
  std::ranges::sort(rows, comes_before);
  return rows;
}

bool comes_before(const ProfileRow& one, const ProfileRow& other) {
  const auto names = [](const ProfileRow& row) {
    return std::tie(row.function, row.binary, row.file, row.line, row.thread.serial);
  };
  return std::tuple(other.self.instructions, other.total.instructions, names(one)) <
         std::tuple(one.self.instructions, one.total.instructions, names(other));
}

}  // namespace ptsb::profiles

// Parses options and values that are spelled as for libipt's ptxed.
#pragma once

#include <intel-pt.h>

#include <optional>
#include <string>
#include <vector>

#include "sideband/items.hpp"

namespace ptsb::cli {

// Rewrites the spellings that the parser cannot take: --filter:NAME becomes --filter-NAME, and
// --cpu with a processor in place of a list of CPUs becomes --cpu-model.
std::vector<std::string> with_ptxed_options_renamed(std::vector<std::string> words);

// All that follows throws UsageError.

// As in C: hex after 0x, octal after 0, and else decimal.
std::uint64_t parse_c_number(const std::string& option, std::string_view text,
                             std::uint64_t most = UINT64_MAX);
// "none", "auto" or FAMILY/MODEL[/STEPPING].
pt_cpu parse_cpu_model(const std::string& text);

struct FileRange {
  std::string path;
  std::uint64_t from = 0;
  std::optional<std::uint64_t> to{};
};

struct FileAtBase {
  std::string path;
  std::optional<Address> base{};
};

// FILE[:FROM[-TO]] and FILE[:BASE]. What follows the last colon is part of the name if it is no
// number, or if only the whole text names a file.
FileRange parse_file_range(const std::string& option, const std::string& text);
FileAtBase parse_file_at_base(const std::string& option, const std::string& text);

}  // namespace ptsb::cli

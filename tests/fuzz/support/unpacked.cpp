#include "unpacked.hpp"

#include <algorithm>

#include "parts.hpp"

namespace ptsb::test {
namespace {

bool stays_inside(std::string_view name) {
  return name.size() < 200 && name.find("..") == std::string_view::npos &&
         std::all_of(name.begin(), name.end(), [](char letter) { return letter > ' '; });
}

FlowOptions options_of(unsigned bits) {
  FlowOptions options{.sideband_events = (bits & 1U) != 0, .jobs = 1};
  if ((bits & 2U) != 0) options.last_bytes = 300;
  if ((bits & 4U) != 0) options.pids = {Pid{100}};
  if ((bits & 8U) != 0) options.from = Time{1'000'010'000};
  if ((bits & 16U) != 0) options.to = Time{1'000'030'000};
  if ((bits & 32U) != 0) options.comms = {"launched"};
  return options;
}

}  // namespace

Unpacked::Unpacked(Bytes input) {
  const auto parts = split_parts(input);
  if (parts.size() < 2) return;
  options = options_of(input[0]);
  folder.write("perf.data", parts[1]);
  folder.write("sysroot/empty", "");  // keeps this machine's files out of reach
  try {
    for (std::size_t at = 2; at + 1 < parts.size(); at += 2) {
      if (stays_inside(parts[at])) folder.write("sysroot/" + std::string(parts[at]), parts[at + 1]);
    }
  } catch (const std::filesystem::filesystem_error&) {
    return;  // one name is both a file and a folder
  }
  if (auto opened = Recording::open(folder.path())) recording = std::move(*opened);
}

}  // namespace ptsb::test

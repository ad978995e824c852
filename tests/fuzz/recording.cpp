// The input is a byte of options, a perf.data, and the name and content of each file in its
// sysroot. It is decoded whole, and both walkers must agree on it.
#include <algorithm>

#include "fuzz/support/both_walkers.hpp"
#include "fuzz/support/parts.hpp"
#include "support/scratch.hpp"

namespace {

bool stays_inside(std::string_view name) {
  return name.size() < 200 && name.find("..") == std::string_view::npos &&
         std::all_of(name.begin(), name.end(), [](char letter) { return letter > ' '; });
}

ptsb::FlowOptions options_of(unsigned bits) {
  ptsb::FlowOptions options{.sideband_events = (bits & 1U) != 0};
  if ((bits & 2U) != 0) options.last_bytes = 300;
  if ((bits & 4U) != 0) options.pids = {ptsb::Pid{100}};
  if ((bits & 8U) != 0) options.from = ptsb::Time{1'000'010'000};
  if ((bits & 16U) != 0) options.to = ptsb::Time{1'000'030'000};
  if ((bits & 32U) != 0) options.comms = {"launched"};
  return options;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto parts = ptsb::test::split_parts({data, size});
  if (parts.size() < 2) return 0;
  const ptsb::test::Scratch folder;
  folder.write("perf.data", parts[1]);
  folder.write("sysroot/empty", "");  // keeps this machine's files out of reach
  try {
    for (std::size_t at = 2; at + 1 < parts.size(); at += 2) {
      if (stays_inside(parts[at])) folder.write("sysroot/" + std::string(parts[at]), parts[at + 1]);
    }
  } catch (const std::filesystem::filesystem_error&) {
    return 0;  // one name is both a file and a folder
  }

  const auto recording = ptsb::Recording::open(folder.path());
  if (!recording) return 0;
  ptsb::test::compare_walkers(*recording, options_of(data[0]));
  for (const ptsb::Thread& thread : recording->threads()) {
    static_cast<void>(recording->mappings(thread.pid));
    static_cast<void>(recording->history(thread.pid, ptsb::Address{0x400000}));
  }
  return 0;
}

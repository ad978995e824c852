// Measures how many sideband records the builder writes in a second of CPU time.
#include <cstdio>
#include <ctime>

#include "pevent/reader.hpp"
#include "sideband/synth.hpp"

namespace {

using ptsb::synth::Story;
using ptsb::synth::Thread;

constexpr std::uint32_t rounds = 500'000;

void switches(Story& story) {
  Thread first = story.launches(100, "first");
  Thread second = first.spawns(101);
  for (std::uint32_t round = 0; round < rounds; ++round) {
    first.on(round % 4);
    second.on(round % 4);
  }
}

void mappings(Story& story) {
  Thread thread = story.launches(100, "loader");
  ptsb::synth::Mapping library{.name = "/usr/lib/x86_64-linux-gnu/libexample.so.1"};
  for (std::uint64_t round = 0; round < 4ULL * rounds; ++round) {
    library.address = 0x10000 + round % 256 * 0x1000;
    thread.maps(library);
  }
}

void processes(Story& story) {
  Thread shell = story.launches(100, "sh").maps(0x1000, "/bin/sh");
  for (std::uint32_t round = 0; round < rounds / 2; ++round) {
    Thread child = shell.forks(1000 + round % 30000);
    child.on(1 + round % 3).execs("true").maps(0x1000, "/bin/true").maps(0x8000, "/lib/libc.so");
    child.exits();
  }
}

void measure(const char* name, void (&tell)(Story&)) {
  const std::clock_t start = std::clock();
  Story story;
  tell(story);
  const ptsb::synth::Output output = story.finish();
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;

  const auto reader = pevent::Reader::from_bytes(output.perf_data).value();
  double records = 0;
  for (const pevent::Record& record : reader.records()) {
    if (record.type < pevent::RecordType::header_attr) ++records;
  }
  std::printf("%-10s %9.0f records  %5.1f million a second\n", name, records,
              records / seconds / 1e6);
}

}  // namespace

int main() try {
  measure("switches", switches);
  measure("mappings", mappings);
  measure("processes", processes);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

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

double seconds_to_tell(void (&tell)(Story&), const std::string* folder) {
  const std::clock_t start = std::clock();
  Story story = folder != nullptr ? Story({}, *folder) : Story();
  tell(story);
  story.finish();
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

void measure(const char* name, void (&tell)(Story&), const std::string& folder) {
  const double to_file = seconds_to_tell(tell, &folder);
  const double to_memory = seconds_to_tell(tell, nullptr);
  const auto reader = pevent::Reader::open(folder + "/perf.data").value();
  double millions = 0;
  for (const pevent::Record& record : reader.records()) {
    if (record.type < pevent::RecordType::header_attr) millions += 1e-6;
  }
  std::printf("%-10s %.2f million records; million a second: %4.1f to a file, %4.1f to memory\n",
              name, millions, millions / to_file, millions / to_memory);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: synth_bench SCRATCH_FOLDER");
  measure("switches", switches, argv[1]);
  measure("mappings", mappings, argv[1]);
  measure("processes", processes, argv[1]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

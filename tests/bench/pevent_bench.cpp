// Measures how many sideband records pev_read and the C++ reader take in a second of CPU time.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "pevent.h"
#include "pevent/sideband_records.hpp"
#include "pevent/writer.hpp"

namespace {

using namespace pevent;

constexpr std::uint64_t sample_type =
    sample_bit::tid | sample_bit::time | sample_bit::cpu | sample_bit::identifier;
constexpr int passes = 200;

// What a traced machine mostly writes: switches and AUX, and now and then a new program.
std::vector<std::uint8_t> sideband(Form form) {
  std::vector<std::uint8_t> bytes;
  Writer writer = Writer::to_memory(bytes, {form});
  writer.add_event({{.sample_type = sample_type, .flags = attr_flag::sample_id_all}, {1}});
  for (std::uint64_t round = 1; round <= 20'000; ++round) {
    const SampleId id{.time = Time{641'255'848'111 + 977 * round}};
    writer.write(SwitchCpuWide{}, id);
    writer.write(Aux{}, id);
    writer.write(SwitchCpuWide{}, id);
    if (round % 4 == 0) writer.write(Comm{.comm = "program"}, id);
    writer.write(Mmap2{.filename = "/usr/lib/x86_64-linux-gnu/libc.so.6"}, id);
  }
  if (!writer.finish()) std::abort();
  return bytes;
}

// `pass` returns how many records it took. The fastest pass is the one least disturbed.
void measure(const char* label, auto pass) {
  double best = 0;
  for (int i = 0; i < passes; ++i) {
    const std::clock_t start = std::clock();
    const auto records = static_cast<double>(pass());
    best = std::max(best, records * CLOCKS_PER_SEC / static_cast<double>(std::clock() - start));
  }
  std::printf("%-24s %6.1f million records a second\n", label, best / 1e6);
}

}  // namespace

int main() {
  const std::vector<std::uint8_t> bare = sideband(Form::bare);
  const pev_config config{sizeof config, sample_type, 31, 1'789'569'706, 1000, nullptr};
  measure("pev_read, with TSC", [&] {
    std::uint64_t records = 0;
    pev_event event;
    const std::uint8_t* at = bare.data();
    for (int size = 0; (size = pev_read(&event, at, bare.data() + bare.size(), &config)) > 0;
         at += size)
      ++records;
    return records;
  });

  const std::vector<std::uint8_t> file = sideband(Form::file);
  const auto reader = Reader::from_bytes(file);
  if (!reader) return 1;
  measure("Reader, with sample_id", [&] {
    std::uint64_t records = 0;
    for (const Record& record : reader->records()) records += sample_id(record) ? 1U : 0U;
    return records;
  });
}

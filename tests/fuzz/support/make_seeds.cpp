// Usage: make_seeds FOLDER. Writes first inputs for each fuzzer to FOLDER/NAME/.
#include <cstdio>
#include <fstream>
#include <map>

#include "code/file_builders.hpp"
#include "parts.hpp"
#include "pevent.h"
#include "pevent/sample.hpp"
#include "pevent/tracefs.hpp"
#include "pevent/writer.hpp"
#include "support/random/programs.hpp"
#include "support/random/stories.hpp"
#include "support/scratch.hpp"

namespace ptsb::test {
namespace {

using pevent::as_text;

template <class Plain>
std::string bytes_of(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

class Seeds {
 public:
  explicit Seeds(std::filesystem::path folder) : folder_(std::move(folder)) {}

  void add_story(std::uint64_t seed) {
    synth::Options options = random_options(seed);
    if (seed % 11 == 0) options.timing = synth::Timing::none;
    const synth::Output output = random_story(seed, options, {.turns = 8, .losses = seed % 3 == 0});

    const std::string flow_options(1, static_cast<char>(seed % 2 == 0 ? 0 : seed));
    std::vector<std::string_view> parts{flow_options, as_text(output.perf_data)};
    for (const auto& [path, content] : output.files) {
      parts.push_back(std::string_view(path).substr(path.find('/') + 1));
      parts.push_back(as_text(*content));
    }
    for (const char* fuzzer : {"recording", "reports"}) add(fuzzer, join_parts(parts));
    add_perf_data(output.perf_data, seed);

    pev_config config{.size = sizeof config, .sample_type = output.sample_type, .time_mult = 1};
    for (const auto& buffer : output.buffers) {
      const std::string records(as_text(buffer.records));
      add("pev_read", bytes_of(config) + bytes_of(pev_sample_type{}) + records);
      add("perf_plugin", static_cast<char>(seed << 2U | 3U) + records);
    }
  }

  void add_walk(std::uint64_t seed) {
    synth::Options options = random_options(seed);
    options.mode = synth::Mode::per_thread;
    options.switches.reset();
    options.kernel = false;
    options.snapshot_size = 0;
    const Layout layout{.bits = seed % 4 == 0 ? 32U : 64U};
    const synth::Mapping program = random_program(seed, layout, seed % 2 == 1);
    const synth::Mapping library = random_library(seed, layout, seed % 2 == 1);
    synth::Story story(options);
    synth::Thread thread = story.finds(1, "walk", {program, library});
    thread.wanders(150, layout.leaves()).interrupted().wanders(150, layout.leaves());
    if (seed % 5 == 0) thread.loses(synth::Loss::overflow).wanders(9, layout.leaves()).recovers();
    thread.wanders(100, layout.leaves());

    const WalkerSettings settings{options.cpu.model, options.cpu.nominal_ratio, options.mtc_period,
                                  static_cast<std::uint8_t>(options.cpu.tsc_per_crystal_tick),
                                  static_cast<std::uint8_t>(layout.bits)};
    const synth::Output output = story.finish();
    const std::string_view trace = as_text(output.buffers.at(0).trace);
    add("walkers",
        join_parts({bytes_of(settings), as_text(program.code), as_text(library.code), trace}));
    const ScannerSettings scanner{settings.cpu_model, settings.nominal_ratio, settings.mtc_period,
                                  settings.tsc_per_crystal_tick, static_cast<std::uint8_t>(seed)};
    add("scanner", bytes_of(scanner).append(trace));
    add("lengths", as_text(program.code).substr(0, 64));
  }

  void add_fixed() {
    // 0F 38, 0F 3A, both kinds of VEX, EVEX, EVEX's map 4, REX2, JMPABS, XOP and ERETU
    for (const char* code :
         {"660f380000", "660f3a0fc101", "c5f877", "c4e371dec201", "62f17c481000",
          "62fc7d1081c13412", "d55801c8", "d500a10010000000000000", "8fe97880c0", "f30f01ca"}) {
      add("lengths", as_text(synth::hex(code)));
    }
    for (const bool big_endian : {false, true}) {
      add("jitdump", JitdumpBuilder({.pid = 7, .tsc = big_endian, .big_endian = big_endian})
                         .load(10, 0x1000, "first", "\x90\xc3")
                         .move(20, 0x1000, 0x2000, 2)
                         .load(30, 0x1000, "second", "\x90\x90\xc3", "pad")
                         .bytes());
    }
    add("perf_plugin",
        "\x13"
        "1000-3000 r-xp 00001000 08:01 77   /a\n"
        "7000-8000 r-xp 00000000 00:00 0    [vdso]\n");
    add("gdb_packets", "+$QStartNoAckMode#b0$?#3f$g#67");
    add("gdb_packets",
        "Hgp64.64\nm1000,40\nqXfer:btrace:read:all:0,100\nqRcmd,67617073\nZ0,1000,1");
    // An empty sample with each field in turn, and one with all.
    for (unsigned bit = 0; bit <= 25; ++bit) {
      const std::uint32_t fields = bit < 25 ? 1U << bit : (1U << 24) - 1;
      const std::uint32_t layout[6] = {fields, bit, bit << 16U, 3, 5, 0};
      add("sample", bytes_of(layout) + bytes_of(pevent::RecordType::sample) +
                        std::string("\0\0\x08\x01", 4) + std::string(0x100, '\0'));
    }
  }

 private:
  void add(const std::string& fuzzer, std::string_view input) {
    std::filesystem::create_directories(folder_ / fuzzer);
    std::ofstream file(folder_ / fuzzer / ("seed-" + std::to_string(++count_)), std::ios::binary);
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file << input << std::flush;
  }

  void add_perf_data(pevent::Bytes file, std::uint64_t seed) {
    add("perf_data", as_text(file));
    const auto reader = pevent::Reader::from_bytes(file).value();
    std::vector<std::uint8_t> compressed;
    auto writer = pevent::Writer::to_memory(compressed, {reader.form(), pevent::host_order, 1});
    for (const pevent::Event& event : reader.events()) writer.add_event(event);
    for (const pevent::Record& record : reader.records()) {
      if (record.type < pevent::RecordType::header_attr) writer.copy(record);
      if (seed > 6 || record.size() > 400) continue;
      const std::uint32_t layout[6] = {static_cast<std::uint32_t>(record.layout.sample_type)};
      add("sample", bytes_of(layout).append(as_text(file.subspan(record.offset, record.size()))));
    }
    writer.finish().value();
    if (seed % 4 == 0) add("perf_data", as_text(compressed));

    const pevent::Bytes tracing = reader.features().tracing_data;
    if (tracing.empty()) return;
    add("tracefs", as_text(tracing));
    const auto formats = pevent::tracefs::parse_tracing_data(tracing).value().formats;
    for (const auto& format : formats) add("tracefs", to_text(format));
  }

  std::filesystem::path folder_;
  unsigned count_ = 0;
};

}  // namespace
}  // namespace ptsb::test

int main(int count, char** words) try {
  if (count != 2) return 2;
  ptsb::test::Seeds seeds(words[1]);
  for (std::uint64_t seed = 1; seed <= 40; ++seed) {
    seeds.add_story(seed);
    seeds.add_walk(seed);
  }
  seeds.add_fixed();
} catch (const std::exception& error) {
  std::fprintf(stderr, "make_seeds: %s\n", error.what());
  return 1;
}

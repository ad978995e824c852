// Measures libipt-sb through its C interface, in CPU time.
//
//   plugin_bench processes N    N processes with 5 randomized mappings, each switched to once
//   plugin_bench short-lived N  the same, but each exits
//   plugin_bench forks N        N forks of a running process with 10,000 mappings; each child runs
//   plugin_bench channels N     an event when none of N primary channels has a record due
#include <sys/resource.h>

#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <random>
#include <string>

#include "libipt-sb.h"
#include "pevent/sideband_records.hpp"

namespace {

using pevent::Pid;
using pevent::Tid;

constexpr std::uint64_t sample_type = pevent::sample_bit::tid | pevent::sample_bit::time;
constexpr std::uint64_t page = 0x1000;

class Bench {
 public:
  Bench() : folder_(std::filesystem::temp_directory_path() / "plugin-bench-XXXXXX") {
    if (mkdtemp(folder_.data()) == nullptr) std::abort();
    for (int number = 0; number < 5; ++number)
      std::ofstream(library(number)) << std::string(page, '\x90');
    records_.open(folder_ + "/records", std::ios::binary);
  }
  ~Bench() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  template <class Body>
  void add(std::uint32_t pid, std::uint64_t time, const Body& body) {
    std::vector<std::uint8_t> bytes;
    pevent::append(bytes, body, {Pid{pid}, Tid{pid}, pevent::Time{time}}, {sample_type}).value();
    records_.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  }

  void map(std::uint32_t pid, int count) {
    for (int number = 0; number < count; ++number) {
      const pevent::Address address{(random_() >> 30) * page};
      add(pid, pid, pevent::Mmap{Pid{pid}, Tid{pid}, address, page, 0, library(number % 5)});
    }
  }

  // The seconds that a session takes, from first to last, with an event at each time from 1.
  double run(std::uint64_t channels, std::uint64_t events, std::uint64_t switches_wanted) {
    records_.close();
    const std::string name = folder_ + "/records";
    const pt_sb_pevent_config config{.size = sizeof config,
                                     .filename = name.c_str(),
                                     .sample_type = sample_type,
                                     .kernel_start = ~0ULL,
                                     .time_mult = 1,
                                     .primary = 1};
    const std::clock_t start = std::clock();
    pt_sb_session* session = pt_sb_alloc(nullptr);
    pt_sb_notify_error(
        session, [](int, const char*, std::uint64_t, void*) -> int { std::abort(); }, nullptr);
    for (; channels > 0; --channels) pt_sb_alloc_pevent_decoder(session, &config);
    pt_sb_init_decoders(session);
    pt_event event{.type = ptev_cbr};
    for (event.tsc = 1; event.tsc <= events; ++event.tsc) {
      pt_image* image = nullptr;
      pt_sb_event(session, &image, &event, sizeof event, nullptr, 0);
      if (image != nullptr) --switches_wanted;
    }
    pt_sb_free(session);
    if (switches_wanted != 0) std::abort();
    return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  }

 private:
  [[nodiscard]] std::string library(int number) const {
    return folder_ + "/lib" + std::to_string(number);
  }

  std::string folder_;
  std::ofstream records_;
  std::mt19937_64 random_{1};
};

double measure(const std::string& what, std::uint32_t count) {
  Bench bench;
  if (what == "channels") {
    constexpr std::uint64_t events = 50'000'000;
    bench.add(1, ~0ULL, pevent::Switch{});
    const double seconds = bench.run(count, events, 0);
    std::printf("%.1f ns an event; ", seconds * 1e9 / events);
    return seconds;
  }
  if (what == "forks") {
    bench.add(1, 1, pevent::Switch{});
    bench.add(1, 1, pevent::ItraceStart{Pid{1}, Tid{1}});
    bench.map(1, 10'000);
    for (std::uint32_t pid = 2; pid < count + 2; ++pid) {
      bench.add(1, pid, pevent::Fork{Pid{pid}, Pid{1}, Tid{pid}, Tid{1}});
      bench.add(pid, pid, pevent::Switch{});
    }
    return bench.run(1, count + 1, count + 1);
  }
  for (std::uint32_t pid = 1; pid <= count; ++pid) {
    bench.add(pid, pid, pevent::Comm{Pid{pid}, Tid{pid}, "job", pevent::misc_bit::comm_exec});
    bench.map(pid, 5);
    bench.add(pid, pid, pevent::Switch{});
    if (what == "short-lived") bench.add(pid, pid, pevent::Exit{.pid = Pid{pid}, .tid = Tid{pid}});
  }
  return bench.run(1, count, count);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string what = argc == 3 ? argv[1] : "";
  if (what != "processes" && what != "short-lived" && what != "forks" && what != "channels") {
    std::fprintf(stderr, "usage: plugin_bench processes|short-lived|forks|channels N\n");
    return 2;
  }
  const double seconds = measure(what, static_cast<std::uint32_t>(std::stoul(argv[2])));
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::printf("%.3f s, %ld MB\n", seconds, usage.ru_maxrss / 1024);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

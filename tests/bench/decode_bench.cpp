// Times ptsb beside perf, and prints a table with a row for each recording.
//
//   decode_bench [--listing] FOLDER...
#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <functional>
#include <limits>

#include "ptsb.h"
#include "sideband/edge_counts.hpp"
#include "sideband/flow.hpp"

namespace ptsb::bench {
namespace {

using Arguments = std::vector<std::string>;

struct Measured {
  double seconds = 0;
  std::uint64_t heap_kb = 0;
};

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// Resident memory that no file backs: the recording itself is only mapped.
std::uint64_t heap_kb_of(pid_t pid) {
  std::ifstream status(fmt::format("/proc/{}/status", pid));
  std::uint64_t kb = 0;
  for (std::string word; status >> word;) {
    if (word == "RssAnon:") status >> kb;
  }
  return kb;
}

// Output is thrown away.
Measured run(Arguments command) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) throw std::runtime_error("cannot make a pipe");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  // The pipe closes when the command ends, which wakes the loop below at once.
  posix_spawn_file_actions_adddup2(&actions, ends[1], 100);
  posix_spawn_file_actions_addopen(&actions, 1, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&actions, 2, "/dev/null", O_WRONLY, 0);
  std::vector<char*> argv;
  for (std::string& argument : command) argv.push_back(argument.data());
  argv.push_back(nullptr);

  const Stopwatch watch;
  pid_t pid = 0;
  const int failure = posix_spawnp(&pid, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) throw std::runtime_error("cannot run " + command[0]);
  close(ends[1]);
  Measured measured;
  for (pollfd waited{ends[0], POLLIN, 0}; poll(&waited, 1, 10) == 0;) {
    measured.heap_kb = std::max(measured.heap_kb, heap_kb_of(pid));
  }
  measured.seconds = watch.seconds();
  close(ends[0]);
  int status = 0;
  waitpid(pid, &status, 0);
  if (!WIFEXITED(status) || (WEXITSTATUS(status) != 0 && WEXITSTATUS(status) != 3)) {
    throw std::runtime_error(command[0] + " failed on this recording");
  }
  return measured;
}

using Measure = std::function<Measured()>;

// The best of several rounds. They take turns, so that a slow spell of the machine hits all alike.
template <std::size_t count>
std::array<Measured, count> best_of(const Measure (&measures)[count]) {
  constexpr double enough_seconds = 45;
  constexpr int most_rounds = 5;
  std::array<Measured, count> best;
  best.fill({std::numeric_limits<double>::infinity()});
  const Stopwatch watch;
  for (int round = 0; round < most_rounds && watch.seconds() < enough_seconds; ++round) {
    for (std::size_t at = 0; at < count; ++at) {
      const Measured next = measures[at]();
      best[at] = {std::min(best[at].seconds, next.seconds),
                  std::max(best[at].heap_kb, next.heap_kb)};
    }
  }
  return best;
}

// A folder with perf.data and sysroot/.
class Case {
 public:
  explicit Case(std::filesystem::path folder) : folder_(std::move(folder)) {}

  void print_counting() const {
    std::uint64_t instructions = 0;
    const auto [peer, one, two, opening, loop, in_c, edges, folded, profile] = best_of({
        perf({"--itrace=e"}),
        ptsb({"stat", "-j1"}),
        ptsb({"stat", "-j2"}),
        [&] { return open(); },
        [&] { return loop_over_runs(instructions); },
        [&] { return loop_in_c(instructions); },
        [&] { return count_edges(); },
        ptsb({"export", "--format", "folded", "-j1"}),
        ptsb({"profile", "-j1"}),
    });
    if (std::uint64_t truth = 0; std::ifstream(folder_ / "count") >> truth && truth != instructions)
      throw std::runtime_error(
          fmt::format("{} has {} instructions, not {}", name(), truth, instructions));
    const double speedup = one.seconds / two.seconds;
    const auto share = [whole = one.seconds](const Measured& part) { return part.seconds / whole; };
    const double serial =
        std::clamp(2 / speedup - 1, share(opening), std::max(share(opening), 1.0));
    fmt::print(
        "| `{}` | {} | {:.2f} | {:.1f}× | {:.1f}× | {:.0f}–{:.0f}% | {:.1f} | {:.1f} | {:.1f} | "
        "{:.1f} | {:.1f} | {} | {} |\n",
        name(), instructions / 1'000'000, one.seconds, share(peer), speedup, 100 * share(opening),
        100 * serial, share(loop), share(in_c), share(edges), share(folded), share(profile),
        one.heap_kb / 1024, peer.heap_kb / 1024);
  }

  void print_listing() const {
    const auto [peers_listing, listing] =
        best_of({perf({"--itrace=i1i", "-F", "tid,ip"}), ptsb({"decode", "-F", "tid,ip"})});
    const auto [peers_calls, calls] = best_of({perf({"--itrace=cr"}), ptsb({"calls"})});
    fmt::print("| `{}` | {:.0f}× | {:.0f}× |\n", name(), peers_listing.seconds / listing.seconds,
               peers_calls.seconds / calls.seconds);
  }

 private:
  [[nodiscard]] std::string name() const { return (folder_ / "").parent_path().filename(); }

  [[nodiscard]] Measure ptsb(Arguments command) const {
    command.insert(command.begin(),
                   std::filesystem::read_symlink("/proc/self/exe").replace_filename("ptsb"));
    command.push_back(folder_);
    return [command] { return run(command); };
  }

  [[nodiscard]] Measure perf(const Arguments& options) const {
    Arguments command{"perf",    "script",           "-i", folder_ / "perf.data",
                      "--symfs", folder_ / "sysroot"};
    command.insert(command.end(), options.begin(), options.end());
    return [command] { return run(command); };
  }

  [[nodiscard]] Measured open() const {
    const Stopwatch watch;
    const Flow flow(Recording::open(folder_).value(), {.jobs = 1});
    return {watch.seconds()};
  }

  [[nodiscard]] Measured count_edges() const {
    const Stopwatch watch;
    Flow flow(Recording::open(folder_).value(), {.jobs = 1});
    if (flow.fold<EdgeCounts>().edges().empty()) throw std::runtime_error(name() + " has no edges");
    return {watch.seconds()};
  }

  Measured loop_over_runs(std::uint64_t& instructions) const {
    const Stopwatch watch;
    instructions = 0;
    for (Flow flow(Recording::open(folder_).value(), {.jobs = 1});
         const Item* item = flow.next();) {
      const auto* batch = std::get_if<Batch>(item);
      if (batch == nullptr) continue;
      for (const Run& run : batch->runs) instructions += run.block->count;
    }
    return {watch.seconds()};
  }

  [[nodiscard]] Measured loop_in_c(std::uint64_t expected) const {
    const Stopwatch watch;
    ptsb_recording* recording = nullptr;
    ptsb_flow* flow = nullptr;
    const ptsb_flow_options options{.size = sizeof options, .jobs = 1, .flags = ptsb_batches};
    if (ptsb_recording_open(&recording, folder_.c_str(), nullptr) != 0 ||
        ptsb_flow_alloc(&flow, recording, &options) != 0)
      throw std::runtime_error(ptsb_last_error());
    std::uint64_t instructions = 0;
    for (ptsb_item item{sizeof item}; ptsb_flow_next(flow, &item) == 0;) {
      for (const ptsb_run& run : std::span(item.runs, item.run_count))
        instructions += run.block->count;
    }
    ptsb_flow_free(flow);
    ptsb_recording_free(recording);
    if (instructions != expected) throw std::runtime_error(name() + " has other counts in C");
    return {watch.seconds()};
  }

  std::filesystem::path folder_;
};

}  // namespace
}  // namespace ptsb::bench

int main(int argc, char** argv) try {
  const bool listing = argc > 1 && std::string_view(argv[1]) == "--listing";
  const std::vector<std::string> folders(argv + (listing ? 2 : 1), argv + argc);
  if (folders.empty()) {
    std::fputs("usage: decode_bench [--listing] FOLDER...\n", stderr);
    return 2;
  }
  std::puts(
      listing ? "| Recording | `decode -F tid,ip` | `calls` |\n| --- | --- | --- |"
              : "| Recording | Million instructions | Seconds | Against perf | Two jobs | "
                "Serial | Runs | In C | Edges | Folded | Profile | MB | perf's MB |\n"
                "| --- | --- | --- | --- | --- | --- | --- | --- | --- | --- | --- | --- | --- |");
  for (const std::string& folder : folders) {
    const ptsb::bench::Case one(folder);
    listing ? one.print_listing() : one.print_counting();
    std::fflush(stdout);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "decode_bench: %s\n", error.what());
  return 1;
}

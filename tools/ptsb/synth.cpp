// ptsb synth: records a real program with no Intel PT, by single-stepping it.
#include <fmt/format.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <filesystem>

#include "command.hpp"
#include "messages.hpp"
#include "sideband/stepper.hpp"
#include "terminal.hpp"

namespace ptsb::cli {
namespace {

volatile std::sig_atomic_t asked_to_stop = 0;

// SA_RESTART is left out, so that the signal also ends a wait for a sleeping program.
void stop_on(int signal) {
  struct sigaction action {};
  action.sa_handler = [](int) { asked_to_stop = 1; };
  sigaction(signal, &action, nullptr);
}

template <class Number>
void take(const std::optional<std::uint64_t>& given, Number& option) {
  // A value that is too large is clamped and not truncated, so that the Story refuses it.
  constexpr std::uint64_t largest = std::numeric_limits<Number>::max();
  if (given) option = static_cast<Number>(std::min(*given, largest));
}

class SynthCommand : public Command {
 public:
  Synopsis synopsis() override {
    return {
        "synth",
        "Record a program with no Intel PT hardware, by single-stepping it",
        "ptsb synth -o run -- ls -l",
        {{"COMMAND", &stepping_.command, "The program and its arguments", "", {}, true},
         {"-o,--output", &folder_, "Gets perf.data, sysroot/ and expected.txt", "DIR", {}, true},
         {"--max-instructions", &stepping_.max_instructions, "Stop after this many", "N"},
         {"--mode",
          &mode_,
          "Whose trace a buffer holds",
          "MODE",
          {"per-cpu", "per-thread", "cpu-wide"}},
         {"--cpus", &cpus_, "Simulated CPUs (default 4)", "N"},
         {"--snapshot", &snapshot_, "Keep only this much trace of each buffer", "BYTES"},
         {"--timing", &timing_, "Timing packets (default mtc)", "KIND", {"tsc", "mtc", "cyc"}},
         {"--mtc-period", &mtc_period_, "An MTC every 2^N crystal ticks (default 3)", "N"},
         {"--psb-period", &psb_period_, "Trace between PSBs (default 4096)", "BYTES"},
         {"--noretcomp", &no_return_compression_, "Do not compress returns"},
         {"--pipe", &pipe_, "Write perf.data in its pipe form"},
         {"--seed", &seed_, "Decides which CPU a thread gets", "N"},
         {"--repeatable", &stepping_.repeatable,
          "Fixed addresses, ids counted from 1000, and waits that take no time"},
         {"--rename", &renamings_,
          "Record paths that start with OLD under NEW, or with no NEW not at all", "OLD=NEW"}}};
  }

  Status run() override {
    for (const std::string& renaming : renamings_) {
      const std::size_t sign = renaming.find('=');
      if (sign == 0 || sign == std::string::npos) throw UsageError("--rename takes OLD=NEW");
      stepping_.renamings.push_back({renaming.substr(0, sign), renaming.substr(sign + 1)});
    }
    const synth::Options options = recording_options();
    std::error_code ignored;
    const bool had_folder = std::filesystem::exists(folder_, ignored);
    try {
      return report(record(options));
    } catch (...) {
      if (!had_folder) std::filesystem::remove(folder_, ignored);  // only if it is empty
      throw;
    }
  }

 private:
  synth::Stepped record(const synth::Options& options) {
    synth::Story story = begin_story(options);
    ProgressBar progress;
    stepping_.go_on = [&progress](std::uint64_t instructions) {
      progress.update(instructions, "instructions");
      return asked_to_stop == 0;
    };
    stop_on(SIGINT);
    stop_on(SIGTERM);
    const synth::Stepped stepped = synth::step_command(stepping_, options, story);
    story.finish();
    return stepped;
  }

  [[nodiscard]] synth::Options recording_options() const {
    synth::Options options{.pipe = pipe_, .return_compression = !no_return_compression_};
    if (mode_ == "per-thread") options.mode = synth::Mode::per_thread;
    if (mode_ == "cpu-wide") options.mode = synth::Mode::cpu_wide;
    if (timing_ == "tsc") options.timing = synth::Timing::tsc;
    if (timing_ == "cyc") options.timing = synth::Timing::cyc;
    take(cpus_, options.cpus);
    take(snapshot_, options.snapshot_size);
    take(mtc_period_, options.mtc_period);
    take(psb_period_, options.psb_period);
    take(seed_, options.seed);
    if (snapshot_ && *snapshot_ < 2 * options.psb_period) {
      throw UsageError("a snapshot must hold two PSB periods; raise it, or lower --psb-period");
    }
    return options;
  }

  [[nodiscard]] synth::Story begin_story(const synth::Options& options) const {
    try {
      return {options, folder_};
    } catch (const synth::StoryError& error) {
      throw UsageError(error.what());
    }
  }

  [[nodiscard]] Status report(const synth::Stepped& stepped) const {
    const int status = stepped.wait_status.value_or(0);
    const std::string ending = stepped.cut_short ? "was stopped"
                               : WIFEXITED(status)
                                   ? fmt::format("exited with status {}", WEXITSTATUS(status))
                                   : fmt::format("was killed by signal {} ({})", WTERMSIG(status),
                                                 strsignal(WTERMSIG(status)));
    say(fmt::format(
        "the command {}; {} holds a synthetic recording of {} instructions in {} thread{}", ending,
        folder_, stepped.instructions, stepped.threads, stepped.threads == 1 ? "" : "s"));
    if (stepped.fileless_instructions != 0) {
      say(
          fmt::format("the code at {} addresses is in no saved file, as with a JIT that writes no "
                      "jitdump, or was moved by mremap; "
                      "expected.txt lists it, but a decoder cannot follow it",
                      stepped.fileless_instructions));
    }
    if (stepped.unexplained_jumps != 0) {
      say(
          fmt::format("{} steps did not lead where their instruction does; each is recorded as an "
                      "interrupt, and that instruction is missing",
                      stepped.unexplained_jumps));
    }
    const bool whole = stepped.fileless_instructions == 0 && stepped.unexplained_jumps == 0;
    return whole ? Status::complete : Status::incomplete;
  }

  synth::Stepping stepping_;
  std::string folder_, mode_, timing_;
  std::vector<std::string> renamings_;
  std::optional<std::uint64_t> cpus_, snapshot_, mtc_period_, psb_period_, seed_;
  bool no_return_compression_ = false, pipe_ = false;
};

const Registered<SynthCommand> registered_synth;

}  // namespace
}  // namespace ptsb::cli

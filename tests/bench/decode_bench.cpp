// Times ptsb beside perf and beside a bare libipt loop, on any recording.
//
//   decode_bench [--listing] PERF_DATA SYSROOT
#include <fcntl.h>
#include <fmt/format.h>
#include <intel-pt.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <map>

#include "place/decoder_follower.hpp"
#include "recording/access.hpp"
#include "sideband/flow.hpp"
#include "sideband/raw_trace.hpp"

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

// Output is thrown away. With `first_output`, the clock and the command stop when there is some.
Measured run(Arguments command, bool first_output = false) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) throw std::runtime_error("cannot make a pipe");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  // The pipe closes when the command ends, which wakes the loop below at once.
  posix_spawn_file_actions_adddup2(&actions, ends[1], first_output ? 1 : 100);
  if (!first_output) posix_spawn_file_actions_addopen(&actions, 1, "/dev/null", O_WRONLY, 0);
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
  for (pollfd waited{ends[0], POLLIN, 0}; poll(&waited, 1, 20) == 0;) {
    measured.heap_kb = std::max(measured.heap_kb, heap_kb_of(pid));
  }
  measured.seconds = watch.seconds();
  close(ends[0]);
  int status = 0;
  waitpid(pid, &status, 0);
  if (!first_output &&
      (!WIFEXITED(status) || (WEXITSTATUS(status) != 0 && WEXITSTATUS(status) != 3))) {
    throw std::runtime_error(command[0] + " failed on this recording");
  }
  return measured;
}

// Short runs are repeated, and the best is kept.
template <class Measure>
Measured best_of(const Measure& measure) {
  Measured best = measure();
  for (double spent = best.seconds, runs = 1; spent < 6 && runs < 5; ++runs) {
    const Measured next = measure();
    spent += next.seconds;
    best = {std::min(best.seconds, next.seconds), std::max(best.heap_kb, next.heap_kb)};
  }
  return best;
}

// Counts instructions with libipt's block decoder and nothing else. A first pass, which is not
// timed, finds the image to use after each event.
class BareLibipt {
 public:
  explicit BareLibipt(const Recording& recording) : recording_(recording) {
    pt_iscache_set_limit(sections_.get(), 1ULL << 30);
    for (std::uint32_t buffer = 0; buffer < recording.buffers().size(); ++buffer) {
      Buffer& kept = buffers_.emplace_back(Buffer{trace_bytes(recording, buffer), {}});
      flow::DecoderFollower follower(flow::timeline_of(recording), flow::config_of(recording),
                                     flow::code_of(recording), flow::traces_of(recording), buffer);
      std::map<flow::ImageCode, pt_image*> images;
      decode(kept, [&](std::uint64_t offset, Address address) {
        const flow::DecoderEvent enable{
            .start_event = flow::StartEvent::enabled, .address = address, .offset = offset};
        const flow::ImageCode code = follower.see(enable).value_or(flow::ThreadAndCode{}).code;
        if (!images.contains(code)) images[code] = image_of(code);
        return kept.images.emplace_back(images[code]);
      });
    }
  }

  Measured measure() {
    const Stopwatch watch;
    instructions = 0;
    for (Buffer& buffer : buffers_) {
      decode(buffer, [image = buffer.images.begin()](auto, auto) mutable { return *image++; });
    }
    return {watch.seconds()};
  }

  std::uint64_t instructions = 0;

 private:
  struct Buffer {
    std::vector<std::uint8_t> trace;
    std::vector<pt_image*> images;
  };

  pt_image* image_of(const flow::ImageCode& code) {
    pt_image* image = images_.emplace_back(pt_image_alloc(nullptr), pt_image_free).get();
    flow::for_each_range(flow::code_of(recording_), code, [&](const code::CodeRange& range) {
      if (range.file == nullptr) return;
      const int id = pt_iscache_add_file(sections_.get(), range.file->path.c_str(), range.offset,
                                         range.end - range.begin, raw(range.begin));
      pt_image_add_cached(image, sections_.get(), id, nullptr);
    });
    return image;
  }

  template <class ImageAt>
  void decode(Buffer& buffer, ImageAt image_at) {
    pt_config config = decoder_config(recording_);
    config.begin = buffer.trace.data();
    config.end = config.begin + buffer.trace.size();
    pt_block_decoder* decoder = pt_blk_alloc_decoder(&config);
    for (int status = 0;
         decoder != nullptr && (status = pt_blk_sync_forward(decoder)) != -pte_eos;) {
      while (status >= 0) {
        pt_block block;
        pt_event event;
        if ((status & pts_event_pending) == 0) {
          status = pt_blk_next(decoder, &block, sizeof block);
          instructions += block.ninsn;
          continue;
        }
        std::uint64_t offset = 0;
        pt_blk_get_offset(decoder, &offset);
        status = pt_blk_event(decoder, &event, sizeof event);
        if (status >= 0 && event.type == ptev_enabled && event.status_update == 0) {
          pt_blk_set_image(decoder, image_at(offset, Address{event.variant.enabled.ip}));
        }
      }
    }
    pt_blk_free_decoder(decoder);
  }

  const Recording& recording_;
  std::unique_ptr<pt_image_section_cache, void (*)(pt_image_section_cache*)> sections_{
      pt_iscache_alloc(nullptr), pt_iscache_free};
  std::vector<std::unique_ptr<pt_image, void (*)(pt_image*)>> images_;
  std::vector<Buffer> buffers_;
};

void compare(const std::string& file, const std::string& sysroot, bool listing) {
  const Recording recording = Recording::open(file, {.sysroot = sysroot}).value();
  std::uint64_t instructions = 0;
  for (Flow flow(recording); const Item* item = flow.next();) {
    if (const auto* batch = std::get_if<Batch>(item)) instructions += batch->instructions;
  }
  const std::string tool = std::filesystem::read_symlink("/proc/self/exe").replace_filename("ptsb");
  const auto with_input = [&](Arguments command) {
    command.insert(command.end(), {"-i", file, "--symfs", sysroot});
    if (command[0] == "ptsb") command[0] = tool;
    return command;
  };
  const auto row = [&](const std::string& name, const Measured& measured, double beside) {
    fmt::print("{:<42} {:>8.3f} {:>10.0f} {:>8} {:>7.2f}\n", name, measured.seconds,
               static_cast<double>(instructions) / measured.seconds / 1e6, measured.heap_kb / 1024,
               (beside != 0 ? beside : measured.seconds) / measured.seconds);
    std::fflush(stdout);
    return measured.seconds;
  };
  const auto time = [&](const Arguments& command, double beside = 0) {
    return row(fmt::format("{}{}", beside != 0 ? "  " : "", fmt::join(command, " ")),
               best_of([&] { return run(with_input(command)); }), beside);
  };

  fmt::print("{}: {} instructions\n{:<42} {:>8} {:>10} {:>8} {:>7}\n", file, instructions, "",
             "seconds", "M insn/s", "heap MB", "speed");
  const double perf = time({"perf", "script", "--itrace=e"});
  time({"ptsb", "stat", "-j1"}, perf);
  time({"ptsb", "stat"}, perf);
  BareLibipt bare(recording);
  const double libipt = row("bare libipt", best_of([&] { return bare.measure(); }), 0);
  if (bare.instructions != instructions) fmt::print("  (it counts {})\n", bare.instructions);
  time({"ptsb", "stat", "-j1", "--walker", "libipt"}, libipt);
  if (listing) {
    time({"ptsb", "decode", "-F", "tid,ip"},
         time({"perf", "script", "--itrace=i1i", "-F", "tid,ip"}));
    time({"ptsb", "calls"}, time({"perf", "script", "--itrace=cr"}));
  }
  fmt::print("first line of ptsb decode: {:.3f} s\n",
             best_of([&] {
               return run(with_input({"ptsb", "decode"}), true);
             }).seconds);
}

}  // namespace
}  // namespace ptsb::bench

int main(int argc, char** argv) try {
  const bool listing = argc == 4 && std::string_view(argv[1]) == "--listing";
  if (argc != 3 && !listing) {
    std::fputs("usage: decode_bench [--listing] PERF_DATA SYSROOT\n", stderr);
    return 2;
  }
  ptsb::bench::compare(argv[argc - 2], argv[argc - 1], listing);
} catch (const std::exception& error) {
  std::fprintf(stderr, "decode_bench: %s\n", error.what());
  return 1;
}

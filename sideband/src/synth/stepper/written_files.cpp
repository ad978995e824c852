#include "synth/stepper/written_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <ctime>
#include <tuple>

#include "synth/memory.hpp"

namespace ptsb::synth {
namespace {

using pevent::support::Descriptor;

// O_PATH opens no device and waits for no FIFO.
Descriptor hold_file(const std::string& path, int flags, struct stat& status) {
  Descriptor file(::open(path.c_str(), O_PATH | O_CLOEXEC | flags));
  return file && ::fstat(file.get(), &status) == 0 ? std::move(file) : Descriptor();
}

bool read_final_content(WrittenFile& file) {
  try {
    file.content = file_bytes("/proc/self/fd/" + std::to_string(file.descriptor.get()));
    return true;
  } catch (const pevent::Exception&) {
    return false;
  }
}

bool is_in_its_file(const GeneratedInstruction& instruction) {
  if (instruction.file == nullptr) return false;
  const pevent::Bytes content = instruction.file->content;
  return instruction.offset + instruction.bytes.size() <= content.size() &&
         std::ranges::equal(content.subspan(instruction.offset, instruction.bytes.size()),
                            instruction.bytes);
}

}  // namespace

WrittenFiles::WrittenFiles(Story& story, const Options& options)
    : story_(story), clock_(options.clock) {
  ::clock_gettime(CLOCK_REALTIME_COARSE, &started_);  // the clock that files are stamped with
}

WrittenFile* WrittenFiles::watch(const std::string& real_path, const std::string& recorded_path) {
  struct stat status {};
  Descriptor file = hold_file(real_path, 0, status);
  if (!file || !S_ISREG(status.st_mode)) return nullptr;
  files_.push_back({recorded_path, std::move(file)});
  return &files_.back();
}

// Anyone can put a file or a link in /tmp, and an earlier process may have had this pid.
void WrittenFiles::look_for_perf_map(const std::string& real_path, Pid pid) {
  const auto is_ours = [](const struct stat& status) {
    return status.st_uid == 0 || status.st_uid == ::geteuid();
  };
  struct stat status {};
  Descriptor file = hold_file(real_path, O_NOFOLLOW, status);
  if (file && is_ours(status) && S_ISLNK(status.st_mode)) file = hold_file(real_path, 0, status);
  if (!file || !is_ours(status) || !S_ISREG(status.st_mode)) return;
  if (std::tie(status.st_mtim.tv_sec, status.st_mtim.tv_nsec) <
      std::tie(started_.tv_sec, started_.tv_nsec))
    return;
  perf_maps_[pid] = {"/tmp/perf-" + std::to_string(raw(pid)) + ".map", std::move(file)};
}

void WrittenFiles::note_size(WrittenFile& jitdump) {
  struct stat status {};
  if (::fstat(jitdump.descriptor.get(), &status) != 0) return;
  const auto size = static_cast<std::uint64_t>(status.st_size);
  jitdump.grew_to.erase(jitdump.grew_to.upper_bound(size), jitdump.grew_to.end());
  jitdump.grew_to.try_emplace(size, story_.now());
}

std::uint64_t WrittenFiles::save() {
  for (auto& [pid, map] : perf_maps_) {
    if (read_final_content(map)) story_.saves(map.path, std::move(map.content));
  }
  std::vector<WrittenFile*> readable;
  for (WrittenFile& file : files_) {
    if (read_final_content(file)) readable.push_back(&file);
  }
  std::vector<bool> found(generated_.size());
  std::transform(generated_.begin(), generated_.end(), found.begin(), is_in_its_file);
  for (WrittenFile* file : readable) {
    if (names_jitdump(file->path)) judge_by(*file, translate(*file), found);
    story_.saves(file->path, std::move(file->content));
  }
  return static_cast<std::uint64_t>(std::count(found.begin(), found.end(), false));
}

// A writer that buffers its records writes them after their code has run. So the time of writing
// is used only for a timestamp that came from no known clock.
std::vector<LoggedCode> WrittenFiles::translate(WrittenFile& jitdump) const {
  const auto time = [&](std::uint64_t timestamp, std::uint64_t end) {
    const auto written = jitdump.grew_to.lower_bound(end);
    return readings_.time_of(timestamp).value_or(written != jitdump.grew_to.end() ? written->second
                                                                                  : story_.now());
  };
  const auto id = [&](std::uint32_t real) { return ids_.contains(real) ? ids_.at(real) : real; };
  return translate_jitdump(jitdump.content, {clock_, time, id});
}

// Where a jitdump has code at the time, that is what a decoder takes.
void WrittenFiles::judge_by(const WrittenFile& jitdump, const std::vector<LoggedCode>& logged,
                            std::vector<bool>& found) const {
  std::vector<std::pair<Time, std::size_t>> asked;
  for (std::size_t index = 0; index < generated_.size(); ++index) {
    for (const JitSource& source : generated_[index].jitdumps) {
      if (source.dump == &jitdump)
        asked.emplace_back(std::min(generated_[index].time, source.until), index);
    }
  }
  std::ranges::sort(asked);
  Memory memory;
  auto next = logged.begin();
  for (const auto& [time, index] : asked) {
    for (; next != logged.end() && next->time <= time; ++next)
      memory.write(next->address, next->code);
    const GeneratedInstruction& instruction = generated_[index];
    Code buffer(instruction.bytes.size());
    const pevent::Bytes code = memory.read(instruction.address, buffer);
    if (!code.empty()) found[index] = std::ranges::equal(code, instruction.bytes);
  }
}

}  // namespace ptsb::synth

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "recording/access.hpp"
#include "recording/parts.hpp"

namespace ptsb {
namespace {

namespace fs = std::filesystem;

code::RecordedFacts facts_of(const pevent::Reader& reader, const std::string& path) {
  code::RecordedFacts facts{.kcore_dir = reader.kcore_dir(),
                            .kernel_release = std::string(reader.features().os_release),
                            .hostname = std::string(reader.features().hostname)};
  struct stat status {};
  const std::string data = fs::is_directory(path) ? path + "/data" : path;
  if ((path == "-" ? ::fstat(STDIN_FILENO, &status) : ::stat(data.c_str(), &status)) == 0 &&
      S_ISREG(status.st_mode)) {
    facts.written = code::change_time(status);
  }
  if (path != "-") facts.folder = fs::absolute(path).parent_path();
  for (const pevent::BuildId& entry : reader.features().build_ids) {
    const int cpumode = entry.misc & pevent::misc_bit::cpumode_mask;
    if (cpumode >= pevent::misc_bit::guest_kernel) continue;
    facts.build_ids.push_back({std::string(entry.filename),
                               {entry.id.begin(), entry.id.end()},
                               cpumode == pevent::misc_bit::user});
  }
  return facts;
}

code::RecordedFacts with_mapped_ends(code::RecordedFacts facts, const flow::Sideband& sideband) {
  for (const flow::SidebandRecord& record : sideband.records) {
    const auto* mapped = std::get_if<model::Mapped>(&record.change);
    if (mapped == nullptr || !mapped->origin->executable || !mapped->origin->build_id.empty())
      continue;
    const model::Origin& origin = *mapped->origin;
    if (origin.backing != model::Backing::file) continue;
    facts.mapped_ends[origin.name].insert(origin.offset + (origin.end - origin.begin));
  }
  return facts;
}

std::optional<std::vector<model::Mapping>> last_mappings(const flow::Timeline& timeline, Pid pid) {
  const flow::Program* program = timeline.program_at(pid, flow::last_tick);
  if (program == nullptr) return {};
  std::vector<model::Mapping> all;
  program->mapped.last().space.for_each(
      [&](const model::Mapping& mapping) { all.push_back(mapping); });
  return all;
}

MappedRange range_of(Pid pid, const model::Mapping& mapping) {
  const model::Origin& origin = *mapping.origin;
  return {pid,         mapping.begin, mapping.end,         mapping.offset_of(mapping.begin),
          origin.name, origin.time,   origin.record_offset};
}

// `inherits`: the first version is a copy of the parent's.
void add_changes(Pid pid, const flow::History& history, bool inherits, Address address,
                 std::vector<AddressChange>& changes) {
  using Kind = AddressChange::Kind;
  const model::Mapping* before = nullptr;
  for (const flow::Version& version : history.versions()) {
    const model::Mapping* now = version.space.find(address);
    if (now != nullptr && (before == nullptr || before->origin != now->origin)) {
      changes.push_back({inherits && &version == &history[0] ? Kind::inherited : Kind::mapped,
                         version.time, version.record_offset, range_of(pid, *now)});
    }
    before = now;
  }
}

void add_changes(const flow::ProcessLife& process, flow::History flow::Program::*layer,
                 Address address, std::vector<AddressChange>& changes) {
  const model::Mapping* left = nullptr;  // by the program before
  for (const flow::Program* program : process.programs) {
    if (const flow::Version& exec = program->mapped[0]; left != nullptr) {
      changes.push_back({AddressChange::Kind::dropped_by_exec, exec.time, exec.record_offset,
                         range_of(process.pid, *left)});
    }
    const flow::History& history = program->*layer;
    add_changes(process.pid, history, program->start == flow::Program::Start::fork, address,
                changes);
    left = history.last().space.find(address);
  }
}

}  // namespace

Recording::Parts::Parts(std::optional<pevent::Reader> source, RawRecording raw_source,
                        flow::Contents contents, const CodeSearch& search,
                        const code::RecordedFacts& facts)
    : reader(std::move(source)),
      raw(std::move(raw_source)),
      record_bytes(std::move(contents.record_bytes)),
      config(std::move(contents.config)),
      damage(std::move(contents.damage)),
      cut(contents.sideband.cut),
      sysroot(search.sysroot),
      code(search, with_mapped_ends(facts, contents.sideband)) {
  raw.config = &config.libipt;
  std::vector<flow::BufferId> ids;
  ids.reserve(contents.buffers.size());
  for (const auto& buffer : contents.buffers) ids.push_back(buffer.id);
  put_in_order(contents.sideband);
  timeline = std::make_unique<flow::Timeline>(contents.sideband, ids, config.time, code);
  code.check_core([&](Pid pid) { return last_mappings(*timeline, pid); });
  for (const auto& buffer : contents.buffers) {
    traces.emplace_back(buffer.chunks, timeline->schedules.at(buffer.id), config, cut,
                        reader ? &*reader : nullptr);
    buffers.push_back({buffer.id.cpu, buffer.id.tid, traces.back().size()});
  }
}

namespace {

// A path that does not exist, and sideband past a limit, are refused by throwing.
template <class... Arguments>
pevent::Result<std::shared_ptr<const Recording::Parts>> make_parts(const std::string& file,
                                                                   Arguments&&... arguments) {
  try {
    return std::shared_ptr<const Recording::Parts>(
        std::make_shared<Recording::Parts>(std::forward<Arguments>(arguments)...));
  } catch (const pevent::Exception& refusal) {
    pevent::Error error = refusal.error();
    if (error.file.empty()) error.file = file;
    return error;
  } catch (const std::runtime_error& error) {
    return pevent::Error{.code = pevent::ErrorCode::io, .cause = error.what()};
  }
}

}  // namespace

pevent::Result<Recording> Recording::open(const std::string& path, const CodeSearch& search) {
  std::string file = path;
  CodeSearch where = search;
  std::error_code ignored;
  const fs::file_status inside = fs::status(fs::path(path) / "perf.data", ignored);
  if (path != "-" && fs::exists(inside) && !fs::is_other(inside)) {
    file = fs::path(path) / "perf.data";
    const fs::path sysroot = fs::path(path) / "sysroot";
    if (where.sysroot.empty() && fs::is_directory(sysroot, ignored)) where.sysroot = sysroot;
  }
  auto reader = pevent::Reader::open(file);
  if (!reader) return reader.error();
  auto contents = flow::read_contents(*reader, false);
  if (!contents) return contents.error();
  const code::RecordedFacts facts = facts_of(*reader, file);
  const auto parts =
      make_parts(file, std::move(*reader), RawRecording{}, std::move(*contents), where, facts);
  if (!parts) return parts.error();
  return Recording(*parts);
}

pevent::Result<Recording> Recording::from_raw(const RawRecording& raw, const CodeSearch& search) {
  const auto parts = make_parts("", std::nullopt, raw, flow::read_contents(raw, false), search,
                                code::RecordedFacts{});
  if (!parts) return parts.error();
  return Recording(*parts);
}

std::span<const TraceBuffer> Recording::buffers() const { return parts_->buffers; }
const pevent::Reader* Recording::file() const {
  return parts_->reader ? &*parts_->reader : nullptr;
}
std::span<const pevent::Error> Recording::damage() const { return parts_->damage; }
std::vector<std::string> Recording::warnings() const { return parts_->code.warnings(); }

std::vector<Thread> Recording::threads() const {
  std::vector<Thread> all;
  all.reserve(parts_->timeline->threads.size());
  for (const flow::ThreadLife& life : parts_->timeline->threads) all.push_back(life.thread);
  return all;
}

std::vector<MappedRange> Recording::mappings(Pid pid, std::optional<Time> time) const {
  const flow::Timeline& timeline = *parts_->timeline;
  const flow::Tick tick = time && timeline.timed ? flow::Tick{raw(*time)} : flow::last_tick;
  std::vector<MappedRange> ranges;
  const auto add = [&](const flow::History& history) {
    history.at(tick).space.for_each([&](const model::Mapping& mapping) {
      if (mapping.origin->executable) ranges.push_back(range_of(pid, mapping));
    });
  };
  if (pid == no_pid) {
    add(timeline.kernel);
  } else if (const flow::Program* program = timeline.program_at(pid, tick);
             program != nullptr && program->began().tick <= tick) {
    add(program->mapped);
    add(program->jit);
  }
  std::stable_sort(ranges.begin(), ranges.end(),
                   [](auto& a, auto& b) { return a.begin < b.begin; });
  return ranges;
}

std::vector<AddressChange> Recording::history(Pid pid, Address address) const {
  const flow::Timeline& timeline = *parts_->timeline;
  std::vector<AddressChange> changes;
  if (pid == no_pid) add_changes(pid, timeline.kernel, false, address, changes);
  if (const auto lives = timeline.processes_by_pid.find(pid);
      lives != timeline.processes_by_pid.end()) {
    for (const flow::ProcessLife* life : lives->second) {
      add_changes(*life, &flow::Program::mapped, address, changes);
      add_changes(*life, &flow::Program::jit, address, changes);
    }
  }
  std::stable_sort(changes.begin(), changes.end(),
                   [](auto& a, auto& b) { return a.time < b.time; });
  return changes;
}

namespace flow {

const Timeline& timeline_of(const Recording& recording) { return *recording.parts().timeline; }
const TraceConfig& config_of(const Recording& recording) { return recording.parts().config; }
const code::CodeFinder& code_of(const Recording& recording) { return recording.parts().code; }
std::span<const BufferTrace> traces_of(const Recording& recording) {
  return recording.parts().traces;
}
bool is_cut(const Recording& recording) { return recording.parts().cut; }

}  // namespace flow
}  // namespace ptsb

// Builds a recording's contents in steps, each using only those before it: sort the sideband, build
// the timeline, set up the code finder, join the traces.
#include "recording/parts.hpp"

#include <algorithm>

#include "code/early_search.hpp"
#include "recording/access.hpp"
#include "recording/code_facts.hpp"

namespace ptsb::flow {
namespace {

// About the median of the records' times, which one damaged record cannot move far.
Time median_time(const Sideband& ordered) {
  const auto count_of = [](const SidebandRecord& record) -> std::uint64_t {
    return record.timing.tick != Tick{0} ? 1 + record.packed.count : 0;
  };
  std::uint64_t all = 0, passed = 0;
  for (const SidebandRecord& record : ordered.records) all += count_of(record);
  for (const SidebandRecord& record : ordered.records) {
    passed += count_of(record);
    if (passed > all / 2) return Time{raw(record.timing.tick)};
  }
  return {};
}

code::RecordedLayout layout_of(const Timeline& timeline) {
  return {.kernel = timeline.kernel_image ? *timeline.kernel_image : model::Origin{},
          .patches = timeline.kernel_patches,
          .last_mappings = [&](Pid pid) -> std::optional<std::vector<model::Mapping>> {
            const Program* program = timeline.program_at(pid, last_tick);
            if (program == nullptr) return {};
            std::vector<model::Mapping> all;
            program->mapped.last().space.for_each(
                [&](const model::Mapping& mapping) { all.push_back(mapping); });
            return all;
          }};
}

}  // namespace

Parts::Parts(Draft draft, const CodeSearch& search)
    : file(std::move(draft.file)),
      copies(std::move(draft.copies)),
      config(std::move(draft.config)),
      read_log(std::move(draft.read_log)),
      damage(std::move(draft.damage)),
      cut(draft.sideband.cut) {
  Sideband& sideband = draft.sideband;
  add_code_facts(sideband, draft.facts);
  auto early = std::make_unique<code::EarlySearch>(search, std::move(draft.facts));
  put_in_order(sideband);
  if (draft.log) {
    draft.log->note_effects(sideband);
    read_log = [log = draft.log] { return log; };
  }
  if (sideband.timed && config.time) config.some_tsc = config.time->to_tsc(median_time(sideband));

  std::vector<BufferId> ids;
  ids.reserve(draft.buffers.size());
  for (const Draft::Buffer& buffer : draft.buffers) ids.push_back(buffer.id);
  timeline = std::make_unique<Timeline>(
      sideband, ids, config.time,
      JitSources{[&](const model::Origin& dump) { return early->jit.loads(dump); },
                 [&](const model::Origin& file) { return early->user.is_linked_code(file); },
                 [&](const model::Origin& file, const model::Mapping& load) {
                   return early->holds_other_code(file, load);
                 }});
  code = std::make_unique<code::CodeFinder>(std::move(early), layout_of(*timeline));

  for (const Draft::Buffer& buffer : draft.buffers) {
    traces.emplace_back(buffer.chunks, timeline->schedules.at(buffer.id), config, cut, file.get());
    buffers.push_back({buffer.id.cpu, buffer.id.tid, traces.back().size()});
  }
}

const Parts& parts_of(const Recording& recording) { return *recording.parts_; }

const Timeline& timeline_of(const Recording& recording) { return *parts_of(recording).timeline; }
const TraceConfig& config_of(const Recording& recording) { return parts_of(recording).config; }
const code::CodeFinder& code_of(const Recording& recording) { return *parts_of(recording).code; }
std::shared_ptr<const RecordLog> read_log(const Recording& recording) {
  return parts_of(recording).read_log();
}
std::span<const BufferTrace> traces_of(const Recording& recording) {
  return parts_of(recording).traces;
}
bool is_cut(const Recording& recording) { return parts_of(recording).cut; }

}  // namespace ptsb::flow

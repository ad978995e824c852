#include "deliver/lone_events.hpp"

#include "place/interval.hpp"

namespace ptsb::flow {

const Slice* only_slice_during(const Schedule& schedule, const Interval& when, bool in_user_code) {
  const Slice* found = nullptr;
  for (const Slice& slice : slices_during(schedule, when.earliest, when.latest_begin)) {
    if (std::min(slice.latest, slice.stopped) <= when.earliest) continue;
    if (slice.thread != nullptr && !slice.thread->traced) continue;
    if (in_user_code && (slice.user_end <= when.earliest || slice.user_begin > when.latest_begin ||
                         (slice.thread != nullptr && slice.thread->thread.tid == Tid{0}))) {
      continue;
    }
    if (found != nullptr && (found->thread != slice.thread || !in_user_code)) return nullptr;
    if (found == nullptr) found = &slice;
  }
  return found;
}

std::optional<CodeView> code_during(const Timeline& timeline, const ThreadLife& thread,
                                    const Interval& when, Address address) {
  // Code that is mapped only later was not what ran, so the newest version that has any will do.
  std::optional<CodeView> found;
  const ProcessLife& process = *thread.process;
  for (std::size_t i = process.program_at(when.earliest); i <= process.program_at(when.latest_end);
       ++i) {
    CodeView oldest{process.programs[i], &timeline.kernel}, newest = oldest;
    for (const Layer layer : all_layers) {
      const VersionRange range = oldest.history(layer)->during(when, 0);
      oldest.versions[layer] = range.oldest;
      newest.versions[layer] = range.newest;
    }
    for (const CodeView& view : {oldest, newest}) {
      const model::Mapping* mapping = view.mapping_at(address);
      if (mapping == nullptr) continue;
      const model::Origin* known = found ? found->mapping_at(address)->origin.get() : nullptr;
      if (known != nullptr && !model::same_code(*known, *mapping->origin)) return {};
      found = view;
    }
  }
  return found;
}

}  // namespace ptsb::flow

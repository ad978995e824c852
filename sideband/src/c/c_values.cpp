#include "c/c_values.hpp"

#include <algorithm>

namespace ptsb::c {
namespace {

template <class Ours, class Theirs>
std::vector<Ours> list_of(const Theirs* values, std::size_t count, const auto& convert) {
  if (values == nullptr && count != 0) throw pevent::Exception({.cause = "a list is null"});
  std::vector<Ours> list(count);
  std::transform(values, values + count, list.begin(), convert);
  return list;
}

template <class Id>
std::vector<Id> ids_of(const std::uint32_t* numbers, std::size_t count) {
  return list_of<Id>(numbers, count, [](std::uint32_t number) { return Id{number}; });
}

}  // namespace

FlowOptions options_of(const ptsb_flow_options* given) {
  const ptsb_flow_options options = plugin::read_gated(given);
  const auto bound = [](std::uint64_t time) {
    return time != 0 ? std::optional(Time{time}) : std::nullopt;
  };
  return {.pids = ids_of<Pid>(options.pids, options.pid_count),
          .tids = ids_of<Tid>(options.tids, options.tid_count),
          .cpus = ids_of<Cpu>(options.cpus, options.cpu_count),
          .comms = list_of<std::string>(options.comms, options.comm_count, plugin::or_empty),
          .from = bound(options.from),
          .to = bound(options.to),
          .sideband_events = (options.flags & ptsb_sideband_events) != 0,
          .walker = (options.flags & ptsb_libipt_walker) != 0 ? Walker::libipt : Walker::graph,
          .jobs = options.jobs,
          .for_call_stacks = (options.flags & ptsb_call_stacks) != 0};
}

CodePoint point_of(const ptsb_point& point) {
  return {Address{point.address}, reinterpret_cast<const CodeFile*>(point.file), point.offset,
          Pid{point.pid}};
}

ptsb_point to_c(const CodePoint& point) {
  return {raw(point.address), reinterpret_cast<const ptsb_file*>(point.file), point.offset,
          raw(point.process)};
}

ptsb_frame to_c(const Frame& frame) {
  return {.function = frame.function->name.c_str(),
          .kind = c_name(frame.kind),
          .at = to_c(frame.at),
          .entered = raw(frame.entered.time),
          .flags = flag_if(frame.uncertain, ptsb_frame_uncertain) |
                   flag_if(frame.before_gap, ptsb_frame_before_gap)};
}

ptsb_completeness to_c(const Completeness& completeness) {
  return {.is_complete = flag_if(completeness.is_complete(), 1),
          .damage = completeness.damage.size(),
          .losses = completeness.losses(),
          .uncertain = completeness.uncertain(),
          .instructions = completeness.instructions};
}

std::function<void(const Flow&)> reports_to(ptsb_completeness* completeness) {
  if (completeness == nullptr) return {};
  return [completeness](const Flow& flow) {
    plugin::write_gated(completeness, to_c(flow.completeness()));
  };
}

}  // namespace ptsb::c

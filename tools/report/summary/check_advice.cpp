#include <algorithm>

#include "report/summary/check.hpp"

namespace ptsb::report {

std::string_view remedy_for(Doubt doubt) {
  switch (doubt) {
    case Doubt::none:
      break;
    case Doubt::thread:
      return "Record with --switch-events and with timestamps, -e intel_pt/tsc=1,mtc=1/.";
    case Doubt::code:
      return "Record without --per-thread and with -e intel_pt/tsc=1,mtc=1/. Give a jitdump TSC "
             "timestamps.";
    case Doubt::sideband_lost:
      return remedy(GapCause::sideband_lost);
    case Doubt::mismatch:
    case Doubt::guessed_return:
    case Doubt::deferred_tip:
      return "Mend the gap that is next to it.";
    case Doubt::assumed_code:
      return "See the warning for the file. If the code is the same, pass --force.";
    case Doubt::partial_trace:
      return remedy(GapCause::trace_partial);
  }
  return {};
}

std::vector<Finding> recording_advice(const pevent::Reader& reader) {
  namespace flag = pevent::attr_flag;
  std::vector<Finding> advice;
  const auto info = reader.intel_pt();
  if (!info) return advice;
  const auto& events = reader.events();
  const auto traced = std::ranges::find_if(
      events, [&](const pevent::Event& event) { return event.attr.type == info->pmu_type; });
  if (traced == events.end()) return advice;
  const pevent::Attribute& trace = traced->attr;
  const auto any_event_has = [&](std::uint64_t wanted) {
    return std::ranges::any_of(events,
                               [&](const pevent::Event& event) { return event.attr.has(wanted); });
  };
  const auto is_off = [&](std::uint64_t mask) { return mask != 0 && (trace.config & mask) == 0; };

  // With pt=1, the branch bit is obeyed; without it, branches are always traced.
  constexpr std::uint64_t pass_through = 1, branch = 1U << 13U;
  if ((trace.config & (pass_through | branch)) == pass_through) {
    advice.push_back({"no_branches", "Branches were not traced, so there is no flow to rebuild.",
                      "Leave out branch=0."});
  }
  if (is_off(info->tsc_mask)) {
    advice.push_back(
        {"no_tsc", "The trace has no timestamps to place the sideband by.", "Leave out tsc=0."});
  } else if (any_event_has(flag::use_clockid) || !reader.time_conv()) {
    advice.push_back({"no_clock", "The sideband's clock cannot be converted to the trace's.",
                      "Leave out -k and --clockid, and keep tsc as the kernel's clock source."});
  } else if (is_off(info->mtc_mask) && (trace.config & info->cyc_mask) == 0) {
    advice.push_back({"sparse_time",
                      "The trace has few timestamps, so times are coarse and flow is more often "
                      "uncertain.",
                      "Record with -e intel_pt/mtc=1/, where the processor has it."});
  }
  if (info->per_cpu_mmaps != 0 && info->switches == pevent::SwitchSource::none) {
    advice.push_back({"no_switches", "The recording does not say when threads were switched.",
                      "Record with --switch-events."});
  }
  if (!trace.has(flag::exclude_kernel) && reader.kcore_dir().empty()) {
    advice.push_back({"no_kcore",
                      "The kernel was traced, and the recording has no copy of its code.",
                      "Record with --kcore, or leave the kernel out with -e intel_pt//u."});
  }
  return advice;
}

}  // namespace ptsb::report

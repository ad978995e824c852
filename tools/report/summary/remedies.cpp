#include "report/summary/remedies.hpp"

namespace ptsb::report {

std::string_view remedy_in(const Recording& recording, GapCause cause) {
  if (recording.file() != nullptr) return remedy(cause);
  switch (cause) {
    case GapCause::no_mapping:
    case GapCause::kernel_missing:
      return "Give the code with --elf, --raw or --maps. A file that did not run at the address "
             "it was linked for needs --elf FILE:BASE.";
    case GapCause::anonymous_code:
      return "Save that memory in a file, and give it with --raw FILE:BASE.";
    case GapCause::mismatch:
      return "Check each file's build and BASE, and give the processor with --cpu and its address "
             "filters with --filter:addr0_cfg and the like.";
    case GapCause::return_lost:
      return "Mend the earlier gap, or trace with IA32_RTIT_CTL.DisRETC set.";
    case GapCause::overflow:
      return "Trace less: turn CYC packets off, make MTC packets rarer, or filter by address.";
    case GapCause::trace_missing:
      return "If the trace is a ring that wrapped, give its write position with --ring-head.";
    case GapCause::trace_damaged:
      return "End the trace where the processor stopped writing, with --pt FILE:0-END. If it is a "
             "ring that wrapped, give that offset with --ring-head.";
    case GapCause::trace_cut:
      return "Clear IA32_RTIT_CTL.TraceEn before reading the buffer, and read all of it.";
    default:
      return remedy(cause);
  }
}

}  // namespace ptsb::report

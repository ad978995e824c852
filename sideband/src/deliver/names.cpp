// The names and sentences that the library gives for gap causes, doubts and events.
#include "sideband/items.hpp"

namespace ptsb {
namespace {

struct Words {
  std::string_view name, meaning, remedy;
};

Words words_for(GapCause cause) {
  switch (cause) {
    case GapCause::no_mapping:
      return {"no_mapping", "No record maps code at this address.",
              "If the program did not jump to a bad address, record from its start, or with enough "
              "rights for perf to read /proc/PID/maps."};
    case GapCause::file_missing:
      return {"file_missing", "The file that held the code was not found, or is no regular file.",
              "Copy it from the recorded machine to its own path under a folder, and pass that "
              "folder as --sysroot."};
    case GapCause::wrong_build:
      return {"wrong_build", "The file that was found is another build than the one that ran.",
              "Fetch the build with the recorded id, or pass --force if the code is the same."};
    case GapCause::no_code_in_file:
      return {"no_code_in_file",
              "The file is empty, cut short or compressed, or holds only debug information.",
              "Put the whole binary or jitdump in its place."};
    case GapCause::anonymous_code:
      return {"anonymous_code", "The code was in memory that no file backs.",
              "Have the JIT compiler write a jitdump, or pass a core file with --core."};
    case GapCause::kernel_missing:
      return {"kernel_missing", "The kernel's code was not found.",
              "Record with --kcore, pass --kcore or --vmlinux, or trace user code only with "
              "-e intel_pt//u."};
    case GapCause::no_thread:
      return {"no_thread", "No record says which thread ran this trace.",
              "Record with --switch-events, and with a sideband buffer (-m) that does not wrap."};
    case GapCause::mismatch:
      return {"mismatch", "The trace does not fit the code.",
              "Check that the files are the builds that ran, and that the program does not change "
              "its own code."};
    case GapCause::endless_loop:
      return {"endless_loop", "The code loops for ever, while the trace goes on.",
              "Check that the files are the builds that ran."};
    case GapCause::return_lost:
      return {"return_lost", "A return leads to a call that lies in an earlier gap.",
              "Mend the earlier gap, or record with -e intel_pt/noretcomp/."};
    case GapCause::overflow:
      return {"overflow", "The processor made trace faster than it could write it.",
              "Trace less: drop cyc, raise mtc_period, or use --filter."};
    case GapCause::trace_truncated:
      return {"trace_truncated", "The trace buffer filled up before perf emptied it.",
              "Record with a larger one, such as -m,64M."};
    case GapCause::trace_partial:
      return {"trace_partial", "Tracing was paused while the CPU ran a virtual machine.",
              "Record on a CPU that runs no guest."};
    case GapCause::trace_missing:
      return {"trace_missing", "Part of the trace was overwritten or is not in the file.",
              "Record with a larger trace buffer, such as -m,64M."};
    case GapCause::trace_damaged:
      return {"trace_damaged",
              "The trace holds bytes that are not valid Intel PT, or two snapshots of it differ.",
              "Copy the recording again."};
    case GapCause::trace_cut:
      return {"trace_cut", "The recording ends while tracing is on, or is cut short.",
              "Copy the whole file, and stop perf with Ctrl-C rather than by killing it."};
    case GapCause::sideband_lost:
      return {"sideband_lost", "Records of mappings or switches were lost.",
              "If the file is cut short, copy it whole. Otherwise record with a larger sideband "
              "buffer, such as -m 8M."};
    case GapCause::snapshot_edge:
      return {"snapshot_edge", "A snapshot begins or ends here.",
              "None is needed. Larger snapshots (-S, -m) reach further back."};
    case GapCause::over_limit:
      return {"over_limit", "More than 4 MiB of trace or 16 million blocks lie between two PSBs.",
              "Record with a shorter period, such as -e intel_pt/psb_period=3/."};
    case GapCause::uncounted_cycle:
      return {"uncounted_cycle",
              "The code went round a cycle of direct jumps or calls, which leaves nothing in the "
              "trace to count.",
              "None is possible. ptsb last names the cycle."};
    case GapCause::trace_paused:
      return {"trace_paused", "Tracing was turned off for a while, and the thread ran on.",
              "Leave the event enabled, or expect no flow from that time."};
    case GapCause::order_unknown:
      return {
          "order_unknown",
          "The thread does not go on where it stopped on another CPU, so its flow may be out of "
          "order here.",
          "Record with --switch-events and with timestamps, -e intel_pt/tsc=1,mtc=1/."};
    case GapCause::no_tnt:
      return {"no_tnt", "The trace was recorded without the outcomes of conditional branches.",
              "Record without notnt."};
    case GapCause::not_in_kcore:
      return {
          "not_in_kcore",
          "The code is not in the copy of the kernel: it is a socket or seccomp filter, or a BPF "
          "program, trampoline or module that was loaded later.",
          "Load programs and modules before recording. Filters cannot be saved, but with "
          "net.core.bpf_jit_enable=0 they run in the kernel's interpreter."};
    case GapCause::not_selected:
      return {"not_selected",
              "Flow between two selected ranges of time, or on another CPU, is left out.",
              "None is needed. A wider selection shows it."};
    case GapCause::guest:
      return {"guest", "The CPU ran a virtual machine, whose code the recording does not describe.",
              "To see what a guest runs, record inside it."};
  }
  return {"unknown", "", ""};
}

Words words_for(Doubt doubt) {
  switch (doubt) {
    case Doubt::none:
      return {"none", "The flow is certain."};
    case Doubt::thread:
      return {"thread", "More than one thread may have run this."};
    case Doubt::code:
      return {"code", "More than one version of the code fits the trace."};
    case Doubt::sideband_lost:
      return {"sideband_lost", "A lost record may have changed the thread or its code."};
    case Doubt::mismatch:
      return {"mismatch", "The trace close by is damaged, or does not fit the code."};
    case Doubt::partial_trace:
      return {"partial_trace", "This trace has holes, and the kernel does not say where."};
    case Doubt::assumed_code:
      return {"assumed_code", "The code that was used may not be what ran."};
    case Doubt::guessed_return:
      return {"guessed_return",
              "The gap hides when its code returned, and this is the one way that fits the trace."};
    case Doubt::deferred_tip:
      return {"deferred_tip",
              "After the gap, some branch outcomes may belong before or after this address."};
  }
  return {"unknown", ""};
}

}  // namespace

std::string_view name(GapCause cause) { return words_for(cause).name; }
std::string_view meaning(GapCause cause) { return words_for(cause).meaning; }
std::string_view remedy(GapCause cause) { return words_for(cause).remedy; }
std::string_view name(Doubt doubt) { return words_for(doubt).name; }
std::string_view meaning(Doubt doubt) { return words_for(doubt).meaning; }

std::string_view name(Event::Kind kind) {
  constexpr std::string_view names[] = {"enabled",
                                        "disabled",
                                        "interrupt",
                                        "ptwrite",
                                        "transaction_begin",
                                        "transaction_commit",
                                        "transaction_abort",
                                        "frequency",
                                        "mwait",
                                        "power_entry",
                                        "power_exit",
                                        "execution_stopped",
                                        "trace_stopped",
                                        "sideband",
                                        "explanation",
                                        "interrupts_enabled",
                                        "interrupts_disabled",
                                        "interrupt_vector",
                                        "interrupt_return",
                                        "software_interrupt",
                                        "system_call",
                                        "user_interrupt",
                                        "user_interrupt_return",
                                        "smi",
                                        "rsm",
                                        "init",
                                        "sipi",
                                        "shutdown",
                                        "vm_entry",
                                        "vm_exit",
                                        "vm_exit_by_interrupt",
                                        "fault_address",
                                        "vm_exit_qualification",
                                        "vm_exit_reason",
                                        "unknown_event",
                                        "trigger"};
  static_assert(std::size(names) == raw(Event::Kind::trigger) + 1);
  return raw(kind) < std::size(names) ? names[raw(kind)] : "unknown";
}

}  // namespace ptsb

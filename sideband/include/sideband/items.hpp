// What reconstruction yields: runs of instructions, events and gaps.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "pevent/types.hpp"

#define PTSB_EXPORT PEVENT_EXPORT

namespace pevent::support {
class MappedFile;
}

namespace ptsb {

using pevent::Address;
using pevent::Bytes;
using pevent::Cpu;
using pevent::no_cpu;
using pevent::no_pid;
using pevent::no_tid;
using pevent::Pid;
using pevent::raw;
using pevent::Tid;
using pevent::Time;
using pevent::Tsc;

// Bytes that code was read from. Lives as long as its Recording.
struct CodeFile {
  enum class Kind : std::uint8_t { file, vdso, kernel, jit, core, provided };

  Kind kind = Kind::file;
  std::string name;  // as the recording has it; untrusted bytes
  std::string path;  // opens `bytes` on this machine
  Bytes bytes;       // a mapping of the file; what a Block or read() points to is a copy
  const pevent::support::MappedFile* mapping = nullptr;  // for read()

  // As much of this part of `bytes` as there is, safe from what happens to the file later. Throws
  // pevent::Exception if the file has changed already.
  [[nodiscard]] PEVENT_EXPORT Bytes read(std::uint64_t offset, std::uint64_t size) const;
};

enum class Mode : std::uint8_t { bits16, bits32, bits64 };

// The last instruction of a block. `none` is any instruction that is no branch.
enum class Ending : std::uint8_t {
  none,
  conditional,
  jump,
  call,
  indirect_jump,
  indirect_call,
  ret,
  far_call,    // system calls and software interrupts too
  far_return,  // returns from them too
  far_jump,
};

// Straight-line code, wherever it is loaded. Lives as long as its Flow.
struct Block {
  static constexpr std::size_t longest_instruction = 15;

  const CodeFile* file = nullptr;
  std::uint64_t offset = 0;               // of the first instruction, in `file`
  const std::uint8_t* bytes = nullptr;    // `size` of them
  const std::uint8_t* lengths = nullptr;  // one for each instruction
  std::uint16_t count = 0;                // instructions; at least 1
  std::uint16_t size = 0;
  Ending ending = Ending::none;
  Mode mode = Mode::bits64;

  // From its start to its last instruction.
  [[nodiscard]] std::uint64_t last_offset() const {
    return std::uint64_t{size} - lengths[count - 1U];
  }
};

// One execution of a whole block. An interrupted block is a shorter block.
struct Run {
  Address address;
  const Block* block;
  Time time;  // a lower bound; 0 if the recording has no time
};

struct Thread {
  Pid pid = no_pid;  // no_pid and no_tid: the recording does not say whose trace this is
  Tid tid = no_tid;
  std::uint32_t serial = 0;  // tells apart threads that had the same tid; 0 for no thread
  std::string_view comm;     // at that time; untrusted bytes that live as long as the Recording
};

struct Place {
  Thread thread;
  Cpu cpu = no_cpu;
  Time time{};
  std::uint32_t buffer = 0;  // index into Recording::buffers()
  std::uint64_t offset = 0;  // in that buffer's trace
};

// Why flow may be wrong.
enum class Doubt : std::uint8_t {
  none,
  thread,          // more than one thread may have run it
  code,            // more than one version of the code fits the trace
  sideband_lost,   // a lost record may have changed the thread or its code
  mismatch,        // the trace close by is damaged, or does not fit the code
  partial_trace,   // the kernel says that this trace has holes, but not where
  deferred_tip,    // flow resumed at a TIP, and some TNT bits before that may belong after it
  assumed_code,    // the code may not be what ran; a warning says why
  guessed_return,  // a return after a gap goes to the caller that fits the trace
};

// How a thread came to be. Lives as long as its Recording.
struct ThreadStart {
  Thread parent;  // that called fork or clone
  Time time{};    // 0 if the records have no times
};

// Runs that one thread executed one after the other, with nothing in between.
struct Batch {
  Place place;
  std::span<const Run> runs;  // empty only with FlowOptions::counts_only
  std::uint64_t instructions = 0;
  std::optional<Address> next;  // where the last run led, if the trace says
  Doubt doubt = Doubt::none;
  bool kernel = false;
  // The nanoseconds that the thread has spent switched out since it was first seen. It stays 0
  // without switch records that have times.
  std::uint64_t off_cpu = 0;
  const ThreadStart* start = nullptr;  // only if this is the very first flow of a new thread
  // Where the code at `next` lies. Null if it is missing, or if flow leaves the privilege level or
  // the traced code, and with FlowOptions::counts_only.
  const CodeFile* next_file = nullptr;
  std::uint64_t next_offset = 0;
  std::uint8_t core_ratio = 0;  // to the bus clock; 0 if the trace has not said
};

struct Event {
  enum class Kind : std::uint8_t {
    enabled,    // tracing starts at `to`
    disabled,   // the last instruction left traced code, for `to` if that is known
    interrupt,  // before the instruction at `from` ran; `to` is missing if the handler is untraced
    ptwrite,    // the instruction at `from` wrote `value`
    transaction_begin,
    transaction_commit,
    transaction_abort,  // at `from`, to `to`; what ran since the begin was rolled back
    frequency,          // `value` is the core:bus ratio
    mwait,              // `value` is hints | extensions << 32
    power_entry,        // `value` is C-state | sub-state << 8 | hardware-initiated << 16
    power_exit,         // `value` is last C-state | deepest << 8 | wake reason << 16
    execution_stopped,
    trace_stopped,  // by a stop filter
    sideband,       // the record at file offset `value`, printed in `text`, takes effect
    explanation,    // `text` says what decided the thread of the next batch, or left it open
    // From event trace. They only tell what happened: `interrupt` still says where flow went.
    interrupts_enabled,
    interrupts_disabled,
    interrupt_vector,  // an interrupt or exception; `value` is its vector
    interrupt_return,
    software_interrupt,  // INT n; `value` is n
    system_call,
    user_interrupt,  // `value` is its vector
    user_interrupt_return,
    smi,
    rsm,
    init,
    sipi,  // `value` is its vector
    shutdown,
    vm_entry,
    vm_exit,
    vm_exit_by_interrupt,  // `value` is its vector
    // These three hold a `value` for the event after them.
    fault_address,
    vm_exit_qualification,
    vm_exit_reason,
    unknown_event,  // a CFE of a later processor; `value` is its vector | type << 8
    trigger,  // `value` is a bit for each trigger that fired, and bit 8 if some did repeatedly
  };

  Place place;
  Kind kind = Kind::enabled;
  std::optional<Address> from, to;
  std::uint64_t value = 0;
  std::string text;
  // Where the instruction at `from` lies if no run holds it: for an `interrupt`, and for a
  // `ptwrite` in trace without branches. Null if that is not known.
  const CodeFile* file = nullptr;
  std::uint64_t file_offset = 0;
};

// docs/gaps.md explains each. Later releases may add causes at the end.
enum class GapCause : std::uint8_t {
  no_mapping,
  file_missing,
  wrong_build,
  no_code_in_file,
  anonymous_code,
  kernel_missing,
  no_thread,
  mismatch,
  endless_loop,
  return_lost,
  overflow,
  trace_truncated,
  trace_partial,
  trace_missing,
  trace_damaged,
  trace_cut,
  sideband_lost,
  snapshot_edge,  // see is_loss()
  over_limit,
  uncounted_cycle,
  trace_paused,
  order_unknown,
  no_tnt,
  guest,
  not_in_kcore,
  not_selected,  // see is_loss()
};

// Flow that is missing.
struct Gap {
  Place place;
  GapCause cause = GapCause::mismatch;
  std::optional<Address> address;  // where flow was lost
  std::string file;                // at fault, as the recording names it; or empty
  std::string detail;              // what else is known, such as the build id wanted; or empty
  std::vector<Run> cycle;          // of an `uncounted_cycle`, one round or its first 64 blocks
};

using Item = std::variant<Batch, Event, Gap>;

// Names are stable identifiers, such as "file_missing". The others are sentences for people.
PTSB_EXPORT std::string_view name(GapCause cause);
PTSB_EXPORT std::string_view meaning(GapCause cause);
PTSB_EXPORT std::string_view remedy(GapCause cause);
PTSB_EXPORT std::string_view name(Doubt doubt);
PTSB_EXPORT std::string_view meaning(Doubt doubt);
PTSB_EXPORT std::string_view name(Event::Kind kind);

// Calls visit(address, bytes) for each instruction.
template <class Visit>
void for_each_instruction(const Run& run, Visit&& visit) {
  std::uint64_t offset = 0;
  for (const std::uint8_t length : std::span(run.block->lengths, run.block->count)) {
    visit(run.address + offset, Bytes(run.block->bytes + offset, length));
    offset += length;
  }
}

}  // namespace ptsb

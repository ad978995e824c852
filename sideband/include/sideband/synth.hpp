// Builds Intel PT recordings from a story, with no Intel PT hardware. See docs/synth.md.
//
//   Story story;
//   Thread sh = story.launches(100, "sh").maps(0x1000, "/bin/sh", hex("90 75fd 0f05"));
//   sh.runs("TN").exits();
//   const Output output = story.finish();  // output.flow(100) is 1000 1001 1000 1001 1003
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "pevent/sideband_records.hpp"
#include "sideband/synth/options.hpp"
#include "sideband/synth/output.hpp"

namespace ptsb::synth {

// "90 0f05" is {0x90, 0x0f, 0x05}.
PEVENT_EXPORT Code hex(std::string_view digits);
PEVENT_EXPORT Code file_bytes(const std::string& path);

struct Symbol {
  std::string name;
  std::uint64_t offset = 0;  // in the mapping's code
  std::uint64_t size = 0;
};

// Bare code that has symbols, a build id or 32 bits is saved inside an ELF file, at this offset.
inline constexpr std::uint64_t elf_code_offset = 0x1000;

struct Inode {
  std::uint32_t major = 0, minor = 0;
  std::uint64_t number = 0, generation = 0;
};

struct Mapping {
  Given<Address> address = 0;
  std::string name = "//anon";  // a path, "[vdso]", or a name that no file backs
  Code code{};                  // the file; if empty, the one last mapped under this name
  std::uint64_t size = 0;       // 0: the rest of the code, in whole pages
  std::uint64_t offset = 0;     // of `address` in the code
  Code build_id{};              // by default, the one in the code if that is an ELF file
  std::vector<Symbol> symbols{};
  unsigned bits = 64;  // or 32
  bool executable = true;
  bool saved = true;  // false keeps the file out of the sysroot
  Inode inode{};      // for the record, unless that has a build id
};

struct BpfFunction {
  Given<Address> address = 0;
  std::string name{};  // of its kernel symbol, which Linux spells bpf_prog_TAG_NAME
  Code code{};
};

// Programs get ids from 1, in the order of the story.
struct BpfProgram {
  std::vector<BpfFunction> functions;  // the first is the program's entry
  bool saved = true;  // false keeps it out of BPF_PROG_INFO, as when perf misses it
};

enum class Loss : std::uint8_t {
  overflow,   // the processor drops packets, and says so with OVF
  truncated,  // the trace buffer is full, and AUX says so
  partial,    // tracing pauses, as for a guest, and AUX says only that it did
  records,    // the sideband buffer is full, and LOST says so
  // perf disables its events on all CPUs. The stops write AUX records, and nothing else tells.
  paused,
  trace_paused,         // the same, but the sideband goes on
  truncated_in_packet,  // as `truncated`, and the last packet lacks its last byte
};

// "step 4 (thread 100 runs): there is no code at 0x2000". The story cannot go on after it.
class PEVENT_EXPORT StoryError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class Machine;
struct Task;

// A handle on one thread of a story; each call is a step. A step that needs it first switches the
// thread in, and interrupts it if the step happens in the kernel.
class PEVENT_EXPORT Thread {
 public:
  using Addresses = std::vector<Given<Address>>;

  [[nodiscard]] Pid pid() const;
  [[nodiscard]] Tid tid() const;
  // The instruction that it executes next, if that is known.
  [[nodiscard]] std::optional<Address> ip() const;
  [[nodiscard]] bool in_kernel() const;
  // Whether the story says that these bytes are at the address.
  [[nodiscard]] bool has_code(Given<Address> address, pevent::Bytes code) const;

  // Scheduling. A thread stays on its CPU, at first its parent's, until it is moved.
  Thread& at(Given<Time> time);  // as Story::at
  Thread& on(Given<Cpu> cpu);    // preempts whatever runs there
  Thread& sleeps();              // leaves its CPU idle
  // Sleeps, and `next` runs on the CPU with no idle task in between.
  Thread& hands_cpu_to(const Thread& next);

  // Processes. A child goes on where its parent does.
  Thread forks(Given<Pid> child);
  Thread vforks(Given<Pid> child);  // shares the memory, and puts the parent to sleep
  Thread spawns(Given<Tid> thread);
  Thread& execs(std::string_view comm);  // ends the other threads, and takes the leader's tid
  Thread& renames(std::string_view comm);
  Thread& exits();

  // Memory. A new program starts at the first executable mapping that it gets.
  Thread& maps(const Mapping& mapping);
  Thread& maps(Given<Address> address, std::string name, Code code = {});
  Thread& writes_code(Given<Address> address, const Code& code);  // with no record, like a JIT
  Thread& pokes(Given<Address> address, const Code& code);        // kernel code, with TEXT_POKE
  // mremap, which writes no record: moves `size` bytes, and resizes them unless `new_size` is 0.
  Thread& remaps(Given<Address> from, std::uint64_t size, Given<Address> to,
                 std::uint64_t new_size = 0);

  // BPF. Each step writes a KSYMBOL record for each function, and then a BPF_EVENT record.
  Thread& loads_bpf(const BpfProgram& program);
  Thread& loads_bpf(Given<Address> address, std::string name, Code code);
  Thread& unloads_bpf(Given<Address> address);  // of its first function

  // Writes any pevent record to the thread's buffer, with the thread's trailer.
  template <class Body>
  Thread& inserts(const Body& body) {
    return inserts_with([&body](Code& out, const auto& id, const auto& layout) {
      pevent::append(out, body, id, layout).value();
    });
  }

  // Code. `outcomes` has T or N for each conditional branch, and `targets` an address for each
  // indirect one. A return goes back to its call, and takes a target only if there was none.
  Thread& starts_at(Given<Address> address);  // where the kernel next returns to user code
  // Uses up all choices, then stops after a system call or before a branch that needs one more.
  Thread& runs(std::string_view outcomes = "", const Addresses& targets = {});
  // Uses up all choices, then stops before the instruction at `end`.
  Thread& runs_to(Given<Address> end, std::string_view outcomes = "",
                  const Addresses& targets = {});
  Thread& steps(std::uint64_t count, std::string_view outcomes = "", const Addresses& targets = {});
  // Takes outcomes and targets at random, by Options::seed.
  Thread& wanders(std::uint64_t count, const Addresses& targets = {});
  // Executes exactly these instructions. The last must need no choice.
  Thread& executes(const Addresses& addresses);
  // Executes one instruction, which leads to `next`.
  Thread& steps_to(Given<Address> next);
  // Executes the PTWRITE that the thread is at. In other steps, a PTWRITE writes its own address.
  Thread& ptwrites(std::uint64_t value);

  // What happens between instructions. A traced kernel is entered at `handler`, or at its entry.
  Thread& interrupted(std::optional<Given<Address>> handler = {});
  Thread& takes_signal(Given<Address> handler, std::optional<Given<Address>> returns_to = {});
  Thread& returns_from_signal();
  Thread& aborts();  // the transaction that an XBEGIN opened
  Thread& naps(std::uint8_t c_state, std::uint64_t nanoseconds);
  Thread& changes_frequency(std::uint8_t core_ratio);
  Thread& sampled();  // a sample that holds the latest trace; see Options::sample_size

  // Damage, to the buffer that the thread writes to now. A pause is of all buffers.
  Thread& loses(Loss loss);
  Thread& recovers();
  Thread& emits(const Code& trace_bytes);

 private:
  friend class Story;
  using Append = std::function<void(Code&, const pevent::SampleId&, const pevent::Layout&)>;

  Thread(std::shared_ptr<Machine> machine, std::shared_ptr<Task> task);
  Thread& inserts_with(const Append& append);
  template <class Action>
  Thread& step(const char* verb, const Action& action);

  std::shared_ptr<Machine> machine_;
  std::shared_ptr<Task> task_;
};

// The same story and options give the same bytes.
class PEVENT_EXPORT Story {
 public:
  explicit Story(const Options& options = {});
  // Writes what Output::save() would while the story is told, in constant memory. The Output then
  // holds no records, trace or flow.
  Story(const Options& options, const std::string& folder);

  // The steps that follow happen at this time, until one executes code. Without it the story starts
  // at one second, and every step takes a little time.
  Story& at(Given<Time> time);
  Story& waits(std::uint64_t nanoseconds);
  [[nodiscard]] Time now() const;

  // The command that perf starts: tracing begins with its exec.
  Thread launches(Given<Pid> pid, std::string_view comm, Given<Cpu> cpu = 0);
  // A process that was there before the recording. Its records have time 0.
  Thread finds(Given<Pid> pid, std::string_view comm, const std::vector<Mapping>& mappings = {},
               const std::vector<Given<Tid>>& other_threads = {});
  [[nodiscard]] Thread thread(Given<Tid> tid) const;
  // The task with pid 0 that has a CPU when no thread does. It runs only kernel code.
  [[nodiscard]] Thread idle(Given<Cpu> cpu) const;

  // Kernel code. System calls and interrupts enter at `entry`, by default the mapping's start.
  // A task that is switched out at a jump to the symbol __switch_to takes it between the switch's
  // two records, as in Linux. Per-task tracing of the kernel runs on only through such a switch.
  Story& kernel(const Mapping& mapping, std::optional<Given<Address>> entry = {});
  Story& module(const Mapping& mapping);
  // A BPF program that was there before the recording. Its records have time 0.
  Story& finds_bpf(const BpfProgram& program);
  // The kcore and kallsyms get the BPF programs that are loaded now. Without this step they have
  // those of finds_bpf(), since perf copies them before it starts the command.
  Story& copies_kcore();

  // Puts a file at this absolute path in the sysroot, such as a jitdump or a perf map.
  Story& saves(const std::string& path, Code content);

  // perf empties its buffers and ends a round; it also does when one fills.
  Story& reads_buffers();
  // With Options::snapshot_size. finish() takes the last one.
  Story& snapshot();

  Output finish();

 private:
  std::shared_ptr<Machine> machine_;
};

}  // namespace ptsb::synth

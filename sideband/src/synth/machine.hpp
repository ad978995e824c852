// The simulated kernel: processes, threads and mappings, and the records that it writes of them.
#pragma once

#include <random>
#include <unordered_map>

#include "synth/cores.hpp"

namespace ptsb::synth {

class Machine {
 public:
  Machine(Options options, std::optional<std::string> folder);

  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] Clock& clock() { return clock_; }
  [[nodiscard]] Recorder& recorder() { return recorder_; }
  [[nodiscard]] Cores& cores() { return cores_; }
  std::uint64_t random_below(std::uint64_t limit) { return random_() % limit; }

  // Runs one step of the story, and names it in what goes wrong.
  template <class Action>
  void step(const Task* task, const char* verb, const Action& action) {
    ++steps_;
    try {
      if (over_) throw Impossible("the story is over");
      if (task != nullptr && task->exited) throw Impossible("it has exited");
      action();
    } catch (const Impossible& error) {
      fail(task, verb, error.what());
    } catch (const pevent::Exception& error) {
      if (error.error().code == pevent::ErrorCode::io) throw;
      fail(task, verb, error.what());
    }
  }

  [[nodiscard]] std::shared_ptr<Task> task(Tid tid) const;
  std::shared_ptr<Task> launch(Pid pid, std::string_view comm, Cpu cpu);
  std::shared_ptr<Task> find(Pid pid, std::string_view comm, const std::vector<Mapping>& mappings,
                             const std::vector<Given<Tid>>& other_threads);
  std::shared_ptr<Task> fork(Task& parent, Pid child, bool shares_memory);
  std::shared_ptr<Task> spawn(Task& parent, Tid child);
  void exec(Task& task, std::string_view comm);
  void rename(Task& task, std::string_view comm, bool by_exec);
  void exit(Task& task);

  void map(Task& task, const Mapping& mapping);
  void remap(Task& task, Address from, std::uint64_t size, Address to, std::uint64_t new_size);
  void poke(Task& task, Address address, const Code& code);
  void add_kernel_code(const Mapping& mapping, bool is_module);

  // bpf.cpp.
  void find_bpf(const BpfProgram& program);
  void load_bpf(Task& task, const BpfProgram& program);
  void unload_bpf(Task& task, Address address);
  void copy_kcore();

  void snapshot();
  Output finish();

 private:
  [[noreturn]] void fail(const Task* task, const char* verb, const char* cause);
  std::shared_ptr<Task> add_task(Pid pid, Tid tid, std::string_view comm,
                                 std::shared_ptr<Process> process, Cpu cpu);
  std::shared_ptr<Task> clone(Task& parent, Pid pid, Tid tid, std::shared_ptr<Process> process);
  template <class Record>
  void record_task(const Task& task, Record record);
  template <class Write>
  void add_mapping(Task& task, const Mapping& mapping, const Write& write);
  void interrupt_other_threads(const Task& task);
  const LoadedBpf& add_bpf(const BpfProgram& program);

  Options options_;
  Clock clock_;
  Recorder recorder_;
  Cores cores_;
  std::unordered_map<Tid, std::shared_ptr<Task>> tasks_;
  std::unordered_map<Pid, Pid> parents_;       // of each live process
  std::map<Address, LoadedBpf> bpf_programs_;  // by entry
  std::uint32_t bpf_loads_ = 0;
  std::mt19937_64 random_;
  std::uint64_t steps_ = 0;
  bool over_ = false;
};

}  // namespace ptsb::synth

// The part of Cores that executes instructions and takes interrupts.
#include "synth/cores.hpp"

namespace ptsb::synth {
namespace {

// Calls that never return, as before a longjmp, must not pile up.
constexpr std::ptrdiff_t max_call_depth = 1 << 16;

void follow_calls(Frame& frame, const Instruction& instruction) {
  std::vector<Address>& calls = frame.calls;
  if (instruction.expects_return()) {
    if (std::ssize(calls) == 2 * max_call_depth) {
      calls.erase(calls.begin(), calls.begin() + max_call_depth);
    }
    calls.push_back(instruction.next);
  } else if (instruction.kind == Instruction::Kind::ret && !calls.empty()) {
    calls.pop_back();
  }
}

}  // namespace

void Cores::enter_kernel(Task& task) {
  switch_in(task);
  if (!task.in_kernel()) interrupt(task, {});
}

void Cores::interrupt(Task& task, std::optional<Address> handler) {
  if (task.transactions != 0) abort_transaction(task);
  const Address from = resume(task);
  Tracer& tracer = tracer_at_work(task);
  tracer.interrupt(from, push_kernel_frame(task, handler));
  clock_.pass_unless_held(options_.kernel_delay);
}

Address Cores::resume(Task& task) {
  switch_in(task);
  if (task.in_kernel() && !options_.kernel) {
    if (task.idle()) throw Impossible("the idle task runs only kernel code; see Options::kernel");
    task.frames.pop_back();
    clock_.pass(options_.kernel_delay);
  }
  std::optional<Address>& ip = task.frame().ip;
  if (!ip && task.in_kernel()) ip = kernel_entry();
  if (!ip) throw Impossible("it has no code to start at; use maps() or starts_at()");
  return *ip;
}

Instruction Cores::fetch(Task& task) {
  const Address ip = resume(task);
  if (is_kernel_address(ip) != task.in_kernel()) {
    throw Impossible(to_text(ip) + (task.in_kernel() ? " is not" : " is") + " in the kernel");
  }
  const Memory& memory = memory_at(task, ip);
  std::uint8_t code[max_instruction_size];
  const pevent::Bytes bytes = memory.read(ip, code);
  if (bytes.empty()) throw Impossible("there is no code at " + to_text(ip));
  const auto instruction = decode_instruction(bytes, ip, memory.bits_at(ip));
  if (!instruction) {
    throw Impossible("the bytes " + pevent::support::hex(bytes) + " at " + to_text(ip) +
                     " are no instruction");
  }
  return *instruction;
}

void Cores::execute(Task& task, const Instruction& instruction, Address destination,
                    std::optional<std::uint64_t> written) {
  using Kind = Instruction::Kind;
  if (!instruction.can_lead_to(destination)) {
    throw Impossible("the instruction at " + to_text(instruction.address) + " cannot lead to " +
                     to_text(destination));
  }
  if (instruction.kind == Kind::system_call && task.transactions != 0) {
    throw Impossible("the system call at " + to_text(instruction.address) + " is in a transaction");
  }
  // A transaction may fail at once.
  const bool aborts =
      instruction.kind == Kind::transaction_begin && destination != instruction.next;
  if (aborts) destination = instruction.next;

  Tracer& tracer = tracer_at_work(task);
  clock_.pass(1);
  follow_transaction(task, instruction);
  follow_calls(task.frame(), instruction);
  if (instruction.kind == Kind::kernel_return && task.in_kernel()) {
    if (task.idle() && task.frames.size() == 2) throw Impossible("the idle task has no user code");
    task.frames.pop_back();
    clock_.pass(options_.kernel_delay);
  }
  task.frame().ip = destination;
  CodeAddress to = code_address(task, destination);
  if (instruction.kind == Kind::system_call) {
    const bool names_handler = is_kernel_address(destination) && destination != instruction.next;
    if (names_handler) task.frame().ip = instruction.next;
    to = push_kernel_frame(task, names_handler ? std::optional(destination) : std::nullopt);
  }
  tracer.retire(instruction, {instruction.address, clock_.now(), task.pid, task.tid, task.cpu}, to);
  if (instruction.kind == Kind::ptwrite) {
    tracer.ptwrite(instruction, written.value_or(raw(instruction.address)));
  }
  if (aborts) abort_transaction(task);
  if (instruction.kind == Kind::system_call) clock_.pass(options_.kernel_delay);

  if (!is_traced(task)) return;
  recorder_.collect(buffer(task));
  if (recorder_.is_full(buffer(task)) && task.transactions == 0) drain(task);
}

void Cores::abort_transaction(Task& task) {
  if (!task.fallback) throw Impossible("it is in no transaction");
  const Address from = resume(task);
  Tracer& tracer = tracer_at_work(task);
  task.frame() = *task.fallback;
  task.fallback.reset();
  task.transactions = 0;
  tracer.abort_transaction(from, code_address(task, resume(task)));
}

Tracer& Cores::tracer_at_work(Task& task) {
  const Address ip = resume(task);
  Tracer& tracer = buffer(task).tracer;
  tracer.arrive(code_address(task, ip));
  return tracer;
}

CodeAddress Cores::code_address(const Task& task, Address address) const {
  if (task.in_kernel() && !options_.kernel) return {};
  return {address, filtered_visibility(task, address), task.process->memory->bits_at(address)};
}

CodeAddress::Visibility Cores::filtered_visibility(const Task& task, Address address) const {
  bool limited = false;
  bool inside = false;
  for (std::size_t index = 0; index < options_.filters.size(); ++index) {
    const Filter& filter = options_.filters[index];
    const Process::Range range =
        filter.file.empty()
            ? Process::Range{Address{filter.start}, Address{filter.start + filter.size}}
            : task.process->filters[index];
    const bool covered = range.begin <= address && address < range.end;
    if (covered && filter.stops) return CodeAddress::Visibility::stopping;
    limited |= !filter.stops;
    inside |= covered;
  }
  return limited && !inside ? CodeAddress::Visibility::filtered : CodeAddress::Visibility::traced;
}

Address Cores::kernel_entry() const {
  if (!kernel_entry_) throw Impossible("the kernel is traced but has no code; see Story::kernel()");
  return *kernel_entry_;
}

std::optional<Instruction> Cores::kernel_instruction(const Task& task) const {
  const std::optional<Address> ip = task.frames.back().ip ? task.frames.back().ip : kernel_entry_;
  if (!options_.kernel || !ip) return {};
  std::uint8_t code[max_instruction_size];
  return decode_instruction(kernel_memory_.read(*ip, code), *ip, 64);
}

// At a jump to __switch_to, or at its first instruction.
bool Cores::is_about_to_switch(const Task& task) const {
  const std::optional<Instruction> next =
      switch_function_ ? kernel_instruction(task) : std::nullopt;
  if (!next) return false;
  const bool jumps =
      next->kind == Instruction::Kind::jump || next->kind == Instruction::Kind::indirect_jump;
  return next->address == switch_function_ || (jumps && next->can_lead_to(*switch_function_));
}

// Linux announces that a task goes out, then jumps to __switch_to, then announces the next.
void Cores::enter_switch_function(Task& task) {
  if (!is_about_to_switch(task) || task.frame().ip == switch_function_) return;
  execute(task, fetch(task), *switch_function_);
}

// Tracing that stops for a switch starts again only after __switch_to was entered.
void Cores::skip_switch_function_entry(Task& task) {
  if (!is_about_to_switch(task)) return;
  task.frame().ip = switch_function_;
  const std::optional<Instruction> first = kernel_instruction(task);
  if (first && first->kind == Instruction::Kind::plain) task.frame().ip = first->next;
}

CodeAddress Cores::push_kernel_frame(Task& task, std::optional<Address> handler) {
  if (!options_.kernel) {
    task.frames.emplace_back();
    return {};
  }
  const Address entry = handler ? *handler : kernel_entry();
  task.frames.push_back({entry});
  return code_address(task, entry);
}

// Only the outermost transaction shows in the trace.
void Cores::follow_transaction(Task& task, const Instruction& instruction) {
  if (instruction.kind == Instruction::Kind::transaction_begin && task.transactions++ == 0) {
    task.fallback = Frame{instruction.target, task.frame().calls};
    buffer(task).tracer.set_transaction(instruction.address, true);
  } else if (instruction.kind == Instruction::Kind::transaction_end) {
    if (task.transactions == 0) {
      throw Impossible("the XEND at " + to_text(instruction.address) + " ends no transaction");
    }
    if (--task.transactions != 0) return;
    task.fallback.reset();
    buffer(task).tracer.set_transaction(instruction.address, false);
  }
}

}  // namespace ptsb::synth

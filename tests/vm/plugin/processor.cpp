#include "processor.hpp"

#include <x86intrin.h>

namespace ptsb::vm {
namespace {

// Offsets in the frame that an interrupt pushes.
constexpr std::uint64_t saved_cs = 8, saved_rsp = 24;

bool pushes_error_code(std::uint8_t vector) {
  return vector == 8 || (vector >= 10 && vector <= 14) || vector == 17 || vector == 21;
}

Mode mode_of(std::uint64_t code_segment) {
  constexpr std::uint64_t linux_user32_cs = 0x23;
  return (code_segment & 0xffff) == linux_user32_cs ? Mode::bits32 : Mode::bits64;
}

// A trace shows that an INT n ran only if its thread goes on after it, so the truth has no others.
bool is_system_call_that_returns(std::uint8_t vector, std::uint32_t number) {
  constexpr std::uint32_t exit = 1, execve = 11, sigreturn = 119, rt_sigreturn = 173,
                          exit_group = 252;
  return vector == 0x80 && number != exit && number != execve && number != sigreturn &&
         number != rt_sigreturn && number != exit_group;
}

}  // namespace

void Processor::begin(const Instruction& next) {
  if (current_ != nullptr) leave_for(next);
  if (next.special == Special::cpuid) {
    question_ = {cpu_.get_low(Register::rax), cpu_.get(Register::rcx), cpu_.get(Register::rdx)};
  }
  if (next.starts_task_switch) log_.switch_task();
  current_ = &next;
}

void Processor::leave_for(const Instruction& next) {
  if (next.starts_handler_of) {
    enter_handler(next.ip, *next.starts_handler_of, cpu_.get(Register::rsp));
  } else if (current_->branch != Branch::none || current_->special != Special::none) {
    complete(next.ip, std::nullopt);
  } else {
    // A string instruction begins again for each element.
    if (next.ip != current_->ip) log_current();
    return;
  }
  if (tracer_.output.wants_interrupt) {
    tracer_.output.wants_interrupt = false;
    msrs_.note_trace_interrupt();
    cpu_.raise_nmi();
  }
}

// The frame on the stack says whether the current instruction completed, and where it led.
void Processor::enter_handler(std::uint64_t handler, std::uint8_t vector, std::uint64_t frame) {
  if (pushes_error_code(vector)) frame += 8;
  std::uint64_t from = cpu_.word_at(frame);
  const auto interrupted = machine_.vector_at.find(from);
  if (interrupted != machine_.vector_at.end() && from != current_->ip) {
    // This interrupt came before the first instruction of another one's handler.
    enter_handler(from, interrupted->second, cpu_.word_at(frame + saved_rsp));
  } else if (current_->special == Special::software_interrupt) {
    from = current_->ip;
    if (is_system_call_that_returns(vector, cpu_.get_low(Register::rax))) log_current();
  } else if (from != current_->ip) {
    complete(from, cpu_.word_at(frame + saved_cs));
  }
  tracer_.set_mode(Mode::bits64);
  if (!tracer_.running()) return;
  tracer_.advance(tsc());
  tracer_.interrupt(from, handler);
}

void Processor::complete(std::uint64_t next, std::optional<std::uint64_t> code_segment) {
  const Branch branch = current_->branch;
  const bool retried =
      next == current_->ip && branch != Branch::jump && branch != Branch::conditional;
  if (retried) return;
  // The write that ends a trace is not part of it.
  if (current_->special != Special::wrmsr || cpu_.get_low(Register::rcx) != trace_control_msr) {
    log_current();
  }
  complete_special(next);
  if (branch == Branch::far) {
    tracer_.set_mode(mode_of(code_segment ? *code_segment : cpu_.get(Register::cs)));
  }
  if (branch == Branch::none || !tracer_.running()) return;
  tracer_.advance(tsc());
  tracer_.retire(branch, current_->ip + current_->size, next);
}

// QEMU has executed the instruction. Its result is mended before the guest can look at it.
void Processor::complete_special(std::uint64_t next) {
  switch (current_->special) {
    case Special::cpuid:
      answer_cpuid(question_, cpu_);
      take_message(question_, cpu_, machine_, log_);
      break;
    case Special::rdmsr:
      read_msr();
      break;
    case Special::wrmsr:
      write_msr(next);
      break;
    case Special::write_cr3:
      tracer_.set_cr3(cpu_.get(Register::cr3));
      log_.reread_tid();
      break;
    case Special::software_interrupt:
    case Special::none:
      break;
  }
}

void Processor::read_msr() {
  const std::optional<std::uint64_t> value = msrs_.read(cpu_.get_low(Register::rcx));
  if (!value) return;
  cpu_.set(Register::rax, *value & 0xffffffff);
  cpu_.set(Register::rdx, *value >> 32);
}

void Processor::write_msr(std::uint64_t next) {
  const std::uint32_t number = cpu_.get_low(Register::rcx);
  const std::uint64_t value = cpu_.get(Register::rdx) << 32 | cpu_.get_low(Register::rax);
  if (number == trace_control_msr) {
    log_.flush();
    tracer_.set_control(Control{value}, current_->ip, next, tsc(), cpu_.get(Register::cr3));
  } else {
    msrs_.write(number, value);
  }
}

void Processor::log_current() {
  if (tracer_.shows_flow()) log_.add(current_->ip);
}

std::uint64_t Processor::tsc() const { return __rdtsc() + machine_.tsc_offset; }

}  // namespace ptsb::vm

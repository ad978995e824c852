#include "synth/tracer.hpp"

namespace ptsb::synth {
namespace {

constexpr std::size_t return_stack_size = 64;

}  // namespace

Tracer::Tracer(const Options& options, const Clock& clock, std::vector<Executed>* unseen)
    : options_(options),
      packets_(options.long_tnt),
      timer_(options, clock, packets_),
      unseen_(unseen) {}

void Tracer::start(bool with_psb) {
  started_ = true;
  halted_ = false;
  mode_bits_ = 0;
  packets_.forget_address();
  if (with_psb || !psb_) {
    write_psb({});
  } else {
    timer_.synchronize();
  }
}

void Tracer::stop(Address at) {
  if (!started_) return;
  interrupt(at, {});
  if (!halted_) timer_.catch_up_for_branch();
  started_ = false;
}

void Tracer::arrive(const CodeAddress& here) {
  if (!started_ || halted_ || !here.traced()) return;
  if (!packets_.muted() && packets_.head() - psb_.value_or(0) >= options_.psb_period) {
    timer_.catch_up_for_branch();
    write_psb(here);
  }
  if (enabled_) return;
  timer_.catch_up();
  write_mode(here.bits);
  packets_.write_ip(ppt_tip_pge, here.address);
  enabled_ = true;
}

void Tracer::retire(const Instruction& instruction, const Executed& executed,
                    const CodeAddress& to) {
  using Kind = Instruction::Kind;
  if (!enabled_) return;
  if (packets_.muted()) {
    miss(executed);
  } else {
    flow_.push_back({executed, psb_.value_or(0)});
  }
  if (instruction.expects_return()) {
    if (returns_.size() == return_stack_size) returns_.pop_front();
    returns_.push_back(instruction.next);
  }
  if (!to.traced()) return transfer(to);
  switch (instruction.kind) {
    case Kind::conditional:
      return branch(to.address != instruction.next);
    case Kind::ret:
      return pop_return(to.address) && options_.return_compression ? branch(true) : transfer(to);
    case Kind::indirect_jump:
    case Kind::indirect_call:
    case Kind::system_call:
    case Kind::kernel_return:
    case Kind::far_branch:
      return transfer(to);
    default:
      return;
  }
}

void Tracer::interrupt(Address from, const CodeAddress& to) {
  if (!enabled_) return;
  timer_.catch_up();
  packets_.write_ip(ppt_fup, from);
  transfer(to);
}

void Tracer::abort_transaction(Address from, const CodeAddress& to) {
  in_transaction_ = false;
  returns_.clear();
  if (!enabled_) return;
  timer_.catch_up();
  write_tsx(true);
  interrupt(from, to);
}

void Tracer::set_transaction(Address at, bool open) {
  in_transaction_ = open;
  if (!enabled_) return;
  timer_.catch_up();
  write_tsx(false);
  packets_.write_ip(ppt_fup, at);
  confirm();
}

void Tracer::ptwrite(const Instruction& instruction, std::uint64_t value) {
  if (!enabled_) return;
  timer_.catch_up();
  pt_packet_ptw ptw{.payload = instruction.wide ? value : value & 0xffffffffU};
  ptw.plc = instruction.wide ? 1 : 0;
  ptw.ip = options_.ptwrite_addresses;
  packets_.write({.type = ppt_ptw, .payload = {.ptw = ptw}});
  if (options_.ptwrite_addresses) packets_.write_ip(ppt_fup, instruction.address);
  confirm();
}

void Tracer::fall_asleep(Address at, std::uint8_t state) {
  if (!started_ || halted_) return;
  timer_.catch_up();
  // Both packets count C-states from C1.
  const auto code = static_cast<std::uint8_t>((state - 1) & 0xf);
  if (enabled_) {
    packets_.write({.type = ppt_mwait, .payload = {.mwait = {std::uint32_t{code} << 4, 1}}});
  }
  packets_.write({.type = ppt_pwre, .payload = {.pwre = {.state = code}}});
  packets_.write({.type = ppt_exstop, .payload = {.exstop = {.ip = enabled_}}});
  if (enabled_) packets_.write_ip(ppt_fup, at);
  confirm();
}

void Tracer::wake(std::uint8_t state) {
  if (!started_ || halted_) return;
  timer_.synchronize();
  const auto code = static_cast<std::uint8_t>((state - 1) & 0xf);
  packets_.write(
      {.type = ppt_pwrx, .payload = {.pwrx = {.last = code, .deepest = code, .interrupt = 1}}});
}

void Tracer::change_frequency(std::uint8_t ratio) {
  if (started_ && !halted_) timer_.change_frequency(ratio);
}

void Tracer::lose() {
  packets_.mute(true);
  miss_from(confirmed_);
}

void Tracer::write_cut_packet(Address at) {
  packets_.write_ip(enabled_ ? ppt_fup : ppt_tip_pge, at);
  packets_.drop_last_byte();
}

void Tracer::end_loss() {
  if (!packets_.muted()) return;
  packets_.mute(false);
  returns_.clear();
}

void Tracer::end_overflow(const CodeAddress& here) {
  packets_.mute(false);
  packets_.write(ppt_ovf);
  returns_.clear();
  mode_bits_ = 0;
  timer_.skip();
  if (!enabled_) return;
  timer_.catch_up();
  write_mode(here.bits);
  packets_.write_ip(ppt_fup, here.address);
}

void Tracer::take_flow(std::uint64_t offset, std::vector<Executed>& flow) {
  for (; confirmed_ > 0; --confirmed_, flow_.pop_front()) {
    if (flow_.front().psb >= offset) {
      flow.push_back(flow_.front().executed);
    } else {
      miss(flow_.front().executed);
    }
  }
}

void Tracer::discard_before(std::uint64_t offset) {
  packets_.discard_before(offset);
  for (; confirmed_ > 0 && flow_.front().psb < offset; --confirmed_, flow_.pop_front()) {
    miss(flow_.front().executed);
  }
}

void Tracer::abandon_flow() { miss_from(confirmed_ = 0); }

void Tracer::miss(const Executed& executed) {
  if (unseen_ != nullptr) unseen_->push_back(executed);
}

void Tracer::miss_from(std::size_t index) {
  for (; flow_.size() > index; flow_.pop_back()) miss(flow_.back().executed);
}

void Tracer::write_psb(const CodeAddress& here) {
  if (packets_.muted()) return;
  packets_.flush();
  psb_ = packets_.head();
  packets_.write(ppt_psb);
  timer_.synchronize();
  returns_.clear();
  mode_bits_ = 0;
  if (enabled_) {
    write_mode(here.bits);
    write_tsx(false);
    packets_.write_ip(ppt_fup, here.address);
  }
  packets_.write(ppt_psbend);
  confirm();
}

void Tracer::write_mode(unsigned bits) {
  if (bits == mode_bits_) return;
  mode_bits_ = bits;
  const pt_packet_mode_exec exec = pt_set_exec_mode(bits == 64 ? ptem_64bit : ptem_32bit);
  packets_.write({.type = ppt_mode, .payload = {.mode = {pt_mol_exec, {.exec = exec}}}});
}

void Tracer::write_tsx(bool aborted) {
  const pt_packet_mode_tsx tsx{.intx = in_transaction_, .abrt = aborted};
  packets_.write({.type = ppt_mode, .payload = {.mode = {pt_mol_tsx, {.tsx = tsx}}}});
}

void Tracer::branch(bool taken) {
  if (!options_.tnt) return;
  timer_.catch_up_for_branch();
  packets_.write_tnt_bit(taken);
  confirm();
}

void Tracer::transfer(const CodeAddress& to) {
  timer_.catch_up();
  confirm();
  if (to.traced()) {
    write_mode(to.bits);
    return packets_.write_ip(ppt_tip, to.address);
  }
  enabled_ = false;
  if (to.visibility == CodeAddress::Visibility::hidden) return packets_.write_ip(ppt_tip_pgd, {});
  // Unseen code may call and return, so no decoder could follow the stack from here.
  returns_.clear();
  packets_.write_ip(ppt_tip_pgd, to.address);
  halted_ = to.visibility == CodeAddress::Visibility::stopping;
  if (halted_) packets_.write(ppt_stop);
}

// Every near return pops, whether or not it goes where the stack says.
bool Tracer::pop_return(Address destination) {
  if (returns_.empty()) return false;
  const Address expected = returns_.back();
  returns_.pop_back();
  return expected == destination;
}

}  // namespace ptsb::synth

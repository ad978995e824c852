#include "tracer.hpp"

#include <algorithm>

namespace ptsb::vm {
namespace {

constexpr std::uint64_t status_stopped = 1 << 5;
constexpr std::size_t return_stack_depth = 64;
constexpr std::size_t internal_buffer_size = 256;

bool is_kernel(std::uint64_t ip) { return ip >> 63 != 0; }

}  // namespace

void Tracer::set_control(Control control, std::uint64_t ip, std::uint64_t next, std::uint64_t tsc,
                         std::uint64_t cr3) {
  if (running() && !control.enabled()) stop(ip, tsc);
  const bool was_enabled = control_.enabled();
  control_ = control;
  if (!control.enabled()) {
    packets_enabled_ = false;
    packets_.discard();
  } else if (!was_enabled) {
    start(next, tsc, cr3);
  }
}

std::uint64_t Tracer::status() const {
  return (output.stopped ? status_stopped : 0) | packets_.since_psb << 32;
}

void Tracer::set_status(std::uint64_t value) {
  output.stopped = (value & status_stopped) != 0;
  packets_.since_psb = value >> 32 & 0x1ffff;
}

void Tracer::set_cr3(std::uint64_t cr3) {
  cr3_ = cr3;
  if (running() && control_.traces_kernel()) packets_.pip(cr3);
}

void Tracer::flush() {
  if (control_.uses_table()) {
    output.write_to_table(packets_.bytes);
  } else {
    output.write_to_range(packets_.bytes);
  }
  packets_.bytes.clear();
}

void Tracer::advance(std::uint64_t tsc) {
  if (control_.sends_mtc() && next_mtc_at_ <= tsc) {
    // After a long silence the MTC's eight bits would be ambiguous. Hardware has then slept.
    if (tsc - next_mtc_at_ > 128 * control_.tsc_per_mtc()) {
      packets_.now = tsc;
      send_timestamp();
    }
    for (; next_mtc_at_ <= tsc; next_mtc_at_ += control_.tsc_per_mtc()) {
      packets_.now = next_mtc_at_;
      packets_.mtc();
    }
  }
  packets_.now = std::max(packets_.now, tsc);
}

void Tracer::retire(Branch kind, std::uint64_t after, std::uint64_t next) {
  if (kind == Branch::conditional && next == after) {
    if (packets_enabled_) packets_.outcome(false);
  } else if (stays_enabled_at(next)) {
    send_taken(kind, after, next);
  }
  between_instructions(next);
}

void Tracer::interrupt(std::uint64_t ip, std::uint64_t handler) {
  if (packets_enabled_) packets_.ip(IpPacket::fup, ip);
  if (stays_enabled_at(handler)) send_target(IpPacket::tip, handler);
  between_instructions(handler);
}

void Tracer::start(std::uint64_t next, std::uint64_t tsc, std::uint64_t cr3) {
  packets_.start(control_, tsc);
  cr3_ = cr3;
  sent_mode_ = Mode::unknown;
  returns_.clear();
  // A driver that leaves the byte count alone restarts the trace without a PSB.
  if (packets_.since_psb == 0) {
    send_psb(next);
  } else {
    send_timestamp();
  }
  stays_enabled_at(next);
}

void Tracer::stop(std::uint64_t ip, std::uint64_t tsc) {
  advance(tsc);
  if (packets_enabled_) {
    packets_.ip(IpPacket::fup, ip);
    packets_.pgd_without_ip();
  }
  packets_.flush_outcomes();
  while ((output.offset() + packets_.bytes.size()) % 16 != 0) packets_.pad();
  flush();
}

bool Tracer::passes_filters(std::uint64_t ip) const {
  bool filtered = false;
  for (std::size_t range = 0; range < range_bounds.size() / 2; ++range) {
    if (!control_.filters_by(range)) continue;
    if (ip >= range_bounds[2 * range] && ip <= range_bounds[2 * range + 1]) return true;
    filtered = true;
  }
  return !filtered;
}

// Turns packets on or off for a jump to `ip`. True if they were on and stay on.
bool Tracer::stays_enabled_at(std::uint64_t ip) {
  const bool in_context = is_kernel(ip) ? control_.traces_kernel() : control_.traces_user();
  const bool was_enabled = packets_enabled_;
  packets_enabled_ = in_context && passes_filters(ip) && control_.sends_branches();
  if (packets_enabled_ == was_enabled) return was_enabled;
  if (packets_enabled_) {
    send_target(IpPacket::tip_pge, ip);
  } else if (in_context) {
    returns_.clear();
    packets_.ip(IpPacket::tip_pgd, ip);
  } else {
    packets_.pgd_without_ip();
  }
  return false;
}

void Tracer::send_taken(Branch kind, std::uint64_t after, std::uint64_t next) {
  switch (kind) {
    case Branch::conditional:
      packets_.outcome(true);
      break;
    case Branch::call:
      // A call to the next instruction only reads the address, and has no return.
      if (next != after) push_return(after);
      break;
    case Branch::indirect_call:
      push_return(after);
      send_target(IpPacket::tip, next);
      break;
    case Branch::indirect_jump:
    case Branch::far:
      send_target(IpPacket::tip, next);
      break;
    case Branch::near_return:
      send_return(next);
      break;
    case Branch::jump:
    case Branch::none:
      break;
  }
}

// Every return pops the stack, whether or not it is compressed.
void Tracer::send_return(std::uint64_t next) {
  const bool matches = !returns_.empty() && returns_.back() == next;
  if (!returns_.empty()) returns_.pop_back();
  if (matches && control_.compresses_returns()) {
    packets_.outcome(true);
  } else {
    send_target(IpPacket::tip, next);
  }
}

void Tracer::push_return(std::uint64_t address) {
  if (returns_.size() == return_stack_depth) returns_.pop_front();
  returns_.push_back(address);
}

void Tracer::send_target(IpPacket kind, std::uint64_t ip) {
  if (sent_mode_ != mode_) packets_.mode(mode_);
  sent_mode_ = mode_;
  packets_.ip(kind, ip);
}

void Tracer::send_timestamp() {
  packets_.timestamp();
  next_mtc_at_ = (packets_.now / control_.tsc_per_mtc() + 1) * control_.tsc_per_mtc();
}

void Tracer::send_psb(std::uint64_t ip) {
  packets_.psb();
  returns_.clear();
  if (packets_enabled_) packets_.position(mode_, ip);
  sent_mode_ = packets_enabled_ ? mode_ : Mode::unknown;
  if (control_.traces_kernel()) packets_.pip(cr3_);
  send_timestamp();
  packets_.psb_end();
}

void Tracer::between_instructions(std::uint64_t next) {
  if (packets_.since_psb >= control_.bytes_per_psb()) send_psb(next);
  if (packets_.bytes.size() >= internal_buffer_size) flush();
}

}  // namespace ptsb::vm

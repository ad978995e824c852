#include "packets/trace_events.hpp"

namespace ptsb::flow {
namespace {

BoundEvent event_in_cfe(const RawPacket& packet) {
  using enum Event::Kind;
  const std::uint64_t vector = packet.value;
  const Binding alone = packet.has_fup ? Binding::fup : Binding::last_branch;
  switch (packet.extra) {
    case 0x1:
      return {interrupt_vector, vector, Binding::interrupt};
    case 0x2:
      return {interrupt_return, 0, Binding::next_tip};
    case 0x3:
      return {smi, 0, Binding::interrupt};
    case 0x4:
      return {rsm, 0, Binding::next_tip};
    case 0x5:
      return {sipi, vector, alone};
    case 0x6:
      return {init, 0, Binding::interrupt};
    case 0x7:
      return {vm_entry, 0, Binding::next_tip};
    case 0x8:
      return {vm_exit, 0, Binding::interrupt};
    case 0x9:
      return {vm_exit_by_interrupt, vector, Binding::interrupt};
    case 0xa:
      return {shutdown, 0, Binding::interrupt};
    case 0xc:
      return {user_interrupt, vector, Binding::interrupt};
    case 0xd:
      return {user_interrupt_return, 0, Binding::next_tip};
    case 0xe:
      return {software_interrupt, vector, Binding::interrupt};
    case 0xf:
      return {system_call, 0, Binding::next_tip};
    default:
      return {unknown_event, vector | std::uint64_t{packet.extra} << 8, alone};
  }
}

}  // namespace

std::optional<BoundEvent> event_in(const RawPacket& packet) {
  using enum Event::Kind;
  const Binding alone = packet.has_fup ? Binding::fup : Binding::last_branch;
  switch (packet.kind) {
    case RawPacket::Kind::cfe:
      return event_in_cfe(packet);
    case RawPacket::Kind::evd: {
      constexpr Event::Kind by_type[] = {fault_address, vm_exit_qualification, vm_exit_reason};
      if (packet.extra >= std::size(by_type)) return {};
      return BoundEvent{by_type[packet.extra], packet.value, Binding::next_event};
    }
    case RawPacket::Kind::ptw:
      return BoundEvent{ptwrite, packet.value, Binding::ptwrite};
    case RawPacket::Kind::exstop:
      return BoundEvent{execution_stopped, 0, alone};
    case RawPacket::Kind::mwait:
      return BoundEvent{mwait, packet.value, Binding::next_event};
    case RawPacket::Kind::pwre:
      return BoundEvent{power_entry, packet.value, Binding::next_event};
    case RawPacket::Kind::pwrx:
      return BoundEvent{power_exit, packet.value};
    case RawPacket::Kind::stop:
      return BoundEvent{trace_stopped};
    case RawPacket::Kind::trig:
      return BoundEvent{trigger, packet.value, alone};
    default:
      return {};
  }
}

bool can_precede(Event::Kind data, Event::Kind next) {
  using enum Event::Kind;
  if (next == unknown_event) return true;
  if (data == fault_address) return next == interrupt_vector;
  return next != data && (next == vm_exit_qualification || next == vm_exit_reason ||
                          next == vm_exit || next == vm_exit_by_interrupt);
}

}  // namespace ptsb::flow

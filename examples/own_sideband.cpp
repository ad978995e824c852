// Decodes a trace with sideband and code that never came from perf.
//
// A small hypervisor runs two guests in turn on one CPU. Both have their code at the same address.
// Whenever it changes guests or loads code, it logs how much trace had been written by then.
#include <iostream>
#include <sideband/code_provider.hpp>
#include <sideband/flow.hpp>
#include <sideband/recording_builder.hpp>
#include <sstream>

namespace {

const char* const log_text =
    "0  load 1 0\n"  // trace offset, action, guest, and where its code is in `memory`
    "0  load 2 16\n"
    "0  run  1\n"
    "27 run  2\n"
    "33 load 1 32\n"
    "33 run  1\n";

constexpr ptsb::Address code_address{0x1000};
constexpr std::size_t code_size = 16;
constexpr std::uint8_t memory[3][code_size] = {
    {0xff, 0xc9, 0x75, 0xfc, 0x0f, 0x01, 0xc1},  // again: dec ecx; jnz again; vmcall
    {0x90, 0x90, 0x0f, 0x01, 0xc1},              // nop; nop; vmcall
    {0x31, 0xc0, 0x0f, 0x01, 0xc1}};             // xor eax, eax; vmcall

// clang-format off
constexpr std::uint8_t trace[] = {
    2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82,  // PSB
    0x99, 1, 2, 0x23,                   // MODE.Exec 64-bit, PSBEND
    0x51, 0, 0x10, 0, 0, 0x0c, 0x01,    // TIP.PGE 0x1000, TNT taken and not taken, TIP.PGD
    0x51, 0, 0x10, 0, 0, 0x01,          // TIP.PGE 0x1000, TIP.PGD
    0x51, 0, 0x10, 0, 0, 0x01};         // the same
// clang-format on

class GuestMemory : public ptsb::CodeProvider {
  std::optional<ptsb::ProvidedCode> read(const ptsb::MappedRange& mapping, ptsb::Address) override {
    return ptsb::ProvidedCode{mapping.begin, memory[mapping.offset / code_size]};
  }
};

pevent::Result<ptsb::Recording> read_log() {
  ptsb::RecordingBuilder builder;
  const ptsb::Cpu cpu{0};
  const ptsb::BufferIndex buffer = builder.add_cpu_buffer(cpu);
  builder.add_trace(buffer, {trace});
  builder.add_thread(ptsb::Pid{1}, ptsb::Tid{1}, "red");
  builder.add_thread(ptsb::Pid{2}, ptsb::Tid{2}, "blue");

  std::istringstream log(log_text);
  ptsb::TraceOffset when{buffer};
  std::string action;
  for (std::uint32_t guest = 0; log >> when.offset >> action >> guest;) {
    if (action == "run") {
      builder.switch_to(when, cpu, ptsb::Tid{guest});
    } else if (std::uint64_t offset = 0; log >> offset) {
      builder.map(when, ptsb::Pid{guest}, {code_address, code_address + code_size, "ram", offset});
    }
  }
  return builder.build({.providers = {std::make_shared<GuestMemory>()}});
}

}  // namespace

int main() {
  const auto recording = read_log();
  if (!recording) {
    std::cerr << recording.error().message() << '\n';
    return 1;
  }
  ptsb::Flow flow(*recording);
  while (const ptsb::Item* item = flow.next()) {
    if (const auto* gap = std::get_if<ptsb::Gap>(item)) std::cout << name(gap->cause) << '\n';
    const auto* batch = std::get_if<ptsb::Batch>(item);
    if (batch == nullptr) continue;
    for (const ptsb::Run& run : batch->runs) {
      for_each_instruction(run, [&](ptsb::Address address, ptsb::Bytes bytes) {
        std::cout << batch->place.thread.comm << ' ' << std::hex << raw(address) << ':';
        for (const int byte : bytes) std::cout << (byte < 16 ? " 0" : " ") << byte;
        std::cout << (batch->doubt != ptsb::Doubt::none ? " (uncertain)\n" : "\n");
      });
    }
  }
  return flow.completeness().is_complete() ? 0 : 3;
}

// Hand-made trace, and code in memory, for recordings that perf has no part in.
#pragma once

#include <boost/test/unit_test.hpp>
#include <map>

#include "flow/decoded.hpp"
#include "sideband/code_provider.hpp"
#include "sideband/recording_builder.hpp"

namespace ptsb::test {

// Packets, laid out as Intel's manual has them.
class Packets {
 public:
  // A PSB+. `at` is where flow is, if tracing is on.
  Packets& psb(std::optional<std::uint64_t> tsc = {}, std::optional<std::uint64_t> at = {}) {
    for (int i = 0; i < 8; ++i) add(0x8202, 2);
    if (tsc) this->tsc(*tsc);
    add(0x0199, 2);  // MODE.Exec, 64-bit
    if (at) address(0x1d, *at);
    return add(0x2302, 2);
  }
  Packets& tsc(std::uint64_t value) { return add(0x19, 1).add(value, 7); }
  Packets& enable(std::uint64_t at) { return address(0x11, at); }
  Packets& tip(std::uint64_t to) { return address(0x0d, to); }
  Packets& fup(std::uint64_t at) { return address(0x1d, at); }
  Packets& tnt(bool taken) { return add(taken ? 0b110 : 0b100, 1); }
  Packets& disable() { return add(0x01, 1); }

  [[nodiscard]] std::uint64_t size() const { return bytes.size(); }

  std::vector<std::uint8_t> bytes;

 private:
  Packets& address(std::uint8_t opcode, std::uint64_t value) {
    return add(0xc0 | opcode, 1).add(value, 8);
  }
  Packets& add(std::uint64_t value, int size) {
    for (; size > 0; --size, value >>= 8) bytes.push_back(static_cast<std::uint8_t>(value));
    return *this;
  }
};

// Has the code of each mapping whose name it knows.
struct Memory : CodeProvider {
  explicit Memory(const std::map<std::string, std::string>& hex_by_name) {
    for (const auto& [name, digits] : hex_by_name) code[name] = synth::hex(digits);
  }

  bool provides(const MappedRange& mapping) override { return code.contains(mapping.name); }
  std::optional<ProvidedCode> read(const MappedRange& mapping, Address address) override {
    const Bytes bytes = Bytes(code.at(mapping.name)).subspan(mapping.offset);
    if (address - mapping.begin >= bytes.size()) return {};
    return ProvidedCode{mapping.begin, bytes};
  }

  std::map<std::string, synth::Code> code;
};

inline CodeMapping page(std::uint64_t begin, const std::string& name, std::uint64_t offset = 0) {
  return {Address{begin}, Address{begin + 0x1000}, name, offset};
}

// One CPU, and two processes. The programs all end in a system call, and differ in length.
struct TwoProcesses {
  static constexpr Pid red{1}, blue{2};
  static constexpr Tid red_thread{1}, blue_thread{2};
  static constexpr Cpu cpu{0};

  explicit TwoProcesses(const Processor& processor = {}) : builder(processor) {
    buffer = builder.add_cpu_buffer(cpu);
    builder.add_thread(red, red_thread, "red");
    builder.add_thread(blue, blue_thread, "blue");
  }

  [[nodiscard]] TraceOffset here() const { return {buffer, trace.size()}; }
  Recording build() {
    builder.add_trace(buffer, {trace.bytes});
    return builder.build({.providers = {memory}}).value();
  }
  Decoded decoded() { return decode(recording.emplace(build())); }

  std::shared_ptr<Memory> memory = std::make_shared<Memory>(std::map<std::string, std::string>{
      {"one", "90 0f05"}, {"two", "6690 0f05"}, {"jump", "90 ffe0"}, {"loop", "90 75fd 0f05"}});
  RecordingBuilder builder;
  BufferIndex buffer{};
  Packets trace;
  std::optional<Recording> recording;
};

}  // namespace ptsb::test

// Random schedules on two CPUs, held against the list of what each thread was made to run.
#include <random>

#include "rig.hpp"

namespace ptsb::test {
namespace {

constexpr std::uint64_t entry = 0x1000;
constexpr std::uint32_t thread_count = 4;

// Program n is n + 1 NOPs, a loop back to the start, and an indirect jump.
class Machine {
 public:
  Machine(std::uint64_t seed, bool by_time) : random_(seed), by_time_(by_time) {
    for (std::uint32_t cpu = 0; cpu < cpus_.size(); ++cpu) {
      cpus_[cpu].buffer = builder_.add_cpu_buffer(Cpu{cpu});
      cpus_[cpu].trace.psb(time_);
    }
    for (std::uint8_t nops = 1; nops <= 5; ++nops) {
      synth::Code& code = memory_->code[std::to_string(nops)];
      code.assign(nops, 0x90);
      code.insert(code.end(), {0x75, static_cast<std::uint8_t>(0xfe - nops), 0xff, 0xe0});
    }
    for (std::uint32_t id = 1; id <= thread_count; ++id) {
      builder_.add_thread(Pid{id}, Tid{id});
      load(at_start, id);
    }
  }

  void take_turn() {
    const auto number = static_cast<std::uint32_t>(pick(cpus_.size()));
    Core& cpu = cpus_[number];
    const auto next = static_cast<std::uint32_t>(1 + pick(thread_count));
    if (cpus_[1 - number].thread == next) return;
    if (std::exchange(cpu.thread, next) != next)
      builder_.switch_to(now(cpu), Cpu{number}, Tid{next});
    if (pick(4) == 0) load(now(cpu), next);
    if (pick(8) == 0) cpu.trace.psb(++time_, cpu.on ? std::optional(entry) : std::nullopt);
    if (!cpu.on) cpu.trace.tsc(++time_).enable(entry);

    const std::uint64_t nops = nops_[next];
    Addresses& ran = expected[Tid{next}];
    for (std::uint64_t rounds = 1 + pick(20); rounds-- > 0;) {
      for (std::uint64_t i = 0; i <= nops; ++i) ran.push_back(entry + i);
      cpu.trace.tnt(rounds != 0);
    }
    ran.push_back(entry + nops + 2);
    // Only an offset can place a change in flow that runs on.
    cpu.on = !by_time_ && pick(2) == 0;
    cpu.trace.tip(entry);
    if (!cpu.on) cpu.trace.fup(entry).disable().tsc(++time_);
  }

  Recording finish() {
    while (cpus_[0].on || cpus_[1].on) take_turn();
    for (const Core& cpu : cpus_) builder_.add_trace(cpu.buffer, {cpu.trace.bytes});
    return builder_.build({.providers = {memory_}}).value();
  }

  std::map<Tid, Addresses> expected;

 private:
  struct Core {
    BufferIndex buffer{};
    Packets trace;
    std::uint32_t thread = 0;
    bool on = false;
  };

  std::uint64_t pick(std::uint64_t count) { return random_() % count; }
  When now(const Core& cpu) {
    return by_time_ ? When(Time{++time_}) : TraceOffset{cpu.buffer, cpu.trace.size()};
  }
  void load(const When& when, std::uint32_t id) {
    nops_[id] = 1 + pick(5);
    builder_.map(when, Pid{id}, page(entry, std::to_string(nops_[id])));
  }

  std::mt19937_64 random_;
  bool by_time_;
  RecordingBuilder builder_;
  std::shared_ptr<Memory> memory_ = std::make_shared<Memory>(std::map<std::string, std::string>{});
  std::array<Core, 2> cpus_;
  std::map<std::uint32_t, std::uint64_t> nops_;
  std::uint64_t time_ = 1000;
};

}  // namespace

BOOST_AUTO_TEST_CASE(random_own_sideband_gives_exact_flow) {
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    for (const bool by_time : {false, true}) {
      Machine machine(seed, by_time);
      // The first is long enough for several pieces.
      for (int turns = seed == 1 ? 4000 : 100; turns > 0; --turns) machine.take_turn();
      const Decoded flow = decode(machine.finish());
      BOOST_TEST_CONTEXT("seed " << seed << (by_time ? ", by time" : ", by offset")) {
        BOOST_TEST(flow.gap_list() == "");
        BOOST_TEST(flow.doubts.size() == 0U);
        BOOST_TEST((flow.flows == machine.expected));
      }
    }
  }
}

}  // namespace ptsb::test

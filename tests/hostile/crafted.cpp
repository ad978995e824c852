#include "crafted.hpp"

#include "code/file_builders.hpp"

namespace ptsb::test {

Outcome run_capped(const Workplace& place, const std::string& arguments) {
  return place.run("ulimit -v " PTSB_ADDRESS_LIMIT "; ptsb " + arguments);
}

std::string repeated(std::string_view part, std::size_t count) {
  std::string whole;
  while (count-- > 0) whole += part;
  return whole;
}

namespace packet {

std::string spelled(std::string_view hex) { return std::string(pevent::as_text(synth::hex(hex))); }

std::string psb(std::uint64_t time, std::uint64_t address) {
  return repeated(spelled("0282"), 8) + (time != 0 ? tsc(time) : "") + spelled("9901") +
         (address != 0 ? '\xdd' + little_endian(address, 8) : "") + spelled("0223");
}

std::string tsc(std::uint64_t time) { return '\x19' + little_endian(time, 7); }
std::string enable(std::uint64_t address) { return '\xd1' + little_endian(address, 8); }
std::string target(std::uint64_t address) { return '\xcd' + little_endian(address, 8); }
std::string disable() { return "\x01"; }
std::string visit() { return enable(0x1000) + '\x0c' + disable(); }

}  // namespace packet

Crafted::Crafted(const Setup& setup)
    : setup_(setup), writer_(pevent::Writer::create(*this / "perf.data").value()) {
  constexpr std::uint32_t pmu_type = 8;
  namespace flag = pevent::attr_flag;
  writer_.add_event({.attr = {.type = pmu_type,
                              .sample_type = pevent::sample_bit::trailer,
                              .flags = flag::sample_id_all | flag::context_switch},
                     .ids = {1}});
  writer_.write(pevent::IntelPtInfo{.pmu_type = pmu_type,
                                    .time_mult = 1,
                                    .cap_user_time_zero = 1,
                                    .switches = pevent::SwitchSource::per_task,
                                    .snapshot_mode = setup.snapshot ? 1U : 0U,
                                    .per_cpu_mmaps = setup.per_cpu ? 1U : 0U});
  write("sysroot/program", packet::spelled(setup.code));
  map(1, 0x1000, 0x1000, "/program", 1);
  add(pevent::ItraceStart{pevent::Pid{1}, pevent::Tid{1}}, 2);
}

void Crafted::map(std::uint32_t pid, std::uint64_t address, std::uint64_t size,
                  std::string_view name, std::uint64_t time) {
  const bool kernel = pid == raw(pevent::no_pid);
  add(pevent::Mmap{pevent::Pid{pid}, pevent::Tid{pid}, pevent::Address{address}, size, 0, name,
                   kernel ? pevent::misc_bit::kernel : pevent::misc_bit::user},
      time);
}

void Crafted::fork(std::uint32_t pid, std::uint32_t tid, std::uint64_t time) {
  add(pevent::Fork{pevent::Pid{pid}, pevent::Pid{1}, pevent::Tid{tid}, pevent::Tid{1},
                   pevent::Time{time}},
      time);
}

void Crafted::trace(std::string_view bytes, std::uint32_t cpu) {
  const synth::Code payload(bytes.begin(), bytes.end());
  writer_.write(pevent::Auxtrace{.idx = cpu,
                                 .tid = pevent::Tid{1},
                                 .cpu = setup_.per_cpu ? pevent::Cpu{cpu} : pevent::no_cpu,
                                 .payload = payload});
}

Outcome Crafted::stat() {
  writer_.finish().value();
  return run_capped(*this, "stat . --json -j 2");
}

}  // namespace ptsb::test

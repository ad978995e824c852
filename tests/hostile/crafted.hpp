// Recordings that are well formed, but that no machine would make and no story can tell.
#pragma once

#include "cli/support.hpp"
#include "pevent/writer.hpp"

namespace ptsb::test {

// Runs `ptsb ARGUMENTS` in 2 GiB of addresses.
Outcome run_capped(const Workplace& place, const std::string& arguments);

std::string repeated(std::string_view part, std::size_t count);

namespace packet {

std::string spelled(std::string_view hex);
// A whole PSB+. A time or an address of 0 is left out.
std::string psb(std::uint64_t time = 0, std::uint64_t address = 0);
std::string tsc(std::uint64_t time);
std::string enable(std::uint64_t address);
std::string target(std::uint64_t address);
std::string disable();
// The five instructions of one run through Crafted::program.
std::string visit();

}  // namespace packet

// Thread 1 runs `code` at 0x1000 from time 2 on. Perf time and TSC are equal.
class Crafted : public Workplace {
 public:
  // nop; jnz back; syscall
  static constexpr std::string_view program = "90 75fd 0f05";

  struct Setup {
    std::string_view code = program;
    bool per_cpu = true;
    bool snapshot = false;
  };
  explicit Crafted(const Setup& setup);

  template <class Body>
  void add(const Body& body, std::uint64_t time, std::uint32_t tid = 1, std::uint32_t cpu = 0) {
    writer_.write(body, {.pid = pevent::Pid{1},
                         .tid = pevent::Tid{tid},
                         .time = pevent::Time{time},
                         .cpu = pevent::Cpu{cpu}});
  }
  void map(std::uint32_t pid, std::uint64_t address, std::uint64_t size, std::string_view name,
           std::uint64_t time);
  void fork(std::uint32_t pid, std::uint32_t tid, std::uint64_t time);
  void trace(std::string_view bytes, std::uint32_t cpu = 0);

  // Finishes the recording, and runs `ptsb stat --json` on it.
  Outcome stat();

 private:
  Setup setup_;
  pevent::Writer writer_;
};

}  // namespace ptsb::test

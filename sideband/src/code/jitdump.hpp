// Reads the file in which a JIT compiler logs the code that it makes.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pevent/types.hpp"

namespace ptsb::code {

// Views point into the bytes that it was read from.
struct Jitdump {
  struct Function {
    std::uint64_t offset = 0, size = 0;  // of its code in the file
    std::string_view name;
    std::uint64_t index = 0;
    pevent::Bytes debug_record{};  // empty if it has none
  };

  // Holds from its offset in the function up to the next one's.
  struct Line {
    std::uint64_t offset = 0;
    std::uint32_t line = 0, column = 0;
    std::string_view file;
  };

  // A function is loaded at an address, or moved there.
  struct Load {
    pevent::Address address{};
    std::uint64_t offset = 0, size = 0;
    std::uint64_t timestamp = 0;
  };

  // Reads up to the first fault, if there is one.
  static Jitdump read(pevent::Bytes bytes);

  [[nodiscard]] const Function* function_at(std::uint64_t offset) const;
  // By offset. Nothing if its debug record is damaged.
  [[nodiscard]] std::optional<std::vector<Line>> lines_of(const Function& function) const;

  bool clock_is_tsc = false, big_endian = false;
  bool is_by_v8 = false;            // or by Dart, whose writer is made after it
  std::uint64_t line_excess = 0;    // what the writer added to the address of each line
  std::vector<Function> functions;  // in file order
  std::vector<Load> loads;          // in file order
  std::string fault;                // with its offset; empty if the file is whole
};

// Whether mapping a file of this name announces a jitdump: .../jit-PID.dump.
bool is_jitdump_name(std::string_view path);

// The load from which `perf inject --jit` made .../jitted-PID-INDEX.so.
struct InjectedLoad {
  std::string jitdump;  // its path
  std::uint64_t index = 0;
};
std::optional<InjectedLoad> injected_load(std::string_view path);

}  // namespace ptsb::code

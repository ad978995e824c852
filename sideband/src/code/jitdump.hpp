// Reads the file in which a JIT compiler logs the code that it makes.
#pragma once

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

  bool clock_is_tsc = false;
  std::vector<Function> functions;  // in file order
  std::vector<Load> loads;          // in file order
  std::string fault;                // with its offset; empty if the file is whole
};

// Whether mapping a file of this name announces a jitdump: .../jit-PID.dump.
bool is_jitdump_name(std::string_view path);

}  // namespace ptsb::code

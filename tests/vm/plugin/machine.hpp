// What all processors share. Most of it is known only once the guest has said that it has booted.
#pragma once

#include <atomic>
#include <functional>
#include <map>

#include "truth_file.hpp"

namespace ptsb::vm {

struct Machine {
  TruthFile truth;
  std::function<void()> on_booted;

  std::uint64_t switch_to = 0;                       // the address of __switch_to
  std::uint64_t tsc_offset = 0;                      // from the host's TSC to the guest's
  std::map<std::uint64_t, std::uint8_t> vector_at;   // by the handler's address
  std::atomic<std::uint64_t> tid_offset_in_task{0};  // 0 until it is found
};

}  // namespace ptsb::vm

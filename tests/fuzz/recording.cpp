// The input is a recording with its sysroot. It is decoded whole, and both walkers must agree on
// it.
#include "fuzz/support/both_walkers.hpp"
#include "fuzz/support/unpacked.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const ptsb::test::Unpacked input({data, size});
  if (!input.recording) return 0;
  const ptsb::Recording& recording = *input.recording;
  ptsb::test::compare_walkers(recording, input.options);
  for (const ptsb::Thread& thread : recording.threads()) {
    static_cast<void>(recording.mappings(thread.pid));
    static_cast<void>(recording.history(thread.pid, ptsb::Address{0x400000}));
  }
  return 0;
}

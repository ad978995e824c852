// Counts each thread's instructions in a whole recording, and lists what is missing.
//
//   example_count perf.data
#include <iostream>
#include <map>
#include <sideband/flow.hpp>

int main(int argc, char** argv) try {
  const ptsb::Recording recording = ptsb::Recording::open(argc > 1 ? argv[1] : "perf.data").value();
  for (const pevent::Error& error : recording.damage())
    std::cout << "# " << error.message() << '\n';

  std::map<ptsb::Tid, std::uint64_t> counts;
  ptsb::Flow flow(recording);
  while (const ptsb::Item* item = flow.next()) {
    if (const auto* batch = std::get_if<ptsb::Batch>(item)) {
      counts[batch->place.thread.tid] += batch->instructions;
      if (batch->doubt != ptsb::Doubt::none) std::cout << "# " << meaning(batch->doubt) << '\n';
    } else if (const auto* gap = std::get_if<ptsb::Gap>(item)) {
      std::cout << "# " << meaning(gap->cause) << '\n';
    }
  }
  for (const auto& [tid, count] : counts) std::cout << raw(tid) << ' ' << count << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

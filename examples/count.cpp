// Counts each thread's instructions in a whole recording, and says why the result is incomplete.
//
//   example_count perf.data
#include <iostream>
#include <map>
#include <sideband/flow.hpp>

int main(int argc, char** argv) try {
  const ptsb::Recording recording = ptsb::Recording::open(argc > 1 ? argv[1] : "perf.data").value();
  std::map<ptsb::Tid, std::uint64_t> counts;
  ptsb::Flow flow(recording);
  while (const ptsb::Item* item = flow.next()) {
    if (const auto* batch = std::get_if<ptsb::Batch>(item)) {
      counts[batch->place.thread.tid] += batch->instructions;
    }
  }
  for (const auto& [tid, count] : counts) std::cout << raw(tid) << ' ' << count << '\n';

  const ptsb::Completeness& result = flow.completeness();
  if (result.is_complete()) return 0;
  for (const pevent::Error& error : result.damage) std::cout << "# " << error.message() << '\n';
  for (const auto& [key, gaps] : result.gaps) {
    std::cout << "# " << meaning(gaps.first.cause) << " Gaps: " << gaps.count << '\n';
  }
  for (const auto& [doubt, instructions] : result.doubts) {
    std::cout << "# " << meaning(doubt) << " Instructions: " << instructions << '\n';
  }
  return 3;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

#include "both_walkers.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "flow/decoded.hpp"

namespace ptsb::test {
namespace {

std::string transcript_of(const Recording& recording, const FlowOptions& options) {
  std::string text;
  Flow flow(recording, options);
  while (const Item* item = flow.next()) transcribe(*item, text);
  return text;
}

std::vector<std::uint64_t> counts_of(const Recording& recording, const FlowOptions& options) {
  std::vector<std::uint64_t> counts;
  Flow flow(recording, options);
  while (const Item* item = flow.next()) {
    const auto* batch = std::get_if<Batch>(item);
    counts.push_back(batch != nullptr ? batch->instructions : 0);
  }
  return counts;
}

void compare_counts(const Recording& recording, FlowOptions options) {
  options.walker = Walker::graph;
  const auto with_runs = counts_of(recording, options);
  options.counts_only = true;
  if (counts_of(recording, options) == with_runs) return;
  std::fputs("The counts differ without runs.\n", stderr);
  std::abort();
}

}  // namespace

void compare_walkers(const Recording& recording, FlowOptions options) {
  options.jobs = 1;
  options.walker = Walker::graph;
  const std::string graph = transcript_of(recording, options);
  options.walker = Walker::libipt;
  const std::string libipt = transcript_of(recording, options);
  if (graph == libipt) return compare_counts(recording, options);

  const auto differs =
      std::mismatch(graph.begin(), graph.end(), libipt.begin(), libipt.end()).first;
  const auto from = std::max(differs - graph.begin() - 200, 0L);
  std::fprintf(stderr, "The walkers differ.\ngraph:\n%.600s\nlibipt:\n%.600s\n",
               graph.c_str() + from, libipt.c_str() + from);
  std::abort();
}

}  // namespace ptsb::test

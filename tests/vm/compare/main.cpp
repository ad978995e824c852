// usage: DECODER | compare TRUTH [GOAL]
//
// Prints a line with the verdict, and then the first differences. TRUTH is an unpacked truth.zst.
// The exit status is 1 if the goal is missed, and 2 if nothing could be compared.
#include <fstream>
#include <iostream>

#include "goal.hpp"

namespace ptsb::vm {
namespace {

int judge(const char* truth_path, const std::optional<Goal>& goal) {
  const Listing listing = read_listing(std::cin);
  std::ifstream truth(truth_path, std::ios::binary);
  const Tally tally = compare(listing, read_truth(truth, listing.by_cpu));
  const std::optional<std::string> shortfall = goal ? goal->shortfall(tally) : std::nullopt;
  std::cout << tally.summary() << (shortfall ? " (" + *shortfall + ")" : "") << '\n';
  for (const std::string& difference : tally.differences) std::cout << difference << '\n';
  return shortfall ? 1 : 0;
}

}  // namespace
}  // namespace ptsb::vm

int main(int count, char** words) try {
  using namespace ptsb::vm;
  if (count != 2 && count != 3) throw std::runtime_error("usage: DECODER | compare TRUTH [GOAL]");
  std::ios::sync_with_stdio(false);
  return judge(words[1], count == 3 ? std::optional(Goal(words[2])) : std::nullopt);
} catch (const std::exception& error) {
  std::cout << error.what() << '\n';
  return 2;
}

// Finds a listed stretch in the truth.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "../truth_format.hpp"

namespace ptsb::vm {

struct Match {
  std::size_t start = 0;
  std::size_t length = 0;
};

// Where the longest prefix of `wanted` first occurs in `truth`. This is Knuth, Morris and Pratt's
// search, as loops would make a plain one quadratic.
Match longest_prefix(std::span<const Step> truth, std::span<const Step> wanted, auto same) {
  // For each length of prefix, the longest shorter prefix that it ends with.
  std::vector<std::size_t> border{0, 0};
  const auto extend = [&](std::size_t length, Step step) {
    while (length != 0 && !same(wanted[length], step)) length = border[length];
    return same(wanted[length], step) ? length + 1 : length;
  };
  Match best;
  std::size_t length = 0;
  for (std::size_t at = 0; at < truth.size() && best.length < wanted.size(); ++at) {
    length = extend(length, truth[at]);
    if (length <= best.length) continue;
    best = {at + 1 - length, length};
    if (length < wanted.size()) border.push_back(extend(border[length], wanted[length]));
  }
  return best;
}

}  // namespace ptsb::vm

// Holds a listing against the truth. Between two marks, a stream's listing must be one unbroken
// stretch of its truth, in the right threads.
#pragma once

#include "listing.hpp"
#include "truth.hpp"

namespace ptsb::vm {

enum class Verdict { exact, marked, wrong };

struct Tally {
  std::uint64_t traced = 0;
  std::uint64_t right = 0;  // and certain
  std::uint64_t uncertain = 0;
  std::uint64_t marks = 0;
  std::map<std::string, std::uint64_t> gaps;  // by cause

  // Faults with no mark.
  std::uint64_t in_wrong_thread = 0;
  std::uint64_t never_ran = 0;
  std::uint64_t jumps = 0;               // places where the listing leaves the truth, or skips some
  std::vector<std::string> differences;  // the first few

  [[nodiscard]] Verdict verdict() const;
  [[nodiscard]] double percent_right() const;
  [[nodiscard]] std::string summary() const;
};

Tally compare(const Listing& listing, const Truth& truth);

}  // namespace ptsb::vm

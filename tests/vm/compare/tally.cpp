#include "tally.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <iomanip>
#include <sstream>

#include "search.hpp"

namespace ptsb::vm {
namespace {

using Steps = std::span<const Step>;

constexpr std::size_t differences_shown = 10;
// Past this many, a stream is hopeless, and each further search may take a pass over its truth.
constexpr std::uint64_t most_searches_in_vain = 200;
// After a fault, a match of this length shows where the listing is back on the truth.
constexpr std::size_t anchor_length = 256;
constexpr std::size_t skipped_without_anchor = 16;

bool same_address(Step one, Step other) { return one.ip() == other.ip(); }

std::string describe(Steps steps) {
  if (steps.empty()) return "nothing";
  std::ostringstream text;
  text << std::hex << steps.front().ip() << std::dec << " in thread " << steps.front().tid();
  return text.str();
}

class StreamComparer {
 public:
  StreamComparer(std::string name, Steps truth, Tally& tally)
      : name_(std::move(name)), truth_(truth), tally_(tally) {}

  void compare(const ListedStream& listed) {
    const Steps steps = listed.steps;
    std::size_t begin = 0;
    bool after_mark = false;
    for (const std::size_t end : listed.marks) {
      compare_stretch(steps.subspan(begin, end - begin), after_mark);
      begin = end;
      after_mark = true;
    }
    compare_stretch(steps.subspan(begin), after_mark);
    const bool ends_in_mark = after_mark && begin == steps.size();
    if (!ends_in_mark && !truth_.empty()) note_jump({});
  }

 private:
  void compare_stretch(Steps stretch, bool after_mark) {
    if (after_mark && !hopeless()) skip_to(stretch);
    while (!stretch.empty() && !hopeless()) {
      follow(stretch);
      if (stretch.empty()) return;
      note_jump(stretch);
      recover(stretch);
    }
    tally_.never_ran += stretch.size();
  }

  // The earliest place leaves most room for later stretches. Threads may run the same code, so a
  // place in the listed threads is preferred.
  void skip_to(Steps stretch) {
    Match match = longest_prefix(truth_, stretch, std::equal_to{});
    if (match.length < stretch.size()) {
      ++searches_in_vain_;
      match = longest_prefix(truth_, stretch, same_address);
    }
    truth_ = truth_.subspan(match.start);
  }

  void follow(Steps& stretch) {
    while (!stretch.empty() && !truth_.empty() && same_address(stretch.front(), truth_.front())) {
      const bool right = stretch.front() == truth_.front();
      if (!right && !in_wrong_thread_) note_difference(stretch);
      in_wrong_thread_ = !right;
      ++(right ? tally_.right : tally_.in_wrong_thread);
      ++position_;
      stretch = stretch.subspan(1);
      truth_ = truth_.subspan(1);
    }
  }

  void recover(Steps& stretch) {
    ++searches_in_vain_;
    const Steps anchor = stretch.first(std::min(stretch.size(), anchor_length));
    const Match match = longest_prefix(truth_, anchor, same_address);
    if (match.length == anchor.size()) {
      truth_ = truth_.subspan(match.start);
      return;
    }
    const std::size_t skipped = std::min(stretch.size(), skipped_without_anchor);
    tally_.never_ran += skipped;
    position_ += skipped;
    stretch = stretch.subspan(skipped);
  }

  [[nodiscard]] bool hopeless() const { return searches_in_vain_ > most_searches_in_vain; }

  void note_jump(Steps listed) {
    ++tally_.jumps;
    note_difference(listed);
  }

  void note_difference(Steps listed) {
    if (tally_.differences.size() == differences_shown) return;
    tally_.differences.push_back(name_ + ", after " + std::to_string(position_) +
                                 " certain instructions: the listing has " + describe(listed) +
                                 ", and the truth " + describe(truth_));
  }

  std::string name_;
  Steps truth_;  // what is still ahead
  Tally& tally_;
  std::uint64_t position_ = 0;
  std::uint64_t searches_in_vain_ = 0;
  bool in_wrong_thread_ = false;
};

}  // namespace

Verdict Tally::verdict() const {
  if (in_wrong_thread != 0 || never_ran != 0 || jumps != 0) return Verdict::wrong;
  return marks == 0 ? Verdict::exact : Verdict::marked;
}

double Tally::percent_right() const {
  return 100 * static_cast<double>(right) / static_cast<double>(traced);
}

std::string Tally::summary() const {
  constexpr const char* names[] = {"exact", "marked", "WRONG"};
  std::ostringstream text;
  text << names[static_cast<int>(verdict())] << ": " << traced << " traced";
  if (verdict() == Verdict::exact) return text.str();
  // Rounded down, so that 100% means all.
  text << ", " << std::fixed << std::setprecision(3) << std::floor(percent_right() * 1000) / 1000
       << "% right, " << uncertain << " uncertain";
  for (const auto& [cause, count] : gaps) text << ", " << count << ' ' << cause;
  if (verdict() == Verdict::wrong) {
    text << "; unmarked: " << in_wrong_thread << " in the wrong thread, " << never_ran
         << " that never ran, " << jumps << " jumps";
  }
  return text.str();
}

Tally compare(const Listing& listing, const Truth& truth) {
  Tally tally{.uncertain = listing.uncertain, .marks = listing.marks, .gaps = listing.gaps};
  const auto name = [&](std::uint32_t key) {
    return (listing.by_cpu ? "CPU " : "thread ") + std::to_string(key);
  };
  ListedStream unlisted;
  if (listing.marks != 0) unlisted.marks = {0};
  for (const auto& [key, steps] : truth) {
    tally.traced += steps.size();
    const auto listed = listing.streams.find(key);
    StreamComparer(name(key), steps, tally)
        .compare(listed != listing.streams.end() ? listed->second : unlisted);
  }
  for (const auto& [key, listed] : listing.streams) {
    if (!truth.contains(key)) StreamComparer(name(key), {}, tally).compare(listed);
  }
  return tally;
}

}  // namespace ptsb::vm

#include "report/counts/branch_profile.hpp"

#include <algorithm>
#include <array>
#include <boost/sort/pdqsort/pdqsort.hpp>
#include <charconv>
#include <deque>
#include <span>
#include <utility>

#include "support/section_names.hpp"

namespace ptsb::report {
namespace {

// What happened at the border between two instructions.
struct Border {
  enum class Kind : std::uint8_t {
    start,    // a block started
    arrival,  // a branch in this file came here
    fall,     // a block ended, and flow may have gone on with the next instruction
    leave,    // a block ended in a taken branch
  };

  Address address{};
  std::uint64_t count = 0;
  Kind kind = Kind::start;
  std::uint8_t last_length = 0;  // of the instruction before it, if a block ended
};

// A range never spans two functions, which BOLT would call a mismatch.
void add_function_borders(const BlockExit& exit, std::span<const Address> functions,
                          std::vector<Border>& borders) {
  const auto next = std::ranges::upper_bound(functions, exit.begin);
  if (next == functions.end() || *next > exit.last()) return;
  Address address = exit.begin;
  for (const std::uint8_t length : std::span(exit.block->lengths, exit.block->count - 1U)) {
    address = address + length;
    if (!std::binary_search(next, functions.end(), address)) continue;
    borders.push_back({address, exit.count, Border::Kind::fall, length});
    borders.push_back({address, exit.count, Border::Kind::start});
  }
}

// Joins blocks to ranges, in the order of their addresses.
class RangeJoiner {
 public:
  explicit RangeJoiner(BranchProfile& profile) : profile_(profile) {}

  // Takes all borders at one address, sorted by `last_length`.
  void pass(std::span<const Border> borders, bool starts_function) {
    const Address address = borders.front().address;
    std::uint64_t starts = 0, arrivals = 0, ends = 0;
    for (const Border& border : borders) {
      if (border.kind == Border::Kind::start) starts += border.count;
      if (border.kind == Border::Kind::arrival) arrivals += border.count;
    }
    std::uint64_t unexplained = starts - std::min(starts, arrivals);
    for (std::size_t at = 0; at < borders.size(); ++at) {
      const Border& border = borders[at];
      if (border.last_length == 0) continue;
      const bool may_go_on = border.kind == Border::Kind::fall && !starts_function;
      const std::uint64_t through = may_go_on ? std::min(border.count, unexplained) : 0;
      unexplained -= through;
      starts -= through;
      ends += border.count - through;
      if (at + 1 == borders.size() || borders[at + 1].last_length != border.last_length) {
        close(Address{raw(address) - border.last_length}, std::exchange(ends, 0));
      }
    }
    if (starts != 0) open_.push_back({address, starts});
    // From another file, or from code that was not traced.
    if (unexplained != 0) profile_.branches.push_back({Address{}, address, unexplained});
  }

 private:
  void close(Address last, std::uint64_t count) {
    while (count != 0 && !open_.empty()) {
      Open& first = open_.front();
      const std::uint64_t closed = std::min(count, first.count);
      // A branch may lead into the middle of an instruction.
      profile_.ranges.push_back({std::min(first.begin, last), last, closed});
      count -= closed;
      if ((first.count -= closed) == 0) open_.pop_front();
    }
  }

  struct Open {
    Address begin{};
    std::uint64_t count = 0;
  };
  BranchProfile& profile_;
  std::deque<Open> open_;
};

void add_up_branches(std::vector<BranchProfile::Counted>& all) {
  boost::sort::pdqsort_branchless(all.begin(), all.end(), [](const auto& one, const auto& other) {
    return one.from != other.from ? one.from < other.from : one.to < other.to;
  });
  auto kept = all.begin();
  for (const BranchProfile::Counted& one : all) {
    if (kept != all.begin() && kept[-1].from == one.from && kept[-1].to == one.to) {
      kept[-1].count += one.count;
    } else {
      *kept++ = one;
    }
  }
  all.erase(kept, all.end());
}

// What stands before, between and after the three numbers of a line.
using LineForm = std::array<std::string_view, 4>;

void append_counted(std::string& text, const std::vector<BranchProfile::Counted>& all,
                    const LineForm& form) {
  std::array<char, 80> line{};
  for (const auto& [from, to, count] : all) {
    char* end = line.data();
    const auto put = [&](std::string_view before, std::uint64_t number, int base) {
      constexpr std::size_t most_digits = 20;
      end = std::ranges::copy(before, end).out;
      end = std::to_chars(end, end + most_digits, number, base).ptr;
    };
    put(form[0], raw(from), 16);
    put(form[1], raw(to), 16);
    put(form[2], count, 10);
    text.append(line.data(), std::ranges::copy(form[3], end).out);
  }
}

}  // namespace

BranchProfile branch_profile(const Binary& binary, const FileCounts& counts) {
  using Way = BlockExit::Way;
  const std::vector<Address> functions = binary.function_starts();
  BranchProfile profile;
  std::vector<Border> borders;
  borders.reserve(3 * counts.exits.size());
  for (const BlockExit& exit : counts.exits) {
    const bool is_taken = exit.way == Way::inside || exit.way == Way::outside;
    borders.push_back({exit.begin, exit.count, Border::Kind::start});
    borders.push_back({exit.end(), exit.count, is_taken ? Border::Kind::leave : Border::Kind::fall,
                       exit.last_length});
    add_function_borders(exit, functions, borders);
    if (exit.way == Way::inside) borders.push_back({exit.to, exit.count, Border::Kind::arrival});
    if (is_taken) profile.branches.push_back({exit.last(), exit.to, exit.count});
  }
  boost::sort::pdqsort_branchless(
      borders.begin(), borders.end(),
      [](const Border& one, const Border& other) { return one.address < other.address; });

  RangeJoiner joiner(profile);
  auto function = functions.begin();
  for (auto first = borders.begin(), end = first; first != borders.end(); first = end) {
    while (end != borders.end() && end->address == first->address) ++end;
    std::ranges::sort(first, end, {}, &Border::last_length);
    while (function != functions.end() && *function < first->address) ++function;
    joiner.pass({first, end}, function != functions.end() && *function == first->address);
  }
  add_up_branches(profile.branches);

  // BOLT counts every range in a stub as a mismatch.
  for (const Binary::Section& section : binary.sections()) {
    if (!pevent::support::is_plt(section.name)) continue;
    std::erase_if(profile.ranges, [&](const BranchProfile::Counted& range) {
      return section.begin <= range.from && range.from < section.end;
    });
  }
  return profile;
}

std::string bolt_text(const BranchProfile& profile) {
  std::string text;
  // A trace does not say which branches were mispredicted.
  append_counted(text, profile.branches, {"B ", " ", " ", " 0\n"});
  append_counted(text, profile.ranges, {"F ", " ", " ", "\n"});
  return text;
}

std::string profgen_text(const BranchProfile& profile) {
  std::string text = std::to_string(profile.ranges.size()) + '\n';
  append_counted(text, profile.ranges, {"", "-", ":", "\n"});
  text += std::to_string(profile.branches.size()) + '\n';
  append_counted(text, profile.branches, {"", "->", ":", "\n"});
  return text;
}

}  // namespace ptsb::report

#include "report/counts/coverage.hpp"

#include <algorithm>
#include <tuple>
#include <vector>

namespace ptsb::report {
namespace {

// How often the instruction at each address ran.
class CountsByAddress {
 public:
  explicit CountsByAddress(const FileCounts& counts) {
    steps_.reserve(2 * counts.exits.size() + 1);
    steps_.push_back({});
    for (const BlockExit& exit : counts.exits) {
      steps_.push_back({exit.begin, exit.count});
      steps_.push_back({exit.end(), 0 - exit.count});
    }
    std::ranges::sort(steps_, {}, &Step::from);
    auto last = steps_.begin();
    for (auto step = last + 1; step != steps_.end(); ++step) {
      const std::uint64_t sum = last->count + step->count;
      if (step->from != last->from) ++last;
      *last = {step->from, sum};
    }
    steps_.erase(last + 1, steps_.end());
  }

  [[nodiscard]] std::uint64_t highest(Address begin, Address end) const {
    auto step = std::ranges::upper_bound(steps_, begin, {}, &Step::from) - 1;
    std::uint64_t count = 0;
    for (; step != steps_.end() && step->from < end; ++step) count = std::max(count, step->count);
    return count;
  }
  [[nodiscard]] std::uint64_t at(Address address) const { return highest(address, address + 1); }

 private:
  struct Step {
    Address from{};
    std::uint64_t count = 0;
  };
  std::vector<Step> steps_;
};

class BinaryCoverage {
 public:
  BinaryCoverage(Coverage& coverage, const SourceMap& map, const FileCounts& counts)
      : coverage_(coverage),
        map_(map),
        counts_(counts),
        instructions_(counts),
        sources_(map.files.size()),
        copies_(map.copies.size()) {}

  void add() && {
    count_ranges();
    count_loops_to_entries();
    add_functions();
    add_lines();
    add_branches();
  }

 private:
  struct CopyCounts {
    std::uint64_t size = 0;  // with all that was inlined into it
    std::uint64_t loops_to_entry = 0;
    bool ran = false;
  };
  struct LineCount {
    std::uint32_t file = 0, line = 0, copy = 0;
    std::uint64_t count = 0;
    auto operator<=>(const LineCount&) const = default;
  };

  SourceCoverage& source(std::uint32_t file) {
    if (sources_[file] == nullptr) sources_[file] = &coverage_[map_.files[file]];
    return *sources_[file];
  }

  // From the copy itself outwards.
  void for_each_holder(std::uint32_t copy, const auto& visit) const {
    for (std::optional at = copy; at; at = map_.copies[*at].inlined_into) visit(*at);
  }

  void count_ranges() {
    for (const SourceMap::Range& range : map_.ranges) {
      const std::uint64_t count = instructions_.highest(range.begin, range.end);
      lines_.push_back({range.line.file, range.line.number, range.copy, count});
      for_each_holder(range.copy, [&](std::uint32_t copy) {
        copies_[copy].size += range.end - range.begin;
        if (count != 0) copies_[copy].ran = true;
      });
    }
  }

  // In optimized code, a function's first instruction may be the head of a loop.
  void count_loops_to_entries() {
    for (const BlockExit& exit : counts_.exits) {
      const bool is_jump = exit.ending == Ending::conditional || exit.ending == Ending::jump;
      if (exit.way != BlockExit::Way::inside || !is_jump) continue;
      const auto next =
          std::ranges::upper_bound(map_.ranges, exit.last(), {}, &SourceMap::Range::begin);
      if (next == map_.ranges.begin() || next[-1].end <= exit.last()) continue;
      for_each_holder(next[-1].copy, [&](std::uint32_t copy) {
        if (map_.copies[copy].entry == exit.to) copies_[copy].loops_to_entry += exit.count;
      });
    }
  }

  // Where the trace starts inside a call, or the optimizer has made several entries, only the rest
  // of the code shows that there was one.
  [[nodiscard]] std::uint64_t calls_of(std::uint32_t index) const {
    const CopyCounts& copy = copies_[index];
    if (!copy.ran) return 0;
    const std::uint64_t entries = instructions_.at(map_.copies[index].entry);
    return entries > copy.loops_to_entry ? entries - copy.loops_to_entry : 1;
  }

  void add_functions() {
    std::vector<std::uint64_t*> with_parts_that_ran;
    for (std::uint32_t index = 0; index < map_.copies.size(); ++index) {
      const SourceMap::Copy& copy = map_.copies[index];
      const std::uint64_t calls = calls_of(index);
      // The line of an inlined call may have no instruction of its own.
      if (copy.inlined_into) {
        lines_.push_back({copy.called_at.file, copy.called_at.number, *copy.inlined_into, calls});
      }
      if (copy.name.empty() || copy.declared.number == 0) continue;
      std::uint64_t& sum = source(copy.declared.file).functions[{copy.declared.number, copy.name}];
      if (!copy.is_part) sum += calls;
      if (copy.is_part && calls != 0) with_parts_that_ran.push_back(&sum);
    }
    for (std::uint64_t* sum : with_parts_that_ran) *sum = std::max<std::uint64_t>(*sum, 1);
  }

  // In each copy a line ran as often as its most frequent instruction, and the copies add up.
  void add_lines() {
    std::ranges::sort(lines_);
    for (auto one = lines_.begin(); one != lines_.end(); ++one) {
      const bool is_highest =
          one + 1 == lines_.end() || std::tie(one->file, one->line, one->copy) !=
                                         std::tie(one[1].file, one[1].line, one[1].copy);
      if (is_highest && one->line != 0) source(one->file).lines[one->line] += one->count;
    }
  }

  void add_branches() {
    std::vector<SourceCoverage::Branch> ways(map_.branches.size());
    for (const BlockExit& exit : counts_.exits) {
      if (exit.ending != Ending::conditional) continue;
      const auto found =
          std::ranges::lower_bound(map_.branches, exit.last(), {}, &SourceMap::Branch::address);
      if (found == map_.branches.end() || found->address != exit.last()) continue;
      SourceCoverage::Branch& way = ways[static_cast<std::size_t>(found - map_.branches.begin())];
      way.reached += exit.count;
      if (exit.way == BlockExit::Way::unknown) continue;
      (exit.way == BlockExit::Way::next ? way.not_taken : way.taken) += exit.count;
    }
    for (std::size_t index = 0; index < ways.size(); ++index) {
      const SourceMap::Branch& branch = map_.branches[index];
      const SourceMap::Range& range = map_.ranges[branch.range];
      if (range.line.number == 0) continue;
      std::uint32_t outermost = range.copy;
      for_each_holder(range.copy, [&](std::uint32_t copy) { outermost = copy; });
      const SourceMap::Copy& holder = map_.copies[outermost];
      SourceCoverage::Branch& sum =
          source(range.line.file)
              .branches[{range.line.number, holder.name, copies_[outermost].size,
                         branch.address - holder.entry}];
      sum.reached += ways[index].reached;
      sum.not_taken += ways[index].not_taken;
      sum.taken += ways[index].taken;
    }
  }

  Coverage& coverage_;
  const SourceMap& map_;
  const FileCounts& counts_;
  CountsByAddress instructions_;
  std::vector<SourceCoverage*> sources_;
  std::vector<CopyCounts> copies_;
  std::vector<LineCount> lines_;
};

}  // namespace

void add_coverage(Coverage& coverage, const SourceMap& map, const FileCounts& counts) {
  BinaryCoverage(coverage, map, counts).add();
}

}  // namespace ptsb::report

#include "verdict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace ptsb::test {
namespace {

// What one CPU or one thread ran, and what the decoder says of it.
class Comparison {
 public:
  // An instruction that is `excused` may be missing with no mark here.
  void ran(const synth::Executed& executed, bool excused, bool seen) {
    truth_.push_back({executed.tid, raw(executed.address), excused, seen});
  }
  void decoded(const Decoded::Part& part) { parts_.push_back(&part); }

  // Programs repeat themselves, so this follows every position in the truth that the flow may be
  // at.
  [[nodiscard]] std::string first_fault(bool overwritten, bool cut) const {
    const auto is_excused = [](const Ran& ran) { return ran.excused; };
    const auto is_excused_at_edge = [&](const Ran& ran) {
      return ran.excused || (overwritten && !ran.seen);
    };
    Positions positions = skipping({0}, is_excused_at_edge);
    std::size_t count = 0;
    for (const Decoded::Part* part : parts_) {
      if (part->is_mark()) {
        positions = skipping({positions.front()}, [](const Ran&) { return true; });
        continue;
      }
      positions = skipping(positions, is_excused);
      for (const std::uint64_t address : part->certain) {
        const std::size_t position = positions.front();
        std::erase_if(positions, [&](std::size_t at) {
          return at == truth_.size() || truth_[at].tid != part->tid ||
                 truth_[at].address != address;
        });
        if (positions.empty()) {
          return fmt::format(
              "after {} certain instructions comes {:x} in thread {}, but the truth has {}", count,
              address, raw(part->tid), text_at(position));
        }
        for (std::size_t& at : positions) ++at;
        ++count;
      }
    }
    const std::size_t end = skipping(positions, is_excused_at_edge).back();
    if (cut || end == truth_.size()) return "";
    return fmt::format("the flow ends with no mark before {}", text_at(end));
  }

 private:
  struct Ran {
    Tid tid;
    std::uint64_t address;
    bool excused, seen;
  };
  using Positions = std::vector<std::size_t>;  // ascending

  template <class MaySkip>
  [[nodiscard]] Positions skipping(const Positions& from, const MaySkip& may_skip) const {
    Positions positions;
    for (std::size_t at : from) {
      if (!positions.empty() && at <= positions.back()) continue;
      positions.push_back(at);
      while (at < truth_.size() && may_skip(truth_[at])) positions.push_back(++at);
    }
    return positions;
  }

  [[nodiscard]] std::string text_at(std::size_t position) const {
    if (position == truth_.size()) return "no more";
    const Ran& ran = truth_[position];
    return fmt::format("{:x} in thread {}{}", ran.address, raw(ran.tid),
                       ran.seen ? "" : " (unseen)");
  }

  std::vector<Ran> truth_;
  std::vector<const Decoded::Part*> parts_;
};

// The idle tasks of all CPUs have tid 0.
std::pair<Tid, Cpu> task_of(Tid tid, Cpu cpu) { return {tid, tid == Tid{0} ? cpu : no_cpu}; }

std::string judge(const Decoded& decoded, const synth::Output& output, bool cut) {
  const bool has_cpus = output.options.mode != synth::Mode::per_thread;
  std::map<Cpu, Comparison> cpus;
  std::map<std::pair<Tid, Cpu>, Comparison> tasks;
  std::set<Cpu> open;  // with a mark that does not know its thread
  for (const Decoded::Part& part : decoded.parts) {
    if (has_cpus) cpus[part.cpu].decoded(part);
    if (part.tid != no_tid) tasks[task_of(part.tid, part.cpu)].decoded(part);
    if (part.thread_unknown) open.insert(part.cpu);
  }

  const auto ran = [&](const synth::Executed& executed, bool seen) {
    if (has_cpus) cpus[executed.cpu].ran(executed, false, seen);
    const bool excused = open.contains(executed.cpu) || open.contains(no_cpu);
    tasks[task_of(executed.tid, executed.cpu)].ran(executed, excused, seen);
  };
  auto unseen = output.unseen.begin();
  for (const synth::Executed& executed : output.executed) {
    while (unseen != output.unseen.end() && unseen->time < executed.time) ran(*unseen++, false);
    ran(executed, true);
  }
  while (unseen != output.unseen.end()) ran(*unseen++, false);

  const bool overwritten = output.options.snapshot_size != 0 || output.options.sample_size != 0;
  for (const auto& [cpu, comparison] : cpus) {
    const std::string fault = comparison.first_fault(overwritten, cut);
    if (!fault.empty()) return fmt::format("CPU {}: {}", raw(cpu), fault);
  }
  for (const auto& [task, comparison] : tasks) {
    const std::string fault = comparison.first_fault(overwritten, cut);
    if (!fault.empty()) return fmt::format("thread {}: {}", raw(task.first), fault);
  }
  return "";
}

}  // namespace

std::string first_fault(const Decoded& decoded, const synth::Output& output) {
  return judge(decoded, output, false);
}

std::string first_fault_before_cut(const Decoded& decoded, const synth::Output& output) {
  return judge(decoded, output, true);
}

}  // namespace ptsb::test

#include "flow/sideband.hpp"

#include <algorithm>
#include <unordered_map>

namespace ptsb::flow {
namespace {

void order_by_time(std::vector<SidebandRecord>& records) {
  Tick tick{};
  for (SidebandRecord& record : records) {
    if (record.time && record.time != end_of_time) tick = Tick{raw(*record.time)};
    record.moment = {tick, tick, tick};
  }
  std::stable_sort(records.begin(), records.end(),
                   [](const auto& a, const auto& b) { return a.moment.tick < b.moment.tick; });
}

// perf may have read a child's ring before its parent's.
void put_forks_first(std::vector<SidebandRecord>& records) {
  std::unordered_map<Tid, std::uint32_t> fork_rounds;
  for (const SidebandRecord& record : records) {
    const auto* fork = std::get_if<model::Forked>(&record.change);
    if (fork != nullptr && fork->inherits && fork->child != record.task) {
      fork_rounds.try_emplace(fork->child.tid, record.round);
    }
  }

  std::unordered_multimap<Tid, std::size_t> early;
  std::vector<std::size_t> order;
  for (std::size_t i = 0; i < records.size(); ++i) {
    const auto fork = fork_rounds.find(records[i].task.tid);
    if (fork != fork_rounds.end() && fork->second <= records[i].round + 1) {
      early.emplace(fork->first, i);
      continue;
    }
    order.push_back(i);
    for (std::size_t next = order.size() - 1; next < order.size(); ++next) {
      const auto* forked = std::get_if<model::Forked>(&records[order[next]].change);
      if (forked == nullptr || fork_rounds.erase(forked->child.tid) == 0) continue;
      const auto [first, last] = early.equal_range(forked->child.tid);
      const auto released = static_cast<std::ptrdiff_t>(order.size());
      for (auto entry = first; entry != last; ++entry) order.push_back(entry->second);
      std::sort(order.begin() + released, order.end());
      early.erase(first, last);
    }
  }
  if (!early.empty()) return;  // the forks contradict each other

  std::vector<SidebandRecord> ordered;
  ordered.reserve(records.size());
  for (const std::size_t i : order) ordered.push_back(std::move(records[i]));
  records = std::move(ordered);
}

// Records of different rings are in order only if a whole round lies between them.
void order_by_position(std::vector<SidebandRecord>& records) {
  put_forks_first(records);
  std::uint32_t round = 0;
  for (SidebandRecord& record : records) record.round = round = std::max(round, record.round);
  std::size_t near_begin = 0, near_end = 0;
  for (std::size_t i = 0; i < records.size(); ++i) {
    while (records[near_begin].round + 1 < records[i].round) ++near_begin;
    while (near_end < records.size() && records[near_end].round <= records[i].round + 1) ++near_end;
    records[i].moment = {Tick{i + 1}, Tick{near_begin}, Tick{near_end + 1}};
  }
}

}  // namespace

void put_in_order(Sideband& sideband) {
  sideband.timed = std::any_of(sideband.records.begin(), sideband.records.end(),
                               [](const auto& record) { return record.time > Time{0}; });
  (sideband.timed ? order_by_time : order_by_position)(sideband.records);
}

}  // namespace ptsb::flow

#include "timeline/sideband.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

namespace ptsb::flow {
namespace {

using Records = std::vector<SidebandRecord>;

void order_by_time(Records& records) {
  Tick tick{};
  for (SidebandRecord& record : records) {
    if (record.time && record.time != end_of_time) tick = Tick{raw(*record.time)};
    record.timing = {tick, tick, tick};
    if (record.packed.count != 0) tick = Tick{raw(record.packed.last_time)};
  }
  // Records are large, so their keys are sorted and each is moved once.
  std::vector<std::pair<Tick, std::size_t>> order;
  order.reserve(records.size());
  for (const SidebandRecord& record : records) order.emplace_back(record.timing.tick, order.size());
  std::sort(order.begin(), order.end());
  for (std::size_t start = 0; start < order.size(); ++start) {
    if (order[start].second == start) continue;
    SidebandRecord first = std::move(records[start]);
    std::size_t at = start;
    for (std::size_t from = 0; (from = std::exchange(order[at].second, at)) != start; at = from) {
      records[at] = std::move(records[from]);
    }
    records[at] = std::move(first);
  }
}

// FORK and EXIT records hold a time even if the sample type has none. 0 for other records.
Time own_time(const SidebandRecord& record) {
  if (const auto* fork = std::get_if<model::Forked>(&record.change)) {
    return fork->inherits ? fork->time : Time{};
  }
  const auto* exit = std::get_if<model::Exited>(&record.change);
  return exit != nullptr ? exit->time : Time{};
}

// Orders records that have no times. Each goes as early as these facts allow: one buffer's records
// are in order; round N comes after round N-2; a thread's records come after its FORK; and an exec
// comes after the EXITs of the process's other threads.
class UntimedOrder {
 public:
  explicit UntimedOrder(const Records& records) : records_(records), keys_(records.size()) {
    for (std::size_t i = 0; i < records.size(); ++i) {
      const SidebandRecord& record = records[i];
      buffers_[record.buffer].push_back(i);
      if (own_time(record) == Time{}) continue;
      if (const auto* fork = std::get_if<model::Forked>(&record.change)) {
        forks_[{fork->child.pid, fork->child.tid}].push_back(fork->time);
      } else {
        exits_[std::get<model::Exited>(record.change).task.pid].push_back(own_time(record));
      }
    }
    for (auto& [task, times] : forks_) std::sort(times.begin(), times.end());
    for (auto& [pid, times] : exits_) std::sort(times.begin(), times.end());
  }

  std::vector<std::size_t> order() {
    follow_rounds();
    for (const auto& [buffer, members] : buffers_) follow_buffer(buffer.tid, members);
    std::vector<std::size_t> order(records_.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](auto a, auto b) { return keys_[a] < keys_[b]; });
    return order;
  }

 private:
  struct Key {
    Time time{};
    bool after = true;  // false for the FORK or EXIT that has this time
    auto operator<=>(const Key&) const = default;
  };

  void follow_rounds() {
    Time not_before{};
    for (std::size_t i = 0, old = 0; i < records_.size(); ++i) {
      for (; records_[old].round + 2 <= records_[i].round; ++old) {
        not_before = std::max(not_before, own_time(records_[old]));
      }
      const Time time = own_time(records_[i]);
      keys_[i] = time != Time{} ? Key{time, false} : Key{not_before};
    }
  }

  void follow_buffer(Tid tid, const std::vector<std::size_t>& buffer) {
    Time next_time = end_of_time;
    for (auto i = buffer.rbegin(); i != buffer.rend(); ++i) {
      if (own_time(records_[*i]) != Time{}) next_time = own_time(records_[*i]);
      const auto* named = std::get_if<model::Named>(&records_[*i].change);
      if (named == nullptr || !named->exec) continue;
      const auto& exits = exits_[named->task.pid];
      const auto later = std::lower_bound(exits.begin(), exits.end(), next_time);
      if (later != exits.begin()) keys_[*i] = std::max(keys_[*i], Key{later[-1]});
    }
    const auto& forks = forks_[{records_[buffer.front()].task.pid, tid}];
    const auto later = std::lower_bound(forks.begin(), forks.end(), next_time);
    Key last{later != forks.begin() ? later[-1] : Time{}};
    for (const std::size_t i : buffer) {
      keys_[i] = std::max(keys_[i], last);
      last = {keys_[i].time};
    }
  }

  const Records& records_;
  std::vector<Key> keys_;
  std::map<BufferId, std::vector<std::size_t>> buffers_;
  std::map<std::pair<Pid, Tid>, std::vector<Time>> forks_;
  std::map<Pid, std::vector<Time>> exits_;
};

void order_by_position(Records& records) {
  if (records.empty()) return;
  // The first and last tick of each round. The loop after this one widens them: `first` to cover
  // all later rounds, and `last` all earlier ones.
  std::vector<std::pair<Tick, Tick>> rounds(records.back().round + 1, {last_tick, Tick{}});
  Records ordered;
  ordered.reserve(records.size());
  for (const std::size_t i : UntimedOrder(records).order()) {
    SidebandRecord& record = ordered.emplace_back(std::move(records[i]));
    record.timing.tick = Tick{ordered.size()};
    auto& [first, last] = rounds[record.round];
    first = std::min(first, record.timing.tick);
    last = record.timing.tick;
  }
  for (std::size_t i = 1, back = rounds.size() - 1; i < rounds.size(); ++i, --back) {
    rounds[i].second = std::max(rounds[i].second, rounds[i - 1].second);
    rounds[back - 1].first = std::min(rounds[back - 1].first, rounds[back].first);
  }

  Tick earliest = last_tick;
  std::map<BufferId, Tick> next_timed;
  for (auto record = ordered.rbegin(); record != ordered.rend(); ++record) {
    Tick& timed = next_timed.try_emplace(record->buffer, last_tick).first->second;
    if (own_time(*record) != Time{}) timed = record->timing.tick;
    const std::size_t round = record->round;
    earliest = std::min(earliest, rounds[round == 0 ? 0 : round - 1].first);
    record->timing.earliest = Tick{raw(earliest) - 1};
    record->timing.latest =
        std::min(timed, Tick{raw(rounds[std::min(round + 1, rounds.size() - 1)].second) + 1});
  }
  records = std::move(ordered);
}

}  // namespace

bool has_times(std::span<const SidebandRecord> records) {
  return std::ranges::any_of(records, [](const auto& record) { return record.time > Time{0}; });
}

void put_in_order(Sideband& sideband) {
  if (sideband.is_in_order) return;
  sideband.timed = has_times(sideband.records);
  (sideband.timed ? order_by_time : order_by_position)(sideband.records);
}

}  // namespace ptsb::flow

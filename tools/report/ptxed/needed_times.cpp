#include "report/ptxed/needed_times.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "pevent/sideband_records.hpp"
#include "sideband/flow.hpp"

namespace ptsb::report {
namespace {

// From `time` on, libipt-sb takes this process for the one that runs in the buffer.
struct SwitchIn {
  Time time;
  Pid pid;
};

template <class Body>
Body body_of(const pevent::Record& record) {
  Body body{};
  pevent::parse(record, body).value();
  return body;
}

// The process that libipt-sb switches to at this record, if it switches.
std::optional<Pid> process_switched_in(const pevent::Record& record) {
  const pevent::SampleId id = pevent::sample_id(record).value();
  const auto writer = id.has(pevent::sample_bit::tid) ? std::optional(id.pid) : std::nullopt;
  switch (record.type) {
    case pevent::RecordType::context_switch:
      return body_of<pevent::Switch>(record).out() ? std::nullopt : writer;
    case pevent::RecordType::switch_cpu_wide: {
      const auto change = body_of<pevent::SwitchCpuWide>(record);
      return change.out() ? change.next_prev_pid : writer;
    }
    case pevent::RecordType::itrace_start:
      return body_of<pevent::ItraceStart>(record).pid;
    case pevent::RecordType::comm: {
      const auto comm = body_of<pevent::Comm>(record);
      return comm.exec() ? std::optional(comm.pid) : std::nullopt;
    }
    default:
      return std::nullopt;
  }
}

// The first time in [from, until) at which the latest of the changes is a wanted one, or else
// `from`. The changes are in time order.
template <class Change, class Wanted>
Time first_time(const std::vector<Change>& changes, Time from, Time until, const Wanted& wanted) {
  auto change = std::ranges::upper_bound(changes, from, {}, &Change::time);
  if (change != changes.begin() && wanted(change[-1])) return from;
  for (; change != changes.end() && change->time < until; ++change) {
    if (wanted(*change)) return change->time;
  }
  return from;
}

// Notes which process and pages run after each TIP.PGE of one buffer, and finds the earliest time
// at which the records have switched to that process and mapped those pages.
class BufferTimer {
 public:
  BufferTimer(const Recording& recording, const BareRecords& records, std::uint32_t buffer,
              std::vector<Enable>& enables)
      : recording_(recording), records_(records), enables_(enables) {
    for (const BareRecords::Entry& entry : records.entries()) {
      if (!entry.is_beside(recording.buffers()[buffer])) continue;
      if (const auto pid = process_switched_in(records.record(entry))) {
        switches_.push_back({entry.time, *pid});
      }
    }
  }

  [[nodiscard]] bool has_unordered_record() const {
    return std::ranges::any_of(enables_,
                               [&](const Enable& one) { return has_unordered_record(one); });
  }

  void enter(const Place& place) {
    finish();
    const auto after = std::ranges::upper_bound(enables_, place.offset, {}, &Enable::offset);
    if (after == enables_.begin() || !has_unordered_record(after[-1])) return;
    enable_ = &after[-1];
    pid_ = place.thread.pid;
  }

  void add(const Batch& batch) {
    if (enable_ == nullptr || batch.kernel || batch.place.thread.pid != pid_) return;
    constexpr std::uint64_t page_size = 0x1000;
    std::optional<std::uint64_t> last_page;
    for (const Run& run : batch.runs) {
      const std::uint64_t page = raw(run.address) / page_size;
      if (std::exchange(last_page, page) == page || pages_.contains(page)) continue;
      pages_[page] = {run.address, run.block->file, run.block->offset,
                      &history_of(page, run.address)};
    }
  }

  // Moves the time forward to each switch and mapping that the flow needs. Moving it to a mapping
  // may pass a switch to another process, so this repeats until the time stays the same.
  void finish() {
    if (enable_ == nullptr) return;
    const Time until = enable_->next_stated;
    const Time given = std::max(enable_->stated, last_needed_ < until ? last_needed_ : Time{});
    Time time = given;
    for (std::optional<Time> before; std::exchange(before, time) != time;) {
      time = first_time(switches_, time, until, [&](const SwitchIn& in) { return in.pid == pid_; });
      for (const auto& entry : pages_) {
        const Page& page = entry.second;
        time = first_time(*page.history, time, until,
                          [&](const AddressChange& change) { return page.is_mapped_by(change); });
      }
    }
    if (time != given) enable_->needed = last_needed_ = time;
    enable_ = nullptr;
    pages_.clear();
    constexpr std::size_t histories_kept = 1 << 14;
    if (histories_.size() > histories_kept) histories_.clear();
  }

 private:
  using History = std::vector<AddressChange>;

  // A page of code that ran, known by the first block that ran in it.
  struct Page {
    Address address;
    const CodeFile* file;
    std::uint64_t offset;
    const History* history;

    [[nodiscard]] bool is_mapped_by(const AddressChange& change) const {
      const MappedRange& range = change.range;
      return change.kind != AddressChange::Kind::dropped_by_exec && range.name == file->name &&
             range.offset + (address - range.begin) == offset;
    }
  };

  // Cached, since Recording::history() goes through all of a process's mappings.
  const History& history_of(std::uint64_t page, Address address) {
    const auto [known, is_new] = histories_.try_emplace({pid_, page});
    if (is_new) known->second = recording_.history(pid_, address);
    return known->second;
  }

  // Whether a record lies between the timing packets before and after the enable.
  [[nodiscard]] bool has_unordered_record(const Enable& enable) const {
    const auto& entries = records_.entries();
    const auto next =
        std::ranges::upper_bound(entries, enable.stated, {}, &BareRecords::Entry::time);
    return next != entries.end() && next->time < enable.next_stated;
  }

  const Recording& recording_;
  const BareRecords& records_;
  std::vector<Enable>& enables_;
  std::vector<SwitchIn> switches_;
  std::map<std::pair<Pid, std::uint64_t>, History> histories_;
  Time last_needed_{};

  Enable* enable_ = nullptr;  // the latest enable; pid_ and pages_ are what has run since
  Pid pid_ = no_pid;
  std::map<std::uint64_t, Page> pages_;
};

}  // namespace

CodeNeeded find_needed_times(const Recording& recording, const BareRecords& records,
                             std::vector<std::vector<Enable>>& enables) {
  std::vector<BufferTimer> timers;
  for (std::uint32_t buffer = 0; buffer < enables.size(); ++buffer) {
    timers.emplace_back(recording, records, buffer, enables[buffer]);
  }
  if (std::ranges::none_of(timers, [](auto& timer) { return timer.has_unordered_record(); }))
    return {};

  Flow flow(recording);
  while (const Item* item = flow.next()) {
    const auto* event = std::get_if<Event>(item);
    if (event != nullptr && event->kind == Event::Kind::enabled) {
      timers[event->place.buffer].enter(event->place);
    }
    if (const auto* batch = std::get_if<Batch>(item)) timers[batch->place.buffer].add(*batch);
  }
  for (BufferTimer& timer : timers) timer.finish();
  return flow.code_needed();
}

}  // namespace ptsb::report

#include "recording/own_changes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <iterator>

namespace ptsb::flow {

std::string Call::name() const { return fmt::format("call {}, {}()", number, function); }

void Call::refuse(const std::string& why) const {
  throw pevent::Exception({.code = pevent::ErrorCode::invalid, .cause = name() + ": " + why});
}

void OwnChanges::add_thread(Pid pid, Tid tid, std::string_view comm) {
  if (pid == no_pid) call_.refuse("a thread needs a pid");
  if (used_tids_.contains(tid)) call_.refuse(fmt::format("thread {} is known already", raw(tid)));
  check_is_new(tid);
  // A thread that exists from the start cannot be added after such a change.
  if (changed_pids_.contains(pid)) {
    call_.refuse(
        fmt::format("process {} has already been forked, or has run exec or ended", raw(pid)));
  }
  const model::Named named{{pid, tid}, pevent::as_text(draft_.copy(pevent::as_bytes(comm)))};
  processes_.apply(named);
  at_start_.push_back({.change = named, .time = Time{0}, .offset = call_.number});
}

void OwnChanges::fork(const When& when, Tid parent, Pid child) {
  if (const auto process = processes_.find(child); process && process->live_threads != 0) {
    call_.refuse(fmt::format("process {} exists already", raw(child)));
  }
  const model::Task from = live_thread(parent);
  changed_pids_.insert(child);
  add_fork(when, from, {child, Tid{raw(child)}});
}

void OwnChanges::clone(const When& when, Tid parent, Tid child) {
  const model::Task from = live_thread(parent);
  add_fork(when, from, {from.pid, child});
}

void OwnChanges::add_fork(const When& when, model::Task parent, model::Task child) {
  check_is_new(child.tid);
  const model::Forked forked{child, parent};
  add(record_at(when), forked);
  if (last_after_start_ && child.pid != parent.pid)
    last_of_process_[parent.pid] = last_of_process_[child.pid] = call_;
  processes_.apply(forked);
}

void OwnChanges::name(const When& when, Tid tid, std::string_view comm, bool exec) {
  const model::Named named{live_thread(tid), pevent::as_text(draft_.copy(pevent::as_bytes(comm))),
                           exec};
  add(record_at(when), named);
  if (exec) changed_pids_.insert(named.task.pid);
  if (exec && last_after_start_) last_of_process_[named.task.pid] = call_;
  processes_.apply(named);
}

void OwnChanges::exit(const When& when, Tid tid) {
  const model::Exited exited{live_thread(tid)};
  const SidebandRecord record = record_at(when);
  add(record, exited);
  if (const auto cpu = cpu_of_.find(tid); cpu != cpu_of_.end() && thread_on_[cpu->second] == tid) {
    switch_cpu(record, cpu->second, {});
  }
  if (processes_.apply(exited)) changed_pids_.insert(exited.task.pid);
}

void OwnChanges::switch_to(const When& when, Cpu cpu, Tid tid) {
  exclude_perf_records();
  const BufferId buffer{.cpu = cpu};
  const auto found = std::ranges::find(draft_.buffers, buffer, &Draft::Buffer::id);
  if (cpu == no_cpu || found == draft_.buffers.end()) {
    call_.refuse(fmt::format("CPU {} has no buffer", raw(cpu)));
  }
  const auto* at = std::get_if<TraceOffset>(&when);
  if (at != nullptr && raw(at->buffer) != found - draft_.buffers.begin()) {
    call_.refuse(fmt::format("buffer {} is not that of CPU {}", raw(at->buffer), raw(cpu)));
  }
  const auto next = tid != no_tid ? std::optional(live_thread(tid)) : std::nullopt;
  if (const auto other = cpu_of_.find(tid);
      other != cpu_of_.end() && other->second != cpu && thread_on_[other->second] == tid) {
    call_.refuse(fmt::format("thread {} is still running on CPU {}", raw(tid), raw(other->second)));
  }
  switch_cpu(record_at(when), cpu, next);
}

void OwnChanges::switch_cpu(const SidebandRecord& when, Cpu cpu, std::optional<model::Task> next) {
  SidebandRecord record = when;
  record.buffer = {.cpu = cpu};
  // With both records at one moment, the two threads do not overlap even in the kernel.
  add(record, model::Switched{.out = true});
  add(record, model::Switched{.next = next});
  thread_on_[cpu] = next ? next->tid : no_tid;
  if (next) cpu_of_[next->tid] = cpu;
}

void OwnChanges::map(const When& when, Pid pid, const CodeMapping& mapping) {
  check_range(pid, mapping.begin, mapping.end);
  SidebandRecord record = record_at(when, pid);
  auto origin = std::make_shared<model::Origin>(
      model::Origin{.begin = mapping.begin,
                    .end = mapping.end,
                    .offset = mapping.offset,
                    .name = mapping.name,
                    .backing = pid == no_pid ? model::kernel_backing_of(mapping.name)
                                             : model::backing_of(mapping.name),
                    .build_id = mapping.build_id,
                    .pid = pid,
                    .time = record.time.value_or(Time{}),
                    .record_offset = call_.number,
                    .is_callers_own = true,
                    .is_local_file = mapping.is_local_file});
  if (mapping.is_local_file) {
    // The file is opened later, perhaps from another working folder.
    std::error_code error;
    origin->name = std::filesystem::absolute(mapping.name, error);
    if (error) call_.refuse("the file's path is not valid: " + error.message());
    origin->backing = model::Backing::file;
  }
  if (pid == no_pid) return add(std::move(record), model::KernelMapped{std::move(origin)});
  add(std::move(record), model::Mapped{{.pid = pid}, std::move(origin)});
}

void OwnChanges::unmap(const When& when, Pid pid, Address begin, Address end) {
  check_range(pid, begin, end);
  if (pid == no_pid) return add(record_at(when, pid), model::KernelUnmapped{begin, end});
  add(record_at(when, pid), model::Unmapped{pid, begin, end});
}

SidebandRecord OwnChanges::record_at(const When& when, std::optional<Pid> pid) {
  SidebandRecord record{.time = Time{0}, .offset = call_.number};
  if (std::holds_alternative<std::monostate>(when)) {
    // What one process had mapped at the start does not depend on the others.
    const auto of_process = pid ? last_of_process_.find(*pid) : last_of_process_.end();
    const std::optional<Call> later = !pid ? last_after_start_
                                      : of_process != last_of_process_.end()
                                          ? std::optional(of_process->second)
                                          : std::nullopt;
    if (later) call_.refuse("a change at the start comes after " + later->name());
    return record;
  }
  if (const auto* at = std::get_if<TraceOffset>(&when)) {
    check_offset(*at);
    // Changes get even ticks, which leaves an odd one for the trace between two changes.
    const Tick tick{2 * call_.number};
    record.timing = {tick, tick, tick};
    draft_.sideband.change_offsets.push_back(
        {draft_.buffers[raw(at->buffer)].id, at->offset, tick});
  } else {
    const std::optional<pevent::TimeConv>& clock = draft_.config.time;
    if (!clock) call_.refuse("it gives a time, but the processor has no clock");
    const auto* tsc = std::get_if<Tsc>(&when);
    record.time = tsc != nullptr ? clock->to_time(*tsc) : std::get<Time>(when);
    check_time(*record.time);
  }
  last_after_start_ = call_;
  if (pid) last_of_process_[*pid] = call_;
  return record;
}

void OwnChanges::check_time(Time time) {
  if (time == end_of_time) call_.refuse("its time is out of range");
  if (!last_offsets_.empty()) {
    call_.refuse("it gives a time, but " + last_offsets_.begin()->second.second.name() +
                 " gave an offset");
  }
  if (last_time_ && time < last_time_->first) {
    call_.refuse(fmt::format("time {} is before time {} of {}", raw(time), raw(last_time_->first),
                             last_time_->second.name()));
  }
  last_time_ = {time, call_};
}

void OwnChanges::check_offset(const TraceOffset& at) {
  if (raw(at.buffer) >= draft_.buffers.size()) {
    call_.refuse(fmt::format("there is no buffer {}", raw(at.buffer)));
  }
  if (last_time_)
    call_.refuse("it gives an offset, but " + last_time_->second.name() + " gave a time");
  exclude_perf_records();
  auto& [last, call] = last_offsets_[at.buffer];
  if (at.offset < last) {
    call_.refuse(fmt::format("offset {} is before offset {} of {}", at.offset, last, call.name()));
  }
  last = at.offset;
  call = call_;
}

void OwnChanges::add(SidebandRecord record, model::Change change) {
  record.change = std::move(change);
  (last_after_start_ && last_after_start_->number == call_.number ? later_ : at_start_)
      .push_back(std::move(record));
}

model::Task OwnChanges::live_thread(Tid tid) {
  exclude_perf_records();
  const model::ThreadState* thread = processes_.find(tid);
  if (thread != nullptr && !thread->exited) return thread->task;
  if (used_tids_.contains(tid)) call_.refuse(fmt::format("thread {} has ended", raw(tid)));
  call_.refuse(fmt::format("there is no thread {}", raw(tid)));
}

void OwnChanges::check_is_new(Tid tid) {
  if (tid == no_tid) call_.refuse("a thread needs a tid");
  if (tid == Tid{0}) call_.refuse("tid 0 stands for the idle task, so a thread needs another");
  const model::ThreadState* thread = processes_.find(tid);
  if (thread != nullptr && !thread->exited) {
    call_.refuse(fmt::format("thread {} exists already", raw(tid)));
  }
  if (!used_tids_.insert(tid).second) reused_tids_.insert(tid);
  cpu_of_.erase(tid);
}

void OwnChanges::check_range(Pid pid, Address begin, Address end) const {
  const auto refuse = [&](std::string_view why) {
    call_.refuse(fmt::format("[{:#x}, {:#x}) {}", raw(begin), raw(end), why));
  };
  if (begin >= end) refuse("is empty");
  if (pid == no_pid && !is_kernel(begin)) refuse("is not in the kernel's half, so it needs a pid");
  if (pid == no_pid) return;
  if (is_kernel(Address{raw(end) - 1})) refuse("is in the kernel's half, which has no pid");
  // With perf records, the process may come from them, so it cannot be checked here.
  if (has_perf_records_) return;
  const auto process = processes_.find(pid);
  if (!process) call_.refuse(fmt::format("there is no process {}", raw(pid)));
  if (process->live_threads == 0) call_.refuse(fmt::format("process {} has ended", raw(pid)));
}

void OwnChanges::exclude_perf_records() {
  if (has_perf_records_)
    call_.refuse("perf records are given, so such changes must come from them");
  if (!excludes_records_) excludes_records_ = call_;
}

void OwnChanges::expect_perf_records() {
  if (excludes_records_) call_.refuse("perf records cannot go with " + excludes_records_->name());
  has_perf_records_ = true;
}

void OwnChanges::check_buffers() const {
  for (const auto& [tid, call] : owners_) {
    if (has_perf_records_) break;
    if (!used_tids_.contains(tid)) call.refuse(fmt::format("there is no thread {}", raw(tid)));
    if (reused_tids_.contains(tid)) call.refuse(fmt::format("two threads have tid {}", raw(tid)));
  }
  for (const auto& [buffer, last] : last_offsets_) {
    const auto& [offset, call] = last;
    const Draft::Buffer& given = draft_.buffers[raw(buffer)];
    if (std::ranges::any_of(given.chunks, &Chunk::snapshot)) {
      call.refuse(fmt::format("buffer {} holds snapshots, which have no offsets", raw(buffer)));
    }
    if (offset > given.end()) {
      call.refuse(fmt::format("offset {} is past the end of buffer {}, at {}", offset, raw(buffer),
                              given.end()));
    }
  }
}

void OwnChanges::finish() {
  check_buffers();
  Sideband& sideband = draft_.sideband;
  std::vector<SidebandRecord>& records = sideband.records;
  if (last_time_ && !records.empty() && !has_times(records)) {
    last_time_->second.refuse("it gives a time, but the perf records have none");
  }
  // Two rounds later puts every perf record after the changes at the start.
  if (!at_start_.empty()) {
    for (SidebandRecord& record : records) record.round += 2;
  }
  sideband.is_callers_own = records.empty() && !at_start_.empty();
  sideband.is_in_order = records.empty() && !has_times(later_);
  records.insert(records.begin(), at_start_.begin(), at_start_.end());
  records.insert(records.end(), std::make_move_iterator(later_.begin()),
                 std::make_move_iterator(later_.end()));
}

}  // namespace ptsb::flow

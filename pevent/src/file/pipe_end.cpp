#include "file/pipe_end.hpp"

#include <algorithm>
#include <utility>

#include "pevent/other_records.hpp"
#include "pevent/sideband_records.hpp"

namespace pevent {

void PipeEnd::see(const Record& record) {
  if (file_.empty()) file_ = record.file;
  end_ = std::max(end_, record.offset + record.size());
  follow_command(record);
  const bool ends_round = record.type == RecordType::finished_round;
  ends_with_empty_round_ = std::exchange(follows_round_, ends_round) && ends_round;
  switch (record.type) {
    case RecordType::finished_round:
      has_rounds_ = true;
      return open_round_.reset();
    case RecordType::finished_init:
      is_by_perf_ = true;
      return;
    case RecordType::auxtrace:
      delivered_ += record.payload.size();
      break;
    case RecordType::aux:
    case RecordType::itrace_start:
    case RecordType::context_switch:
    case RecordType::switch_cpu_wide:
    case RecordType::exit:
      see_kernel_record(record);
      break;
    default:  // perf may make these up after its last pass
      return;
  }
  open_round_ = open_round_.value_or(record.offset);
}

void PipeEnd::see_kernel_record(const Record& record) {
  const auto id = sample_id(record);
  if (!id) return;
  LastRecord& last = id->has(sample_bit::cpu) ? last_[{id->cpu, no_tid}] : last_[{no_cpu, id->tid}];
  if (record.type != RecordType::aux) {
    const bool leaves =
        record.type == RecordType::exit ||
        (record.type != RecordType::itrace_start && (record.misc & misc_bit::switch_out) != 0);
    last = leaves ? LastRecord::switch_out : LastRecord::other;
    return;
  }
  if (last != LastRecord::switch_out) last = LastRecord::trace_stopped_while_running;
  if (const auto aux = parse<Aux>(record); aux && (aux->flags & aux_flag::overwrite) == 0) {
    announced_ += aux->aux_size;
  }
}

void PipeEnd::follow_command(const Record& record) {
  if (record.type == RecordType::thread_map) {
    const auto map = parse<ThreadMap>(record);
    if (map && map->entries.size() == 1) target_ = static_cast<Pid>(map->entries[0].pid);
  } else if (record.type == RecordType::comm) {
    const auto comm = parse<Comm>(record);
    if (!comm) return;
    if (comm->comm == "perf-exec" && !has_rounds_ && !open_round_) {
      command_ = comm->pid;
      is_by_perf_ = true;
    }
    has_command_started_ = has_command_started_ || (comm->exec() && comm->pid == command_);
  } else if (record.type == RecordType::exit) {
    if (const auto exit = parse<Exit>(record);
        exit && exit->pid == command_ && raw(exit->tid) == raw(exit->pid)) {
      command_.reset();
    }
  }
}

Error PipeEnd::cut_at(std::uint64_t offset, std::string cause) const {
  return {ErrorCode::truncated, file_, offset, std::move(cause)};
}

std::optional<Error> PipeEnd::cut() const {
  if (end_ == 0) return {};
  if (open_round_ && (has_rounds_ || is_by_perf_ || delivered_ == 0 || delivered_ < announced_)) {
    return cut_at(*open_round_,
                  "cut short: perf did not finish the round of records that starts here");
  }
  if (delivered_ < announced_ || (delivered_ == 0 && !has_rounds_)) {
    return cut_at(end_, "cut short: the records announce trace that does not follow");
  }
  return {};
}

std::optional<Error> PipeEnd::early_end() const {
  // A thread that runs on after its trace has stopped shows that the recording was ended in order.
  const bool was_stopped =
      ends_with_empty_round_ || std::ranges::any_of(last_, [](const auto& buffer) {
        return buffer.second == LastRecord::trace_stopped_while_running;
      });
  if (command_ && (has_command_started_ || command_ == target_) && !was_stopped) {
    return cut_at(end_,
                  "cut short, or perf was stopped: the recording ends before its command does");
  }
  return {};
}

}  // namespace pevent

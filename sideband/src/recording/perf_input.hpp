// Turns the perf records that a RecordingBuilder is given into sideband records: what each one
// changes, and which buffer it belongs to.
#pragma once

#include <unordered_map>

#include "recording/draft.hpp"
#include "timeline/packed_records.hpp"

namespace ptsb::flow {

// How perf recorded. Only the library's own readers supply this.
struct PerfSetup {
  Coverage coverage;
  TraceSettings trace;
  code::RecordedFacts facts;
  std::shared_ptr<const pevent::Reader> file;  // if set, borrowed trace is read through it
  ReadLog read_log;  // if set, the records are not kept, since few callers ask for them
};

class PerfInput {
 public:
  explicit PerfInput(Draft& draft) : draft_(draft) {}

  // Call first, if at all. The builder then skips its checks of buffers and trace, since anything
  // odd in them is damage in the recording and not the caller's mistake.
  void set_up(PerfSetup setup);
  [[nodiscard]] bool is_set_up() const { return is_set_up_; }

  // `buffer`, if given, overrides the one that the record's sample id implies.
  void add(const pevent::Record& record, std::optional<BufferId> buffer = {});
  void add_all(Bytes records, std::uint64_t sample_type, std::optional<BufferId> buffer);
  // Adds a sched_switch sample, with the switch that was read from it.
  void add_switch(const pevent::Record& sample, const pevent::SampleId& id,
                  const pevent::Result<model::Switched>& switched);
  void end_round() { ++next_.round; }
  void add_damage(const pevent::Error& error);
  // `cut`: the last records are missing.
  void add_file_damage(std::span<const pevent::Error> damage, bool cut);
  // Call if the trace shows that only some tasks were traced.
  void set_per_task() { draft_.sideband.coverage.per_task = true; }
  // The bytes must lie in the file that set_up() was given.
  void set_bpf_functions(std::map<code::KsymbolKey, Bytes> functions) {
    draft_.facts.bpf_functions = std::move(functions);
  }
  // Call after the last record.
  void finish();

  // The buffer that the kernel wrote a record or a sample to.
  [[nodiscard]] BufferId buffer_of(const pevent::SampleId& id) const;

 private:
  void add_id_index(const pevent::Record& record);
  // Adds `next_`, whose change must be set.
  void add_next(const pevent::Record& record, const pevent::SampleId& id, const BufferId& buffer);
  void add_unreadable(const pevent::Error& error, const pevent::Record& record);
  void keep_views(model::Change& change) const;
  // Returns its index in the log, even if no log is kept.
  std::uint32_t log(const pevent::Record& record, const BufferId& buffer);

  Draft& draft_;
  RecordPacker packer_{draft_.sideband};
  SidebandRecord next_;
  std::unordered_map<std::uint64_t, Cpu> cpus_by_event_;
  std::uint32_t logged_ = 0;
  bool is_set_up_ = false;
  bool buffers_are_given_ = false;
};

}  // namespace ptsb::flow

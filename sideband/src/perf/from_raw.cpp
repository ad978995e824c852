// Recording::from_raw(): feeds a RecordingBuilder with trace and headerless perf records from
// memory.
#include <algorithm>

#include "recording/perf_input.hpp"
#include "sideband/recording_builder.hpp"

namespace ptsb {

pevent::Result<Recording> Recording::from_raw(const RawRecording& raw, const CodeSearch& search) {
  const pevent::TimeConv clock{raw.time_shift, raw.time_mult, raw.time_zero};
  RecordingBuilder builder({raw.config, clock.usable() ? std::optional(clock) : std::nullopt});
  const bool per_cpu =
      std::ranges::any_of(raw.buffers, [](auto& one) { return one.cpu != no_cpu; });
  const bool per_task =
      std::ranges::any_of(raw.buffers, [](auto& one) { return one.tid != no_tid; });
  flow::perf_input_of(builder).set_up({.coverage = {.per_cpu = per_cpu, .per_task = per_task}});

  builder.add_perf_records(raw.records, raw.sample_type);
  // Two round ends order these records before all of the buffers' own.
  builder.end_perf_round();
  builder.end_perf_round();
  for (const RawRecording::Buffer& buffer : raw.buffers) {
    const BufferIndex index =
        per_cpu ? builder.add_cpu_buffer(buffer.cpu) : builder.add_thread_buffer(buffer.tid);
    builder.add_trace(index, {.bytes = buffer.trace, .borrowed = true});
    builder.add_perf_records(buffer.records, raw.sample_type, index);
  }
  return builder.build(search);
}

}  // namespace ptsb

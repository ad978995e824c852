#include "sideband/recording_builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>

#include "pevent/clock.hpp"
#include "recording/own_changes.hpp"
#include "recording/own_code.hpp"
#include "recording/parts.hpp"
#include "recording/perf_input.hpp"
#include "recording/ring.hpp"

namespace ptsb {

struct RecordingBuilder::State {
  // Runs one call of the builder, unless an earlier one has failed.
  template <class Body>
  void run(std::string_view function, Body&& body) {
    call = {call.number + 1, function};
    if (error) return;
    try {
      if (is_built) call.refuse("the recording has been built");
      body();
    } catch (const pevent::Exception& refusal) {
      error = refusal.error();
    } catch (...) {
      // The call may be half done, so later ones must fail. Moving the error allocates nothing.
      error = std::move(interrupted);
      throw;
    }
  }

  BufferIndex add_buffer(std::string_view function, flow::BufferId id, bool per_cpu);
  flow::Draft::Buffer& buffer(BufferIndex index);

  flow::Draft draft;
  flow::Call call;
  flow::PerfInput perf{draft};
  flow::OwnChanges own{draft, call};
  std::map<flow::BufferId, std::uint64_t> buffers_with_id;
  std::optional<pevent::Error> error;
  pevent::Error interrupted{.cause = "an earlier call of the builder ran out of memory"};
  std::vector<std::shared_ptr<CodeProvider>> own_memory;
  bool is_built = false, has_ring = false;
};

BufferIndex RecordingBuilder::State::add_buffer(std::string_view function, flow::BufferId id,
                                                bool per_cpu) {
  const BufferIndex index{static_cast<std::uint32_t>(draft.buffers.size())};
  run(function, [&] {
    const std::uint64_t earlier = buffers_with_id[id]++;
    if (!perf.is_set_up()) {
      const std::string_view owner = per_cpu ? "CPU" : "thread";
      if (id == flow::BufferId{}) call.refuse(fmt::format("the buffer needs a {}", owner));
      if (earlier != 0) {
        call.refuse(
            fmt::format("{} {} has a buffer already", owner, per_cpu ? raw(id.cpu) : raw(id.tid)));
      }
      if (!draft.buffers.empty() && draft.sideband.coverage.per_cpu != per_cpu) {
        call.refuse("a recording cannot have buffers of both CPUs and threads");
      }
      draft.sideband.coverage.per_cpu = per_cpu;
      if (!per_cpu) own.expect_thread(id.tid);
    }
    // perf gives a reused tid a new buffer.
    if (id.tid != no_tid) id.index = earlier;
    draft.buffers.push_back({id});
  });
  return index;
}

flow::Draft::Buffer& RecordingBuilder::State::buffer(BufferIndex index) {
  if (raw(index) >= draft.buffers.size())
    call.refuse(fmt::format("there is no buffer {}", raw(index)));
  return draft.buffers[raw(index)];
}

RecordingBuilder::RecordingBuilder(const Processor& processor) : state_(std::make_unique<State>()) {
  state_->draft.config = flow::config_from(processor.config, processor.clock);
  if (processor.clock && !processor.clock->usable()) {
    state_->error = {.cause = "the processor's clock needs a time_mult, and a time_shift below 64"};
  }
}

RecordingBuilder::RecordingBuilder(std::uint64_t event_config, const perf_event_mmap_page& page)
    : state_(std::make_unique<State>()) {
  const pt_config config = own_pt_config(event_config);
  const auto clock = pevent::read_time_conv(page);
  state_->draft.config = flow::config_from(&config, clock ? std::optional(*clock) : std::nullopt);
}

RecordingBuilder::RecordingBuilder(RecordingBuilder&&) noexcept = default;
RecordingBuilder& RecordingBuilder::operator=(RecordingBuilder&&) noexcept = default;
RecordingBuilder::~RecordingBuilder() = default;

BufferIndex RecordingBuilder::add_cpu_buffer(Cpu cpu) {
  return state_->add_buffer("add_cpu_buffer", {.cpu = cpu}, true);
}

BufferIndex RecordingBuilder::add_thread_buffer(Tid tid) {
  return state_->add_buffer("add_thread_buffer", {.tid = tid}, false);
}

void RecordingBuilder::add_trace(BufferIndex buffer, const TraceChunk& chunk) {
  State& state = *state_;
  state.run("add_trace", [&] {
    flow::Draft::Buffer& to = state.buffer(buffer);
    const std::uint64_t offset = chunk.offset.value_or(to.end());
    if (!state.perf.is_set_up() && !chunk.snapshot && offset < to.end()) {
      state.call.refuse(
          fmt::format("offset {} is before the end of the trace so far, at {}", offset, to.end()));
    }
    if (!state.perf.is_set_up() && offset + chunk.bytes.size() < offset) {
      state.call.refuse("its offset is out of range");
    }
    to.chunks.push_back({chunk.borrowed ? chunk.bytes : state.draft.copy(chunk.bytes), offset,
                         chunk.read_at, chunk.snapshot});
  });
}

void RecordingBuilder::add_ring(BufferIndex buffer, Bytes ring, std::uint64_t head, Tsc read_at) {
  State& state = *state_;
  state.run("add_ring", [&] {
    flow::Draft::Buffer& to = state.buffer(buffer);
    const auto trace = unwrap_ring(ring, head);
    if (!trace) state.call.refuse(trace.error().cause);
    // With no offset, only their bytes can join two readings.
    to.chunks.push_back({.bytes = state.draft.copy(*trace),
                         .reference = read_at,
                         .snapshot = true,
                         .starts_trace = !flow::has_wrapped(ring, head)});
    state.has_ring = true;
  });
}

void RecordingBuilder::add_thread(Pid pid, Tid tid, std::string_view comm) {
  state_->run("add_thread", [&] { state_->own.add_thread(pid, tid, comm); });
}

void RecordingBuilder::fork(const When& when, Tid parent, Pid child) {
  state_->run("fork", [&] { state_->own.fork(when, parent, child); });
}

void RecordingBuilder::clone(const When& when, Tid parent, Tid child) {
  state_->run("clone", [&] { state_->own.clone(when, parent, child); });
}

void RecordingBuilder::exec(const When& when, Tid tid, std::string_view comm) {
  state_->run("exec", [&] { state_->own.name(when, tid, comm, true); });
}

void RecordingBuilder::rename(const When& when, Tid tid, std::string_view comm) {
  state_->run("rename", [&] { state_->own.name(when, tid, comm, false); });
}

void RecordingBuilder::exit(const When& when, Tid tid) {
  state_->run("exit", [&] { state_->own.exit(when, tid); });
}

void RecordingBuilder::switch_to(const When& when, Cpu cpu, Tid tid) {
  state_->run("switch_to", [&] { state_->own.switch_to(when, cpu, tid); });
}

void RecordingBuilder::map(const When& when, Pid pid, const CodeMapping& mapping) {
  state_->run("map", [&] { state_->own.map(when, pid, mapping); });
}

void RecordingBuilder::unmap(const When& when, Pid pid, Address begin, Address end) {
  state_->run("unmap", [&] { state_->own.unmap(when, pid, begin, end); });
}

void RecordingBuilder::map_own_code(Pid pid, const perf_event_mmap_page* mmaps) {
  State& state = *state_;
  state.run("map_own_code", [&] {
    const auto mappings = flow::own_mappings(mmaps);
    if (!mappings) state.call.refuse(mappings.error().message());
    std::vector<Address> in_memory;
    for (const flow::OwnMapping& own : *mappings) {
      // With no clock, nothing tells which trace came after it.
      if (own.since && !state.draft.config.time) continue;
      state.own.map(own.since ? When{*own.since} : When{at_start}, pid, own.mapping);
      if (own.is_only_in_memory()) in_memory.push_back(own.mapping.begin);
    }
    if (!in_memory.empty())
      state.own_memory.push_back(flow::own_memory(state.call.number, std::move(in_memory)));
  });
}

void RecordingBuilder::add_perf_records(Bytes records, std::uint64_t sample_type,
                                        std::optional<BufferIndex> buffer) {
  State& state = *state_;
  state.run("add_perf_records", [&] {
    if (state.draft.buffers.empty() && !state.perf.is_set_up()) {
      state.call.refuse("the buffers must be added first");
    }
    state.own.expect_perf_records();
    state.perf.add_all(records, sample_type,
                       buffer ? std::optional(state.buffer(*buffer).id) : std::nullopt);
  });
}

void RecordingBuilder::end_perf_round() {
  state_->run("end_perf_round", [&] { state_->perf.end_round(); });
}

pevent::Result<void> RecordingBuilder::status() const {
  if (state_->error) return *state_->error;
  return {};
}

pevent::Result<Recording> RecordingBuilder::build(const CodeSearch& search) {
  State& state = *state_;
  std::shared_ptr<const flow::Parts> parts;
  state.run("build", [&] {
    state.is_built = true;
    if (state.has_ring && state.own.uses_offsets())
      state.call.refuse("a ring does not say how much was written, so changes need times");
    CodeSearch with_own = search;
    std::ranges::copy(state.own_memory, std::back_inserter(with_own.providers));
    state.perf.finish();
    state.own.finish();
    const std::string file = state.draft.file ? state.draft.file->name() : "";
    try {
      parts = std::make_shared<const flow::Parts>(std::move(state.draft), with_own);
    } catch (const pevent::Exception& past_limit) {
      pevent::Error error = past_limit.error();
      if (error.file.empty()) error.file = file;
      throw pevent::Exception(error);
    } catch (const std::runtime_error& wrong_path) {
      throw pevent::Exception({.code = pevent::ErrorCode::io, .cause = wrong_path.what()});
    }
  });
  if (state.error) return *state.error;
  return Recording(std::move(parts));
}

flow::PerfInput& flow::perf_input_of(RecordingBuilder& builder) { return builder.state_->perf; }

}  // namespace ptsb

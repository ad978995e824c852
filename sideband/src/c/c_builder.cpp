// The functions of ptsb-builder.h.
#include <fmt/core.h>

#include "c/c_search.hpp"
#include "c/handles.hpp"
#include "ptsb-builder.h"
#include "sideband/recording_builder.hpp"

struct ptsb_builder {
  explicit ptsb_builder(ptsb::RecordingBuilder made) : builder(std::move(made)) {}

  ptsb::RecordingBuilder builder;
  // Arguments that C++ cannot be given are refused here, and stick like the builder's own error.
  std::uint64_t calls = 0;
  std::optional<pevent::Error> error;
  bool has_lost_call = false;  // for lack of memory
};

namespace ptsb::c {
namespace {

When when_of(const ptsb_when& when) {
  switch (when.kind) {
    case ptsb_when_start:
      return at_start;
    case ptsb_when_time:
      return Time{when.value};
    case ptsb_when_tsc:
      return Tsc{when.value};
    case ptsb_when_offset:
      return TraceOffset{BufferIndex{when.buffer}, when.value};
    default:
      throw pevent::Exception({.cause = "`when` is of no known kind"});
  }
}

template <class Struct>
Struct required(const Struct* gated) {
  const Struct ours = plugin::read_gated(gated);
  if (ours.size == 0)
    throw pevent::Exception({.cause = "a struct is null, or its size is not set"});
  return ours;
}

// `body` makes one call of the builder.
template <class Body>
int call_builder(ptsb_builder* handle, const char* function, Body&& body) {
  if (handle == nullptr) return bad_argument();
  const int status = worded([&] {
    ++handle->calls;
    if (handle->has_lost_call) return -pte_nomem;
    if (handle->error) return fail(*handle->error);
    try {
      body(handle->builder);
    } catch (const pevent::Exception& refusal) {
      handle->error = {
          .cause = fmt::format("call {}, {}(): {}", handle->calls, function, refusal.what())};
    }
    if (const auto built = handle->builder.status(); !built) handle->error = built.error();
    return handle->error ? fail(*handle->error) : 0;
  });
  handle->has_lost_call = status == -pte_nomem;
  return status;
}

template <class Add>
int add_buffer(ptsb_builder* handle, const char* function, Add&& add) {
  BufferIndex index{};
  const int status =
      call_builder(handle, function, [&](RecordingBuilder& builder) { index = add(builder); });
  return status < 0 ? status : static_cast<int>(raw(index));
}

}  // namespace
}  // namespace ptsb::c

using ptsb::Pid;
using ptsb::RecordingBuilder;
using ptsb::Tid;
using ptsb::c::call_builder;
using ptsb::c::when_of;
using ptsb::plugin::or_empty;

int ptsb_builder_alloc(ptsb_builder** builder, const ptsb_processor* processor) {
  if (builder == nullptr) return ptsb::c::bad_argument();
  return ptsb::c::worded([&] {
    const ptsb_processor given = ptsb::plugin::read_gated(processor);
    ptsb::Processor ours{given.config};
    if (given.time_mult != 0) ours.clock = {given.time_shift, given.time_mult, given.time_zero};
    RecordingBuilder made(ours);
    made.status().value();
    *builder = std::make_unique<ptsb_builder>(std::move(made)).release();
    return 0;
  });
}

int ptsb_builder_alloc_for_event(ptsb_builder** builder, uint64_t event_config,
                                 const perf_event_mmap_page* page) {
  if (builder == nullptr || page == nullptr) return ptsb::c::bad_argument();
  return ptsb::c::worded([&] {
    *builder = std::make_unique<ptsb_builder>(RecordingBuilder(event_config, *page)).release();
    return 0;
  });
}

void ptsb_builder_free(ptsb_builder* builder) { delete builder; }

int ptsb_builder_build(ptsb_builder* builder, ptsb_recording** recording,
                       const ptsb_search* search) {
  if (recording == nullptr) return ptsb::c::bad_argument();
  return call_builder(builder, "build", [&](RecordingBuilder& ours) {
    auto built = ours.build(ptsb::c::search_of(search));
    if (built) *recording = ptsb::c::handle_for(*std::move(built));
  });
}

int ptsb_builder_add_cpu_buffer(ptsb_builder* builder, uint32_t cpu) {
  return ptsb::c::add_buffer(builder, "add_cpu_buffer", [&](RecordingBuilder& ours) {
    return ours.add_cpu_buffer(ptsb::Cpu{cpu});
  });
}

int ptsb_builder_add_thread_buffer(ptsb_builder* builder, uint32_t tid) {
  return ptsb::c::add_buffer(builder, "add_thread_buffer", [&](RecordingBuilder& ours) {
    return ours.add_thread_buffer(Tid{tid});
  });
}

int ptsb_builder_add_trace(ptsb_builder* builder, uint32_t buffer, const ptsb_chunk* chunk) {
  return call_builder(builder, "add_trace", [&](RecordingBuilder& ours) {
    const ptsb_chunk given = ptsb::c::required(chunk);
    const auto has = [&](ptsb_chunk_flag flag) { return (given.flags & flag) != 0; };
    ours.add_trace(ptsb::BufferIndex{buffer},
                   {ptsb::c::bytes_of(given.trace, given.trace_size),
                    has(ptsb_chunk_has_offset) ? std::optional(given.offset) : std::nullopt,
                    ptsb::Tsc{given.read_at}, has(ptsb_chunk_snapshot), has(ptsb_chunk_borrowed)});
  });
}

int ptsb_builder_add_ring(ptsb_builder* builder, uint32_t buffer, const void* ring, size_t size,
                          uint64_t head, uint64_t read_at) {
  return call_builder(builder, "add_ring", [&](RecordingBuilder& ours) {
    ours.add_ring(ptsb::BufferIndex{buffer}, ptsb::c::bytes_of(ring, size), head,
                  ptsb::Tsc{read_at});
  });
}

int ptsb_builder_add_thread(ptsb_builder* builder, uint32_t pid, uint32_t tid, const char* comm) {
  return call_builder(builder, "add_thread", [&](RecordingBuilder& ours) {
    ours.add_thread(Pid{pid}, Tid{tid}, or_empty(comm));
  });
}

int ptsb_builder_fork(ptsb_builder* builder, ptsb_when when, uint32_t parent_tid,
                      uint32_t child_pid) {
  return call_builder(builder, "fork", [&](RecordingBuilder& ours) {
    ours.fork(when_of(when), Tid{parent_tid}, Pid{child_pid});
  });
}

int ptsb_builder_clone(ptsb_builder* builder, ptsb_when when, uint32_t parent_tid,
                       uint32_t child_tid) {
  return call_builder(builder, "clone", [&](RecordingBuilder& ours) {
    ours.clone(when_of(when), Tid{parent_tid}, Tid{child_tid});
  });
}

int ptsb_builder_exec(ptsb_builder* builder, ptsb_when when, uint32_t tid, const char* comm) {
  return call_builder(builder, "exec", [&](RecordingBuilder& ours) {
    ours.exec(when_of(when), Tid{tid}, or_empty(comm));
  });
}

int ptsb_builder_rename(ptsb_builder* builder, ptsb_when when, uint32_t tid, const char* comm) {
  return call_builder(builder, "rename", [&](RecordingBuilder& ours) {
    ours.rename(when_of(when), Tid{tid}, or_empty(comm));
  });
}

int ptsb_builder_exit(ptsb_builder* builder, ptsb_when when, uint32_t tid) {
  return call_builder(builder, "exit",
                      [&](RecordingBuilder& ours) { ours.exit(when_of(when), Tid{tid}); });
}

int ptsb_builder_switch_to(ptsb_builder* builder, ptsb_when when, uint32_t cpu, uint32_t tid) {
  return call_builder(builder, "switch_to", [&](RecordingBuilder& ours) {
    ours.switch_to(when_of(when), ptsb::Cpu{cpu}, Tid{tid});
  });
}

int ptsb_builder_map(ptsb_builder* builder, ptsb_when when, uint32_t pid,
                     const ptsb_code_mapping* mapping) {
  return call_builder(builder, "map", [&](RecordingBuilder& ours) {
    const ptsb_code_mapping given = ptsb::c::required(mapping);
    const ptsb::Bytes build_id = ptsb::c::bytes_of(given.build_id, given.build_id_size);
    ours.map(when_of(when), Pid{pid},
             {ptsb::Address{given.begin}, ptsb::Address{given.end}, or_empty(given.name),
              given.offset, std::string(pevent::as_text(build_id))});
  });
}

int ptsb_builder_unmap(ptsb_builder* builder, ptsb_when when, uint32_t pid, uint64_t begin,
                       uint64_t end) {
  return call_builder(builder, "unmap", [&](RecordingBuilder& ours) {
    ours.unmap(when_of(when), Pid{pid}, ptsb::Address{begin}, ptsb::Address{end});
  });
}

int ptsb_builder_map_own_code(ptsb_builder* builder, uint32_t pid,
                              const perf_event_mmap_page* mmaps) {
  return call_builder(builder, "map_own_code",
                      [&](RecordingBuilder& ours) { ours.map_own_code(Pid{pid}, mmaps); });
}

int ptsb_builder_add_perf_records(ptsb_builder* builder, const void* records, size_t size,
                                  uint64_t sample_type, uint32_t buffer) {
  return call_builder(builder, "add_perf_records", [&](RecordingBuilder& ours) {
    ours.add_perf_records(
        ptsb::c::bytes_of(records, size), sample_type,
        buffer != PTSB_NO_ID ? std::optional(ptsb::BufferIndex{buffer}) : std::nullopt);
  });
}

int ptsb_builder_end_perf_round(ptsb_builder* builder) {
  return call_builder(builder, "end_perf_round",
                      [](RecordingBuilder& ours) { ours.end_perf_round(); });
}

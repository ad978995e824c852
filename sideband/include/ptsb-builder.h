/* Makes a recording from trace and sideband of any source. These functions are in libptsb.
 *
 * Give the changes in the order in which they happened. The first call that is out of order, or
 * that contradicts an earlier one, fails with -pte_invalid, and so does every call after it. So it
 * is enough to check ptsb_builder_build(). ptsb_last_error() names the call that failed, by its
 * function and its number from 1. A builder belongs to one thread at a time.
 */
#ifndef PTSB_BUILDER_H
#define PTSB_BUILDER_H

#include "ptsb.h"

#ifdef __cplusplus
extern "C" {
#endif

struct ptsb_builder;
struct perf_event_mmap_page;

/* The processor that wrote the trace, and its clocks. */
struct ptsb_processor {
  size_t size;
  const struct pt_config* config; /* CPU, errata, clock ratios and filters; may be null */
  uint64_t time_zero;             /* these three turn a TSC into a time, as perf does */
  uint32_t time_mult;             /* 0: a time is the same number as its TSC */
  uint32_t time_shift;
};

/* `processor` may be null. */
pt_sb_export int ptsb_builder_alloc(struct ptsb_builder** builder,
                                    const struct ptsb_processor* processor);
/* For an Intel PT event on this machine, with the `config` of its perf_event_attr. Takes this
 * processor's errata and clock ratios, and the clock in the event's mapped page. If the kernel
 * offers none there, flow has no times. */
pt_sb_export int ptsb_builder_alloc_for_event(struct ptsb_builder** builder, uint64_t event_config,
                                              const struct perf_event_mmap_page* page);
/* Accepts null. Its recording may live on. */
pt_sb_export void ptsb_builder_free(struct ptsb_builder* builder);
/* `search` may be null. Every call after this one fails. */
pt_sb_export int ptsb_builder_build(struct ptsb_builder* builder, struct ptsb_recording** recording,
                                    const struct ptsb_search* search);

/* Trace */

/* Each gives the buffer's index, from 0. A recording has buffers of one kind. */
pt_sb_export int ptsb_builder_add_cpu_buffer(struct ptsb_builder* builder, uint32_t cpu);
pt_sb_export int ptsb_builder_add_thread_buffer(struct ptsb_builder* builder, uint32_t tid);

enum ptsb_chunk_flag {
  ptsb_chunk_has_offset = 1, /* else it follows the chunk before */
  ptsb_chunk_snapshot = 2,   /* the last bytes of a ring, which may repeat the chunk before */
  ptsb_chunk_borrowed = 4    /* not copied, so it must outlive all that uses the recording */
};

/* Bytes of trace, as they were read from a buffer in one go. */
struct ptsb_chunk {
  size_t size;
  const void* trace;
  size_t trace_size;
  uint64_t offset;  /* how many bytes the processor had written before; a jump is a loss */
  uint64_t read_at; /* the TSC when they were read, or 0 */
  uint64_t flags;
};

pt_sb_export int ptsb_builder_add_trace(struct ptsb_builder* builder, uint32_t buffer,
                                        const struct ptsb_chunk* chunk);
/* Copies a ring that began as zeros and overwrites itself, whether or not it has wrapped yet. The
 * trace must be stopped, and would go on at position `head`. A later reading may repeat this one.
 * `read_at` is the TSC, or 0. */
pt_sb_export int ptsb_builder_add_ring(struct ptsb_builder* builder, uint32_t buffer,
                                       const void* ring, size_t size, uint64_t head,
                                       uint64_t read_at);

/* Sideband */

enum ptsb_when_kind { ptsb_when_start, ptsb_when_time, ptsb_when_tsc, ptsb_when_offset };

/* When a change took effect. One recording uses either times or offsets. */
struct ptsb_when {
  uint32_t kind;
  uint32_t buffer; /* of an offset */
  uint64_t value;
};

static inline struct ptsb_when ptsb_at_start(void) {
  const struct ptsb_when when = {ptsb_when_start, 0, 0};
  return when;
}
static inline struct ptsb_when ptsb_at_time(uint64_t time) {
  const struct ptsb_when when = {ptsb_when_time, 0, time};
  return when;
}
static inline struct ptsb_when ptsb_at_tsc(uint64_t tsc) {
  const struct ptsb_when when = {ptsb_when_tsc, 0, tsc};
  return when;
}
/* The point at which the processor had written `offset` bytes to the buffer. */
static inline struct ptsb_when ptsb_at_offset(uint32_t buffer, uint64_t offset) {
  const struct ptsb_when when = {ptsb_when_offset, buffer, offset};
  return when;
}

/* A thread that is there from the start, and its process too. It may be added at any point. Each
 * `comm` may be null. */
pt_sb_export int ptsb_builder_add_thread(struct ptsb_builder* builder, uint32_t pid, uint32_t tid,
                                         const char* comm);
/* A new process, with a copy of the parent's mappings. Its thread has the pid as its tid. */
pt_sb_export int ptsb_builder_fork(struct ptsb_builder* builder, struct ptsb_when when,
                                   uint32_t parent_tid, uint32_t child_pid);
/* A new thread in the parent's process. */
pt_sb_export int ptsb_builder_clone(struct ptsb_builder* builder, struct ptsb_when when,
                                    uint32_t parent_tid, uint32_t child_tid);
/* The process loses its mappings and its other threads. */
pt_sb_export int ptsb_builder_exec(struct ptsb_builder* builder, struct ptsb_when when,
                                   uint32_t tid, const char* comm);
pt_sb_export int ptsb_builder_rename(struct ptsb_builder* builder, struct ptsb_when when,
                                     uint32_t tid, const char* comm);
pt_sb_export int ptsb_builder_exit(struct ptsb_builder* builder, struct ptsb_when when,
                                   uint32_t tid);
/* From now on the CPU runs this thread; PTSB_NO_ID is one that is not known. */
pt_sb_export int ptsb_builder_switch_to(struct ptsb_builder* builder, struct ptsb_when when,
                                        uint32_t cpu, uint32_t tid);

/* Executable memory. It replaces whatever was at [begin, end). */
struct ptsb_code_mapping {
  size_t size;
  uint64_t begin;
  uint64_t end;
  const char* name;     /* a file's path, or any name that a code provider knows */
  uint64_t offset;      /* of `begin`, in the file */
  const void* build_id; /* with it, a file of another build is refused; may be null */
  size_t build_id_size;
};

/* PTSB_NO_ID is the kernel, which has the upper half of every address space. Map code again
 * whenever its bytes change. */
pt_sb_export int ptsb_builder_map(struct ptsb_builder* builder, struct ptsb_when when, uint32_t pid,
                                  const struct ptsb_code_mapping* mapping);
pt_sb_export int ptsb_builder_unmap(struct ptsb_builder* builder, struct ptsb_when when,
                                    uint32_t pid, uint64_t begin, uint64_t end);
/* Gives `pid` the code that the calling process has now. What is in no file is read from memory
 * while it is decoded. Each mapping counts from the start, or from when `mmaps` says that it came.
 * That is null, or the read-only page and ring of an event with `mmap`, `write_backward`,
 * `sample_id_all` and the sample type PERF_SAMPLE_TIME. */
pt_sb_export int ptsb_builder_map_own_code(struct ptsb_builder* builder, uint32_t pid,
                                           const struct perf_event_mmap_page* mmaps);

/* Bare perf records, in the order of the ring that held them. They are copied. If `buffer` is
 * PTSB_NO_ID, each record's CPU or tid says which buffer it belongs to. Of the changes above,
 * add_thread, map and unmap go with them. */
pt_sb_export int ptsb_builder_add_perf_records(struct ptsb_builder* builder, const void* records,
                                               size_t size, uint64_t sample_type, uint32_t buffer);
/* Every ring has been emptied once more. This orders perf records that have no times. */
pt_sb_export int ptsb_builder_end_perf_round(struct ptsb_builder* builder);

#ifdef __cplusplus
}
#endif

#endif

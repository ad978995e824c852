/* Whole Intel PT recordings, for C. These functions are in libptsb.
 *
 * Results and the `size` members work as in ptsb-session.h. A recording may be used from several
 * threads; a flow belongs to one at a time. Names from a recording are untrusted bytes.
 */
#ifndef PTSB_H
#define PTSB_H

#include "ptsb-session.h"
#include "ptsb-version.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The PTSB_VERSION of the library, which may be later than that of the headers. */
pt_sb_export uint32_t ptsb_version(void);

/* Why this thread's last call of a function below failed: the file, the offset and the cause. */
pt_sb_export const char* ptsb_last_error(void);

/* Recordings */

struct ptsb_recording;

enum ptsb_search_flag { ptsb_ignore_build_ids = 1 };

/* A range of an address space, and what put it there. */
struct ptsb_mapped_range {
  size_t size;
  uint64_t begin;
  uint64_t end;
  uint64_t offset; /* of `begin`, in the file */
  const char* name;
  uint64_t time;
  uint64_t record_offset; /* of its perf record, or the number of the builder's call */
  uint32_t pid;           /* that mapped it; PTSB_NO_ID is the kernel */
};

/* The bytes that lie at `begin` in the traced address space. */
struct ptsb_code {
  size_t size;
  uint64_t begin;
  const void* bytes; /* ptsb copies what it needs before it calls the provider again */
  size_t byte_count;
};

/* Code from somewhere other than a file, such as a guest's memory. A recording makes one call at a
 * time, from any of its threads, and keeps the answers. */
struct ptsb_code_provider {
  size_t size;
  void* priv; /* must outlive all that uses the recording */
  /* Fills `code` with a range that holds `address`, the same for each address in it, and gives 0.
   * -pte_nomap makes a gap in the flow. Any other error makes the flow fail. */
  int (*read)(const struct ptsb_mapped_range* mapping, uint64_t address, struct ptsb_code* code,
              void* priv);
  /* Not 0 if it has the mapping's code, so that nothing else is tried. If null, it has all code. */
  int (*provides)(const struct ptsb_mapped_range* mapping, void* priv);
};

/* Where to look for code. Null members are not used. */
struct ptsb_search {
  size_t size;
  const char* sysroot;      /* the recorded machine's files; without it, this machine's */
  const char* build_id_dir; /* perf's build-id cache; by default where perf keeps it */
  const char* kcore;
  const char* vmlinux;
  const char* core;
  uint64_t flags;
  const struct ptsb_code_provider* const* providers; /* asked in order, before any file */
  size_t provider_count;
  const char* const* more_sysroots; /* after `sysroot`, such as one for each container */
  size_t more_sysroot_count;
};

/* `path` is a perf.data in any form, "-", or a folder with perf.data and sysroot/. `search` may be
 * null. A damaged recording opens as far as it can be read; see ptsb_recording_damage(). */
pt_sb_export int ptsb_recording_open(struct ptsb_recording** recording, const char* path,
                                     const struct ptsb_search* search);

/* The trace of a CPU or of a thread, and the bare perf records of the ring beside it. */
struct ptsb_raw_buffer {
  size_t size; /* the same in all buffers of an array */
  const void* trace;
  size_t trace_size;
  const void* records;
  size_t records_size;
  uint32_t cpu; /* either may be PTSB_NO_ID */
  uint32_t tid;
};

struct ptsb_raw {
  size_t size;
  const struct ptsb_raw_buffer* buffers;
  size_t buffer_count;
  const void* records; /* more of them, such as the mappings that existed at the start */
  size_t records_size;
  const struct pt_config* config; /* CPU, errata and clock ratios; may be null */
  uint64_t sample_type;
  uint64_t time_zero;
  uint32_t time_mult; /* 0: perf time and TSC cannot be converted */
  uint32_t time_shift;
};

/* The trace and the records stay the caller's, and must outlive all that uses the recording. */
pt_sb_export int ptsb_recording_from_raw(struct ptsb_recording** recording,
                                         const struct ptsb_raw* raw,
                                         const struct ptsb_search* search);

/* Accepts null. Its sessions and flows may live on. */
pt_sb_export void ptsb_recording_free(struct ptsb_recording* recording);

/* A sentence about each part that could not be read; null past the last. */
pt_sb_export const char* ptsb_recording_damage(const struct ptsb_recording* recording,
                                               size_t index);

/* Running a libipt decoder yourself */

struct ptsb_buffer {
  size_t size;
  uint32_t cpu; /* PTSB_NO_ID if the buffer is a thread's */
  uint32_t tid; /* PTSB_NO_ID if it is a CPU's */
  uint64_t trace_size;
};

pt_sb_export size_t ptsb_recording_buffer_count(const struct ptsb_recording* recording);
pt_sb_export int ptsb_recording_buffer(const struct ptsb_recording* recording, size_t index,
                                       struct ptsb_buffer* buffer);
/* Fills a config from pt_config_init(): the CPU, its errata, the clocks, and as `begin` and `end`
 * the buffer's trace in one block, which is valid until the recording is freed. */
pt_sb_export int ptsb_recording_config(const struct ptsb_recording* recording, size_t index,
                                       struct pt_config* config);
/* Gives the offsets [*begin, *end) of a buffer's `stretch`th run of trace with no byte missing, or
 * -pte_eos past the last. Snapshots and losses make several. libipt would decode across the joins
 * and might show wrong flow, so give each stretch a decoder of its own. */
pt_sb_export int ptsb_recording_stretch(const struct ptsb_recording* recording, size_t index,
                                        size_t stretch, uint64_t* begin, uint64_t* end);
/* A session that is ready for the buffer's events; `iscache` is as for pt_sb_alloc(). With
 * ptsb_session_event() and ptsb_session_advance() it gives each instruction the thread and code
 * that `ptsb decode` does. With events alone it can switch only at them, and the task has a doubt
 * where that is not enough, as in much of kernel trace. Free it with pt_sb_free().
 * libipt reads code from files, so a recording with code providers gives -pte_not_supported. */
pt_sb_export int ptsb_recording_session(const struct ptsb_recording* recording, size_t index,
                                        struct pt_image_section_cache* iscache,
                                        struct pt_sb_session** session);

/* Letting ptsb decode */

struct ptsb_flow;

enum ptsb_flow_flag {
  ptsb_sideband_events = 1, /* an event wherever a record takes effect */
  ptsb_libipt_walker = 2,
  ptsb_batches = 4,    /* a ptsb_item_batch in place of the ptsb_item_run for each run */
  ptsb_call_stacks = 8 /* an item wherever a frame enters or leaves, and ptsb_flow_frame() */
};

/* A list with no entries selects all. */
struct ptsb_flow_options {
  size_t size;
  const uint32_t* pids;
  size_t pid_count;
  const uint32_t* tids;
  size_t tid_count;
  const uint32_t* cpus;
  size_t cpu_count;
  uint64_t from; /* perf time, inclusive; 0 is no bound */
  uint64_t to;
  uint32_t jobs; /* threads, the caller's included; 0 is one for each core */
  uint32_t flags;
  const char* const* comms;
  size_t comm_count;
};

/* Bytes that code was read from. It lives as long as anything that uses its recording. */
struct ptsb_file;

/* As the recording has it. Null for a null file. */
pt_sb_export const char* ptsb_file_name(const struct ptsb_file* file);

/* An instruction, both in memory and in its file. Add to `address` and `offset` for a later one. */
struct ptsb_point {
  uint64_t address;
  const struct ptsb_file* file; /* null if only the address is known */
  uint64_t offset;
  uint32_t pid;
};

/* The last instruction of a block. Far calls and returns include those of system calls. */
enum ptsb_ending {
  ptsb_ends_in_no_branch,
  ptsb_ends_in_conditional,
  ptsb_ends_in_jump,
  ptsb_ends_in_call,
  ptsb_ends_in_indirect_jump,
  ptsb_ends_in_indirect_call,
  ptsb_ends_in_return,
  ptsb_ends_in_far_call,
  ptsb_ends_in_far_return,
  ptsb_ends_in_far_jump
};

/* Straight-line code, wherever it is loaded. It lives as long as its flow, so its pointer can be
 * the key for what you work out about it. */
struct ptsb_block {
  const struct ptsb_file* file;
  uint64_t offset;
  const uint8_t* code;
  const uint8_t* lengths; /* of each instruction */
  uint16_t count;
  uint16_t code_size;
  uint8_t ending;
};

/* One execution of a whole block. */
struct ptsb_run {
  uint64_t address;
  const struct ptsb_block* block;
  uint64_t time;
};

enum ptsb_item_kind {
  ptsb_item_run = 1,
  ptsb_item_event,
  ptsb_item_gap,
  ptsb_item_batch, /* `runs` that one thread executed in a row */
  /* In these two, `text` is the function and `value` the depth of the stack with it. `name` says
   * how it came or went, such as "call" or "unwound". */
  ptsb_item_enter,
  ptsb_item_leave
};

/* Which of an item's addresses are known. */
enum ptsb_item_flag { ptsb_has_address = 1, ptsb_has_target = 2 };

/* Pointers are valid until the next item. Members that a kind does not use are zero. */
struct ptsb_item {
  size_t size;
  uint32_t kind;
  uint32_t flags;

  uint32_t pid;
  uint32_t tid;
  uint32_t cpu;
  uint32_t buffer;
  const char* comm;
  uint64_t time;         /* perf time, a lower bound; 0 if the recording has none */
  uint64_t trace_offset; /* in the buffer, at or before the item */

  uint64_t address; /* a run's start, an event's source, or where flow was lost */
  uint64_t target;  /* where a run or an event led */
  const char* file; /* that holds a run's code, or that a gap blames */

  /* A run: straight-line instructions, of which only the last may branch. */
  uint64_t file_offset;
  const uint8_t* code;
  const uint8_t* lengths; /* of each instruction */
  uint32_t count;
  uint32_t mode;     /* a pt_exec_mode */
  const char* doubt; /* null, or why the run may be wrong */

  /* An event or a gap. */
  const char* name; /* stable, such as "ptwrite" or "file_missing" */
  const char* text; /* what else is known */
  uint64_t value;

  struct ptsb_point point; /* of the first instruction, or of an event or frame, if it is known */
  const struct ptsb_run* runs; /* of a batch; a run has one */
  size_t run_count;
  uint64_t serial; /* tells apart threads that had the same tid */
};

/* `options` may be null. */
pt_sb_export int ptsb_flow_alloc(struct ptsb_flow** flow, const struct ptsb_recording* recording,
                                 const struct ptsb_flow_options* options);
/* Items come in program order for each thread. Gives -pte_eos after the last. After any other
 * failure of the flow itself, it gives the same again. */
pt_sb_export int ptsb_flow_next(struct ptsb_flow* flow, struct ptsb_item* item);

/* Whether a result is complete, and if not, why. The items and ptsb_recording_damage() say more. */
struct ptsb_completeness {
  size_t size;
  uint64_t is_complete;  /* 1 if the next three are 0 */
  uint64_t damage;       /* parts of the recording that could not be read */
  uint64_t losses;       /* gaps, other than the edges of snapshots */
  uint64_t uncertain;    /* instructions that have a doubt */
  uint64_t instructions; /* certain or not */
};

/* Ask after the last item. If the flow has failed, so does this. */
pt_sb_export int ptsb_flow_completeness(const struct ptsb_flow* flow,
                                        struct ptsb_completeness* completeness);
pt_sb_export void ptsb_flow_free(struct ptsb_flow* flow);

#ifdef __cplusplus
}
#endif

#endif

/* Names, source lines, call stacks, each thread's end and the profile, for C. These functions are
 * in libptsb, and work as those of ptsb.h do. Those that take an index or a level give -pte_eos
 * past the last. All text is untrusted bytes.
 */
#ifndef PTSB_ANALYSIS_H
#define PTSB_ANALYSIS_H

#include "ptsb.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Names and lines. The point must come from this recording, and the text lives as long as that. */

struct ptsb_symbol {
  size_t size;
  const char* function; /* demangled; without a symbol, made of the file's name and an address */
  uint64_t offset;      /* of the instruction, in the function */
  uint64_t elf_address; /* as objdump knows it; 0 for code in no linked ELF file */
};

pt_sb_export int ptsb_recording_symbol(const struct ptsb_recording* recording,
                                       struct ptsb_point point, struct ptsb_symbol* symbol);

struct ptsb_source {
  size_t size;
  const char* function;
  const char* file;
  uint64_t line;
};

/* Level 0 is the instruction's line. The next are those that it was inlined at, outwards. */
pt_sb_export int ptsb_recording_source(const struct ptsb_recording* recording,
                                       struct ptsb_point point, size_t level,
                                       struct ptsb_source* source);

/* Call stacks */

enum ptsb_frame_flag {
  ptsb_frame_uncertain = 1, /* it was entered in uncertain flow */
  ptsb_frame_before_gap = 2 /* it may have returned unseen */
};

struct ptsb_frame {
  size_t size;
  const char* function;
  const char* kind;     /* how it came to be, such as "call", "tail_call", "signal" or "found" */
  struct ptsb_point at; /* in all but the innermost frame, its call */
  uint64_t entered;     /* perf time */
  uint64_t flags;
};

/* For a flow with ptsb_call_stacks: the stack of the last item's thread. Level 0 is the innermost
 * frame, which is the one that runs, enters or leaves. The text lives as long as the flow. */
pt_sb_export int ptsb_flow_frame(const struct ptsb_flow* flow, size_t level,
                                 struct ptsb_frame* frame);

/* What each thread was doing when its trace ended. The text lives until ptsb_ends_free(). */

struct ptsb_ends;

struct ptsb_ends_options {
  size_t size;
  const struct ptsb_flow_options* flow; /* may be null */
  uint64_t steps;                       /* instructions and calls to keep; 0 is 20 */
  uint64_t whole_trace; /* if not 0, all of a large recording is decoded, and not only the ends */
};

enum ptsb_end_flag {
  ptsb_end_has_next = 1,
  ptsb_end_next_unmapped = 2, /* no code is mapped at `next`, so the thread crashed */
  ptsb_end_interrupted =
      4, /* a fault or an interrupt kept the instruction at `next` from running */
  ptsb_end_reaches_entry = 8,  /* the stack goes down to the start of the program or thread */
  ptsb_end_skipped_start = 16, /* earlier trace was not decoded, and may hold outer frames */
  ptsb_end_exited = 32,        /* the records say that the thread is gone */
  ptsb_end_in_system_call = 64,
  ptsb_end_in_handler = 128 /* it never left the handler of a signal that came at `handled_at` */
};

struct ptsb_end {
  size_t size;
  uint32_t pid;
  uint32_t tid;
  uint32_t cpu;
  uint32_t flags;
  const char* comm;
  uint64_t time;
  uint64_t next;          /* where its last instruction led */
  uint64_t handled_at;    /* an address */
  const char* doubt;      /* null, or why its last instruction may be wrong */
  const char* gap;        /* null, or the cause of the gap after that */
  int32_t system_call;    /* the x86-64 number of the one that it is in; -1 if that is not known */
  int32_t signal;         /* from a core file; else 0 */
  uint64_t fault_address; /* the same */
};

enum ptsb_steps { ptsb_last_instructions = 1, ptsb_last_calls };

struct ptsb_step {
  size_t size;
  uint64_t time;
  struct ptsb_point at; /* the instruction; for a call, the one that made it */
  const uint8_t* code;  /* of an instruction */
  size_t code_size;
  const char* callee; /* of a call */
  const char* doubt;  /* null, or why it may be wrong */
  const char* gap;    /* if not null, this is no step but a gap with that cause */
};

/* `options` and `completeness` may be null. The thread that ran last comes last. */
pt_sb_export int ptsb_ends_alloc(struct ptsb_ends** ends, const struct ptsb_recording* recording,
                                 const struct ptsb_ends_options* options,
                                 struct ptsb_completeness* completeness);
pt_sb_export int ptsb_ends_thread(const struct ptsb_ends* ends, size_t thread,
                                  struct ptsb_end* end);
/* Level 0 is the innermost. */
pt_sb_export int ptsb_ends_frame(const struct ptsb_ends* ends, size_t thread, size_t level,
                                 struct ptsb_frame* frame);
/* `list` is a ptsb_steps. The oldest comes first. */
pt_sb_export int ptsb_ends_step(const struct ptsb_ends* ends, size_t thread, uint32_t list,
                                size_t index, struct ptsb_step* step);
pt_sb_export void ptsb_ends_free(struct ptsb_ends* ends);

/* The profile, as docs/profile.md describes it. All that it gives lives until ptsb_profile_free().
 */

struct ptsb_profile;
struct ptsb_rows;

enum ptsb_profile_by {
  ptsb_by_function,
  ptsb_by_line,
  ptsb_by_file,
  ptsb_by_binary,
  ptsb_by_thread
};
enum ptsb_profile_flag { ptsb_full_names = 1, ptsb_inlined_rows = 2 };

struct ptsb_profile_options {
  size_t size;
  const struct ptsb_flow_options* flow; /* may be null */
  uint32_t by;
  uint32_t flags;
  const char* function; /* null, or a name or pattern; its rows get `callers` and `callees` */
  uint64_t slowest;     /* and this many `slowest` calls, with a `median` */
};

/* Times are in nanoseconds, and do not overlap. */
struct ptsb_cost {
  uint64_t instructions;
  uint64_t uncertain; /* of the instructions */
  uint64_t time;      /* running traced code */
  uint64_t cycles;    /* in that time; 0 without CYC packets */
  uint64_t kernel_time;
  uint64_t off_cpu_time;
};

/* Names that a kind of row does not have are empty, and lists null. */
struct ptsb_row {
  size_t size;
  const char* function;
  const char* binary;
  const char* file;
  const char* comm;
  uint32_t line;
  uint32_t tid;
  uint64_t calls;
  uint64_t unsure_calls; /* apart from `calls`: those that touch a gap or uncertain flow */
  struct ptsb_cost self;
  struct ptsb_cost total;
  uint64_t
      timed_calls; /* of `calls`, those that ended, and whose durations the next three are of */
  uint64_t p50;
  uint64_t p99;
  uint64_t max;
  const struct ptsb_rows* callers;
  const struct ptsb_rows* callees; /* of a single call: every function that ran in it */
  const struct ptsb_rows* slowest; /* each row of these two is a single call */
  const struct ptsb_rows* median;
  uint64_t begin; /* of a single call, in perf time */
  uint64_t end;
};

struct ptsb_profile_summary {
  size_t size;
  const struct ptsb_rows* rows; /* most self instructions first */
  struct ptsb_cost all;
  uint64_t time_in_gaps;
  uint64_t resolution;    /* of the clock, in nanoseconds; 0 if it cannot tell time */
  uint64_t tells_off_cpu; /* if 0, each `kernel_time` holds the time off the CPU too */
};

/* `options` and `completeness` may be null. */
pt_sb_export int ptsb_profile_alloc(struct ptsb_profile** profile,
                                    const struct ptsb_recording* recording,
                                    const struct ptsb_profile_options* options,
                                    struct ptsb_completeness* completeness);
pt_sb_export int ptsb_profile_summarize(const struct ptsb_profile* profile,
                                        struct ptsb_profile_summary* summary);
/* Null rows are empty. */
pt_sb_export int ptsb_rows_get(const struct ptsb_rows* rows, size_t index, struct ptsb_row* row);
pt_sb_export void ptsb_profile_free(struct ptsb_profile* profile);

#ifdef __cplusplus
}
#endif

#endif

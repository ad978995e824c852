/* Reads and writes the perf records that Intel PT decoding needs, one at a time, in memory.
 *
 * Functions return a negated enum pt_error_code on failure. A null argument, or an end before its
 * begin, is -pte_internal. None of them keeps state, allocates, or goes outside its buffer. */
#ifndef PEVENT_H
#define PEVENT_H

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "libipt-sb.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Members that do not lie wholly inside `size` are never read. */
struct pev_config {
  size_t size;
  uint64_t sample_type; /* of perf_event_attr; it selects the fields of the trailer */

  /* Of perf_event_mmap_page. */
  uint16_t time_shift;
  uint32_t time_mult;
  uint64_t time_zero;

  /* If not null, a record's identifier selects its sample type. One that is not listed, and
   * a record with no trailer, gets `sample_type`. */
  struct pev_sample_config* sample_config;
};

#define pev_config_has(config, field) \
  ((config)->size >= offsetof(struct pev_config, field) + sizeof((config)->field))

static inline void pev_config_init(struct pev_config* config) {
  memset(config, 0, sizeof(*config));
  config->size = sizeof(*config);
}

/* The bodies of the records, as linux/perf_event.h describes them. */
__extension__ struct pev_record_mmap {
  uint32_t pid, tid;
  uint64_t addr, len, pgoff;
  char filename[];
};

__extension__ struct pev_record_mmap2 {
  uint32_t pid, tid;
  uint64_t addr, len, pgoff;
  uint32_t maj, min;
  uint64_t ino, ino_generation;
  uint32_t prot, flags;
  char filename[];
};

struct pev_record_lost {
  uint64_t id, lost;
};

__extension__ struct pev_record_comm {
  uint32_t pid, tid;
  char comm[];
};

struct pev_record_exit {
  uint32_t pid, ppid, tid, ptid;
  uint64_t time;
};

struct pev_record_fork {
  uint32_t pid, ppid, tid, ptid;
  uint64_t time;
};

/* Also for PERF_RECORD_UNTHROTTLE. */
struct pev_record_throttle {
  uint64_t time, id, stream_id;
};

struct pev_record_aux {
  uint64_t aux_offset, aux_size, flags;
};

struct pev_record_itrace_start {
  uint32_t pid, tid;
};

struct pev_record_lost_samples {
  uint64_t lost;
};

struct pev_record_switch_cpu_wide {
  uint32_t next_prev_pid, next_prev_tid;
};

/* A record, as pointers to its parts. */
struct pev_event {
  uint32_t type; /* enum perf_event_type */
  uint16_t misc;

  /* Null for PERF_RECORD_SWITCH, which has no body, and for types not listed here. */
  union {
    const struct pev_record_mmap* mmap;
    const struct pev_record_mmap2* mmap2;
    const struct pev_record_lost* lost;
    const struct pev_record_comm* comm;
    const struct pev_record_exit* exit;
    const struct pev_record_fork* fork;
    const struct pev_record_throttle* throttle;
    const struct pev_record_aux* aux;
    const struct pev_record_itrace_start* itrace_start;
    const struct pev_record_lost_samples* lost_samples;
    const struct pev_record_switch_cpu_wide* switch_cpu_wide;
  } record;

  /* The trailer. What the sample type does not select is null. */
  struct {
    const uint32_t* pid;
    const uint32_t* tid;
    const uint64_t* time;
    uint64_t tsc; /* converted from `time` */
    const uint64_t* id;
    const uint64_t* stream_id;
    const uint32_t* cpu;
    const uint64_t* identifier;
  } sample;
};

static inline void pev_event_init(struct pev_event* event) { memset(event, 0, sizeof(*event)); }

/* Both fail with -pte_bad_config if the config's size hides time_zero, if time_mult is 0, or if
 * time_shift is 64 or more. Time 0, which perf gives the records that it makes up, is TSC 0. */
pt_sb_export int pev_time_to_tsc(uint64_t* tsc, uint64_t time, const struct pev_config* config);
pt_sb_export int pev_time_from_tsc(uint64_t* time, uint64_t tsc, const struct pev_config* config);

/* Points `event` at the record at `begin`, and returns the record's size. Of a record of another
 * type it gives only `type` and `misc`.
 *
 * -pte_eos         the record does not fit, or its type is 0
 * -pte_nosync      its size is below 8, or is not that of its contents
 * -pte_bad_packet  a name has no terminator
 * -pte_bad_config  the config's size hides a member that is needed, a time cannot be converted, or
 *                  the sample type listed for the record lacks PERF_SAMPLE_IDENTIFIER */
pt_sb_export int pev_read(struct pev_event* event, const uint8_t* begin, const uint8_t* end,
                          const struct pev_config* config);

/* Writes a record at `begin`, padded with zeros, and returns its size. `sample.tsc` is ignored. On
 * failure the buffer is as it was.
 *
 * -pte_bad_opc     the type is none of the above
 * -pte_bad_config  the config's size hides sample_type, or the sample type listed for the record
 *                  lacks PERF_SAMPLE_IDENTIFIER
 * -pte_bad_packet  the record would pass 65,535 bytes, or `sample` is not what the sample type says
 * -pte_eos         the record does not fit */
pt_sb_export int pev_write(const struct pev_event* event, uint8_t* begin, uint8_t* end,
                           const struct pev_config* config);

#ifdef __cplusplus
}
#endif

#endif /* PEVENT_H */

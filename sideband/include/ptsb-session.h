/* What ptsb adds to a libipt-sb session. These functions are in libipt-sb too.
 *
 * Each struct starts with `size`, which the caller sets to its sizeof, also where the library
 * fills the struct. Members past `size` are neither read nor written.
 */
#ifndef PTSB_SESSION_H
#define PTSB_SESSION_H

#include "libipt-sb.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A pid, tid or CPU that is not known. */
#define PTSB_NO_ID UINT32_MAX

/* Asking a session. Strings are untrusted bytes, valid until the session next changes. */

struct ptsb_task {
  size_t size;
  uint32_t pid;
  uint32_t tid;
  const char* comm;  /* empty if no record has named the task */
  const char* doubt; /* null, or why the task or its code may be wrong */
};

/* The task of the last switch. Fails with -pte_nosync before the first. */
pt_sb_export int ptsb_session_task(struct pt_sb_session* session, struct ptsb_task* task);

struct ptsb_mapping {
  size_t size;
  uint64_t begin;
  uint64_t end;
  uint64_t offset;  /* of `begin`, in the file */
  const char* name; /* as it was recorded */
  const char* path; /* opens the bytes on this machine; null if there are none */
};

/* What the current task has at `address`; the address is at offset + (address - begin) in the
 * file. Fails with -pte_nomap if nothing is mapped there. Knows nothing of sections that the
 * caller added straight to an image. */
pt_sb_export int ptsb_session_mapping(struct pt_sb_session* session, uint64_t address,
                                      struct ptsb_mapping* mapping);

/* pt_sb_event(), with the decoder's offset in the trace as it was before the event was read. */
pt_sb_export int ptsb_session_event(struct pt_sb_session* session, struct pt_image** image,
                                    const struct pt_event* event, size_t size,
                                    uint64_t trace_offset, FILE* stream, uint32_t flags);

/* Tells the session that the decoder has given `count` more instructions, the first at `address`.
 * It can then switch where libipt has no event, as at __switch_to. Call it with a count of 0 before
 * the first event, and then after each instruction or block. Returns 1 if the task or `*image` may
 * have changed for the instructions that follow, and else 0. Only a ready session needs it. */
pt_sb_export int ptsb_session_advance(struct pt_sb_session* session, struct pt_image** image,
                                      uint64_t address, uint64_t count);

/* Perf records from memory. None of these may be called from a callback. */

/* A perf channel that the caller fills. It belongs to the session. */
struct ptsb_feed;

/* `config->filename` only labels the channel and may be null; `begin` and `end` are ignored. A
 * feed needs no pt_sb_init_decoders(), and waits for more when it runs dry. */
pt_sb_export int ptsb_feed_alloc(struct ptsb_feed** feed, struct pt_sb_session* session,
                                 const struct pt_sb_pevent_config* config);
/* Copies the next bytes of the stream. They may end inside a record, as where a ring wraps. Fails
 * with -pte_eos once the feed has ended or failed. */
pt_sb_export int ptsb_feed_records(struct ptsb_feed* feed, const void* bytes, size_t size);
/* Says that no more will come, so that half a record is reported. */
pt_sb_export int ptsb_feed_end(struct ptsb_feed* feed);
/* Maps the executable ranges in the text of /proc/PID/maps at once. A line that cannot be read
 * goes to the error notifier and makes the result -pte_bad_packet; the other lines still count. */
pt_sb_export int ptsb_feed_maps(struct ptsb_feed* feed, uint32_t pid, const char* text,
                                size_t size);

/* For plugins. */

/* Inside `apply`: the offset that came with the event, or -pte_nosync if none did. */
pt_sb_export int ptsb_session_trace_offset(struct pt_sb_session* session, uint64_t* trace_offset);
/* Does the work of ptsb_session_advance(), and gives its result. It may switch, as `apply` may. */
typedef int(ptsb_advance_notifier_t)(struct pt_sb_session* session, struct pt_image** image,
                                     uint64_t address, uint64_t count, void* priv);
/* A session has one such notifier, or none if it is null. A ready session has its own. */
pt_sb_export int ptsb_session_notify_advance(struct pt_sb_session* session,
                                             ptsb_advance_notifier_t* notifier, void* priv);
/* Sets what ptsb_session_task() gives until the next switch. Copies the strings. */
pt_sb_export int ptsb_session_set_task(struct pt_sb_session* session, const struct ptsb_task* task);
/* Calls the error notifier, if there is one, and returns its result. */
pt_sb_export int ptsb_session_report(struct pt_sb_session* session, int errcode,
                                     const char* filename, uint64_t offset);
/* Like pt_sb_ctx_mmap(), but the section reaches the cache only if the process runs. With no
 * `path` the range has no bytes; with no `name` either, it is unmapped. */
pt_sb_export int ptsb_context_map(struct pt_sb_context* context,
                                  const struct ptsb_mapping* mapping);

struct pev_event;
/* Prints a record as the perf plugin does. */
pt_sb_export int ptsb_print_record(FILE* stream, uint32_t flags, const struct pev_event* record,
                                   const char* filename, uint64_t offset);

#ifdef __cplusplus
}
#endif

#endif

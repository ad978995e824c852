/* Follows sideband beside an Intel PT decoder, and says which image to decode with.
 *
 * The names, layouts and values here are those of Intel's libipt-sb, so that its clients work
 * unchanged. Additions are in ptsb-session.h.
 *
 * Functions that return int give zero or a negated pt_error_code. A config struct starts with the
 * caller's sizeof: members past it count as zero, and unknown members are ignored. A session and
 * its contexts belong to one thread at a time.
 */
#ifndef LIBIPT_SB_H
#define LIBIPT_SB_H

#include <intel-pt.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef pt_sb_export
#define pt_sb_export __attribute__((visibility("default")))
#endif

/* The level of the interface, whatever the version of libipt or ptsb. */
#define LIBIPT_SB_VERSION_MAJOR 2
#define LIBIPT_SB_VERSION_MINOR 1
#define LIBIPT_SB_VERSION_PATCH 0
#define LIBIPT_SB_VERSION (LIBIPT_SB_VERSION_MAJOR * 256 + LIBIPT_SB_VERSION_MINOR)

/* Warnings. They reach the error notifier as positive codes. */
enum pt_sb_error_code {
  ptse_ok = 0,
  ptse_lost,        /* records are missing, so images may be wrong */
  ptse_trace_lost,  /* trace is missing */
  ptse_section_lost /* a mapping's bytes cannot be had */
};

pt_sb_export const char* pt_sb_errstr(enum pt_sb_error_code errcode);

enum pt_sb_print_flag {
  ptsbp_compact = 1,  /* one line for each record */
  ptsbp_verbose = 2,  /* one line for each field */
  ptsbp_filename = 4, /* these three start the line */
  ptsbp_file_offset = 8,
  ptsbp_tsc = 16
};

/* Merges sideband channels for one trace decoder. */
struct pt_sb_session;
/* The memory of one process. */
struct pt_sb_context;

/* Sessions */

/* `iscache` may be null. It stays the caller's, must outlive the session, and gets every section
 * that trace may run in. Returns null if memory ran out. */
pt_sb_export struct pt_sb_session* pt_sb_alloc(struct pt_image_section_cache* iscache);
/* Runs each decoder's dtor. Accepts null. */
pt_sb_export void pt_sb_free(struct pt_sb_session* session);
/* What pt_sb_alloc() was given. */
pt_sb_export struct pt_image_section_cache* pt_sb_iscache(struct pt_sb_session* session);
/* Add kernel code here before decoding: every new context starts with it. */
pt_sb_export struct pt_image* pt_sb_kernel_image(struct pt_sb_session* session);

/* `errcode` is a negated pt_error_code or a pt_sb_error_code; `offset` is that of the record at
 * fault. A negative result ends the channel. */
typedef int(pt_sb_error_notifier_t)(int errcode, const char* filename, uint64_t offset, void* priv);
/* Called before each switch. A negative result prevents it. */
typedef int(pt_sb_ctx_switch_notifier_t)(const struct pt_sb_context* context, void* priv);

/* Both return the notifier that was set before. */
pt_sb_export pt_sb_error_notifier_t* pt_sb_notify_error(struct pt_sb_session* session,
                                                        pt_sb_error_notifier_t* notifier,
                                                        void* priv);
pt_sb_export pt_sb_ctx_switch_notifier_t* pt_sb_notify_switch(struct pt_sb_session* session,
                                                              pt_sb_ctx_switch_notifier_t* notifier,
                                                              void* priv);

/* Decoders */

/* A plugin: one channel of sideband in any format. A callback that fails removes the decoder. */
struct pt_sb_decoder_config {
  size_t size; /* 0 stands for all the members below */
  /* Moves on to the next record and gives its time, or returns -pte_eos. */
  int (*fetch)(struct pt_sb_session* session, uint64_t* tsc, void* priv);
  /* Carries out the fetched record once the event has reached its time. Also called once more for
   * every event, for work that was put off. `image` is null unless the decoder is primary. */
  int (*apply)(struct pt_sb_session* session, struct pt_image** image, const struct pt_event* event,
               void* priv);
  /* Prints the fetched record as the pt_sb_print_flag bits ask. */
  int (*print)(struct pt_sb_session* session, FILE* stream, uint32_t flags, void* priv);
  void (*dtor)(void* priv);
  void* priv;
  /* The channel belongs to the trace being decoded, so it may switch images. */
  uint32_t primary : 1;
};

pt_sb_export int pt_sb_alloc_decoder(struct pt_sb_session* session,
                                     const struct pt_sb_decoder_config* config);

/* The sample type of the records that end in this identifier. */
struct pev_sample_type {
  uint64_t identifier;
  uint64_t sample_type;
};

/* For a stream whose events have different sample types. */
__extension__ struct pev_sample_config {
  uint8_t nstypes;
  struct pev_sample_type stypes[];
};

/* A channel of bare Linux perf records in a file. */
struct pt_sb_pevent_config {
  size_t size;
  const char* filename;
  size_t begin;
  size_t end;          /* 0: the end of the file */
  const char* sysroot; /* goes before each mapped name; may be null */
  /* Copies of the recorded machine's vdso; each may be null. */
  const char* vdso_x64;
  const char* vdso_x32;
  const char* vdso_ia32;
  uint64_t tsc_offset;   /* records are due this many ticks early; read as signed */
  uint64_t sample_type;  /* as in perf_event_attr */
  uint64_t kernel_start; /* the lowest kernel address */
  /* As in perf_event_mmap_page. */
  uint16_t time_shift;
  uint32_t time_mult;
  uint64_t time_zero;
  uint32_t primary : 1;
  struct pev_sample_config* sample_config; /* may be null */
};

/* Copies all that `config` points to. Fails with -pte_bad_file if the file cannot be read, and
 * with -pte_not_supported if there is a sysroot and the system lacks openat2 or /proc. */
pt_sb_export int pt_sb_alloc_pevent_decoder(struct pt_sb_session* session,
                                            const struct pt_sb_pevent_config* config);

/* Starts the decoders added since the last call. One whose first fetch fails is dropped. */
pt_sb_export int pt_sb_init_decoders(struct pt_sb_session* session);

/* Applies the records that are due at `event`, whose sizeof is `size`, and prints them if there is
 * a `stream`. A switch stores the new image in `*image`; it is valid until the next switch. */
pt_sb_export int pt_sb_event(struct pt_sb_session* session, struct pt_image** image,
                             const struct pt_event* event, size_t size, FILE* stream,
                             uint32_t flags);

/* Prints and skips the records up to and including `tsc`. Applies none of them. */
pt_sb_export int pt_sb_dump(struct pt_sb_session* session, FILE* stream, uint32_t flags,
                            uint64_t tsc);

/* Contexts */

/* Finds or creates the context. It lives until it is removed or replaced; to keep it longer, take
 * a reference. */
pt_sb_export int pt_sb_get_context_by_pid(struct pt_sb_context** context,
                                          struct pt_sb_session* session, uint32_t pid);
/* The same, but stores null rather than create one. */
pt_sb_export int pt_sb_find_context_by_pid(struct pt_sb_context** context,
                                           struct pt_sb_session* session, uint32_t pid);
/* Drops the session's reference. Fails with -pte_nosync if it has none. */
pt_sb_export int pt_sb_remove_context(struct pt_sb_session* session, struct pt_sb_context* context);

/* Take and drop a reference. The last one to be dropped frees the context. */
pt_sb_export int pt_sb_ctx_get(struct pt_sb_context* context);
pt_sb_export int pt_sb_ctx_put(struct pt_sb_context* context);

/* The same image for as long as the context lives. The caller may add to it. */
pt_sb_export struct pt_image* pt_sb_ctx_image(const struct pt_sb_context* context);

/* Maps `size` bytes from `offset` in the file at `vaddr`. `session` may be null. */
pt_sb_export int pt_sb_ctx_mmap(struct pt_sb_session* session, struct pt_sb_context* context,
                                const char* filename, uint64_t offset, uint64_t size,
                                uint64_t vaddr);

/* Tells the switch notifier and, unless that fails, stores the context's image in `*image`. */
pt_sb_export int pt_sb_ctx_switch_to(struct pt_image** image, struct pt_sb_session* session,
                                     const struct pt_sb_context* context);

#ifdef __cplusplus
}
#endif

#endif

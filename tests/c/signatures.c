/* Declares each function again, so that a change to its type in a header no longer compiles. */
#include "pevent.h"
#include "ptsb-analysis.h"
#include "ptsb-builder.h"

typedef struct pt_sb_session Session;
typedef struct pt_sb_context Context;
typedef struct ptsb_recording Recording;
typedef struct ptsb_builder Builder;
typedef struct ptsb_when When;
typedef int OnError(int, const char*, uint64_t, void*);
typedef int OnSwitch(const Context*, void*);
typedef int OnAdvance(Session*, struct pt_image**, uint64_t, uint64_t, void*);

int pev_time_to_tsc(uint64_t*, uint64_t, const struct pev_config*);
int pev_time_from_tsc(uint64_t*, uint64_t, const struct pev_config*);
int pev_read(struct pev_event*, const uint8_t*, const uint8_t*, const struct pev_config*);
int pev_write(const struct pev_event*, uint8_t*, uint8_t*, const struct pev_config*);

const char* pt_sb_errstr(enum pt_sb_error_code);
Session* pt_sb_alloc(struct pt_image_section_cache*);
void pt_sb_free(Session*);
struct pt_image_section_cache* pt_sb_iscache(Session*);
struct pt_image* pt_sb_kernel_image(Session*);
OnError* pt_sb_notify_error(Session*, OnError*, void*);
OnSwitch* pt_sb_notify_switch(Session*, OnSwitch*, void*);
int pt_sb_alloc_decoder(Session*, const struct pt_sb_decoder_config*);
int pt_sb_alloc_pevent_decoder(Session*, const struct pt_sb_pevent_config*);
int pt_sb_init_decoders(Session*);
int pt_sb_event(Session*, struct pt_image**, const struct pt_event*, size_t, FILE*, uint32_t);
int pt_sb_dump(Session*, FILE*, uint32_t, uint64_t);
int pt_sb_get_context_by_pid(Context**, Session*, uint32_t);
int pt_sb_find_context_by_pid(Context**, Session*, uint32_t);
int pt_sb_remove_context(Session*, Context*);
int pt_sb_ctx_get(Context*);
int pt_sb_ctx_put(Context*);
struct pt_image* pt_sb_ctx_image(const Context*);
int pt_sb_ctx_mmap(Session*, Context*, const char*, uint64_t, uint64_t, uint64_t);
int pt_sb_ctx_switch_to(struct pt_image**, Session*, const Context*);

int ptsb_session_task(Session*, struct ptsb_task*);
int ptsb_session_mapping(Session*, uint64_t, struct ptsb_mapping*);
int ptsb_session_event(Session*, struct pt_image**, const struct pt_event*, size_t, uint64_t, FILE*,
                       uint32_t);
int ptsb_session_advance(Session*, struct pt_image**, uint64_t, uint64_t);
int ptsb_feed_alloc(struct ptsb_feed**, Session*, const struct pt_sb_pevent_config*);
int ptsb_feed_records(struct ptsb_feed*, const void*, size_t);
int ptsb_feed_end(struct ptsb_feed*);
int ptsb_feed_maps(struct ptsb_feed*, uint32_t, const char*, size_t);
int ptsb_session_trace_offset(Session*, uint64_t*);
int ptsb_session_notify_advance(Session*, OnAdvance*, void*);
int ptsb_session_set_task(Session*, const struct ptsb_task*);
int ptsb_session_report(Session*, int, const char*, uint64_t);
int ptsb_context_map(Context*, const struct ptsb_mapping*);
int ptsb_print_record(FILE*, uint32_t, const struct pev_event*, const char*, uint64_t);

const char* ptsb_last_error(void);
int ptsb_recording_open(Recording**, const char*, const struct ptsb_search*);
int ptsb_recording_from_raw(Recording**, const struct ptsb_raw*, const struct ptsb_search*);
void ptsb_recording_free(Recording*);
const char* ptsb_recording_damage(const Recording*, size_t);
size_t ptsb_recording_buffer_count(const Recording*);
int ptsb_recording_buffer(const Recording*, size_t, struct ptsb_buffer*);
int ptsb_recording_config(const Recording*, size_t, struct pt_config*);
int ptsb_recording_stretch(const Recording*, size_t, size_t, uint64_t*, uint64_t*);
int ptsb_recording_session(const Recording*, size_t, struct pt_image_section_cache*, Session**);
int ptsb_flow_alloc(struct ptsb_flow**, const Recording*, const struct ptsb_flow_options*);
int ptsb_flow_next(struct ptsb_flow*, struct ptsb_item*);
int ptsb_flow_completeness(const struct ptsb_flow*, struct ptsb_completeness*);
void ptsb_flow_free(struct ptsb_flow*);

int ptsb_builder_alloc(Builder**, const struct ptsb_processor*);
void ptsb_builder_free(Builder*);
int ptsb_builder_build(Builder*, Recording**, const struct ptsb_search*);
int ptsb_builder_add_cpu_buffer(Builder*, uint32_t);
int ptsb_builder_add_thread_buffer(Builder*, uint32_t);
int ptsb_builder_add_trace(Builder*, uint32_t, const struct ptsb_chunk*);
int ptsb_builder_add_thread(Builder*, uint32_t, uint32_t, const char*);
int ptsb_builder_fork(Builder*, When, uint32_t, uint32_t);
int ptsb_builder_clone(Builder*, When, uint32_t, uint32_t);
int ptsb_builder_exec(Builder*, When, uint32_t, const char*);
int ptsb_builder_rename(Builder*, When, uint32_t, const char*);
int ptsb_builder_exit(Builder*, When, uint32_t);
int ptsb_builder_switch_to(Builder*, When, uint32_t, uint32_t);
int ptsb_builder_map(Builder*, When, uint32_t, const struct ptsb_code_mapping*);
int ptsb_builder_unmap(Builder*, When, uint32_t, uint64_t, uint64_t);
int ptsb_builder_add_perf_records(Builder*, const void*, size_t, uint64_t, uint32_t);
int ptsb_builder_end_perf_round(Builder*);

uint32_t ptsb_version(void);
const char* ptsb_file_name(const struct ptsb_file*);
int ptsb_recording_symbol(const Recording*, struct ptsb_point, struct ptsb_symbol*);
int ptsb_recording_source(const Recording*, struct ptsb_point, size_t, struct ptsb_source*);
int ptsb_flow_frame(const struct ptsb_flow*, size_t, struct ptsb_frame*);
int ptsb_ends_alloc(struct ptsb_ends**, const Recording*, const struct ptsb_ends_options*,
                    struct ptsb_completeness*);
int ptsb_ends_thread(const struct ptsb_ends*, size_t, struct ptsb_end*);
int ptsb_ends_frame(const struct ptsb_ends*, size_t, size_t, struct ptsb_frame*);
int ptsb_ends_step(const struct ptsb_ends*, size_t, uint32_t, size_t, struct ptsb_step*);
void ptsb_ends_free(struct ptsb_ends*);
int ptsb_profile_alloc(struct ptsb_profile**, const Recording*, const struct ptsb_profile_options*,
                       struct ptsb_completeness*);
int ptsb_profile_summarize(const struct ptsb_profile*, struct ptsb_profile_summary*);
int ptsb_rows_get(const struct ptsb_rows*, size_t, struct ptsb_row*);
void ptsb_profile_free(struct ptsb_profile*);
int ptsb_builder_alloc_for_event(Builder**, uint64_t, const struct perf_event_mmap_page*);
int ptsb_builder_add_ring(Builder*, uint32_t, const void*, size_t, uint64_t, uint64_t);
int ptsb_builder_map_own_code(Builder*, uint32_t, const struct perf_event_mmap_page*);

void set_callbacks(struct pt_sb_decoder_config* config) {
  config->fetch = (int (*)(Session*, uint64_t*, void*))0;
  config->apply = (int (*)(Session*, struct pt_image**, const struct pt_event*, void*))0;
  config->print = (int (*)(Session*, FILE*, uint32_t, void*))0;
  config->dtor = (void (*)(void*))0;
}

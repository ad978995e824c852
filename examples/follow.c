/* Runs libipt's decoder on a perf.data, with no scripts and no options. Prints tid and address.
 *
 *   example_follow perf.data
 */
#include <inttypes.h>
#include <ptsb.h>
#include <stdlib.h>

struct buffer {
  struct pt_config config;
  struct pt_sb_session* session;
  struct pt_image* image; /* of the last switch */
  struct ptsb_task task;
  uint64_t begin, end; /* of the stretch being decoded */
};

static void check(int failed, const char* why) {
  if (!failed) return;
  fprintf(stderr, "%s\n", why);
  exit(1);
}

/* Takes over what the session has chosen for the next instruction. */
static void obey(struct pt_insn_decoder* decoder, struct buffer* buffer, int status) {
  check(status < 0, pt_errstr(pt_errcode(status)));
  pt_insn_set_image(decoder, buffer->image);
  ptsb_session_task(buffer->session, &buffer->task);
}

/* Direct jumps and calls use no trace, so libipt never leaves a cycle of them. It gets into one
 * when it has the wrong code or return address. `mark` moves on after 1, 2, 4, ... instructions. */
struct cycle {
  uint64_t offset, length, mark;
};

static int closes(struct cycle* cycle, uint64_t offset, const struct pt_insn* insn) {
  if (offset != cycle->offset || insn->iclass == ptic_cond_jump || insn->iclass == ptic_return)
    *cycle = (struct cycle){.offset = offset};
  if (cycle->length > 0 && insn->ip == cycle->mark) return 1;
  if ((cycle->length & (cycle->length + 1)) == 0) cycle->mark = insn->ip;
  ++cycle->length;
  return 0;
}

/* Decodes up to the next error and names it, or gives null at the end of the trace. */
static const char* decode(struct pt_insn_decoder* decoder, struct buffer* buffer, int status) {
  struct cycle cycle = {0};
  while (status >= 0) {
    uint64_t offset = 0;
    if (status & pts_event_pending) {
      struct pt_event event;
      pt_insn_get_offset(decoder, &offset);
      status = pt_insn_event(decoder, &event, sizeof event);
      if (status < 0) break;
      obey(decoder, buffer,
           ptsb_session_event(buffer->session, &buffer->image, &event, sizeof event,
                              buffer->begin + offset, NULL, 0));
      cycle.length = 0;
    } else if (status & pts_eos) {
      status = -pte_eos;
    } else {
      struct pt_insn insn = {0};
      status = pt_insn_next(decoder, &insn, sizeof insn);
      if (!insn.iclass) continue;
      printf("%" PRIu32 " %" PRIx64 "%s\n", buffer->task.tid, insn.ip,
             buffer->task.doubt ? " ?" : "");
      const int changed = ptsb_session_advance(buffer->session, &buffer->image, insn.ip, 1);
      if (changed) obey(decoder, buffer, changed);
      pt_insn_get_offset(decoder, &offset);
      if (status == 0 && closes(&cycle, offset, &insn)) return "a cycle that uses no trace";
    }
  }
  return status == -pte_eos ? NULL : pt_errstr(pt_errcode(status));
}

static void decode_stretch(struct buffer* buffer) {
  struct pt_config config = buffer->config;
  config.begin = buffer->config.begin + buffer->begin;
  config.end = buffer->config.begin + buffer->end;
  struct pt_insn_decoder* decoder = pt_insn_alloc_decoder(&config);
  for (int status; (status = pt_insn_sync_forward(decoder)) != -pte_eos;) {
    check(status < 0, pt_errstr(pt_errcode(status)));
    const char* error = decode(decoder, buffer, status);
    if (error) printf("# %s\n", error);
  }
  pt_insn_free_decoder(decoder);
}

int main(int argc, char** argv) {
  struct ptsb_recording* recording = NULL;
  check(ptsb_recording_open(&recording, argc > 1 ? argv[1] : "perf.data", NULL), ptsb_last_error());
  for (size_t index = 0; index < ptsb_recording_buffer_count(recording); ++index) {
    struct buffer buffer = {.config.size = sizeof buffer.config, .task.size = sizeof buffer.task};
    check(ptsb_recording_config(recording, index, &buffer.config), ptsb_last_error());
    check(ptsb_recording_session(recording, index, NULL, &buffer.session), ptsb_last_error());
    ptsb_session_advance(buffer.session, &buffer.image, 0, 0); /* instructions will be counted */
    for (size_t n = 0; !ptsb_recording_stretch(recording, index, n, &buffer.begin, &buffer.end);
         ++n) {
      if (n > 0) puts("# trace is missing");
      decode_stretch(&buffer);
    }
    pt_sb_free(buffer.session);
  }
  ptsb_recording_free(recording);
  return 0;
}

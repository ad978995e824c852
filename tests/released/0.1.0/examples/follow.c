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
  uint64_t begin, end;    /* of the stretch being decoded */
};

static void check(int failed, const char* why) {
  if (!failed) return;
  fprintf(stderr, "%s\n", why);
  exit(1);
}

/* Decodes up to the next error. */
static int decode(struct pt_insn_decoder* decoder, struct buffer* buffer, int status) {
  struct ptsb_task task = {.size = sizeof task};
  while (status >= 0) {
    if (status & pts_event_pending) {
      struct pt_event event;
      uint64_t offset = 0;
      pt_insn_get_offset(decoder, &offset);
      status = pt_insn_event(decoder, &event, sizeof event);
      if (status < 0) break;
      offset += buffer->begin;
      check(ptsb_session_event(buffer->session, &buffer->image, &event, sizeof event, offset, NULL,
                               0),
            "out of memory");
      pt_insn_set_image(decoder, buffer->image);
      ptsb_session_task(buffer->session, &task);
    } else if (status & pts_eos) {
      status = -pte_eos;
    } else {
      struct pt_insn insn = {0};
      status = pt_insn_next(decoder, &insn, sizeof insn);
      if (insn.iclass)
        printf("%" PRIu32 " %" PRIx64 "%s\n", task.tid, insn.ip, task.doubt ? " ?" : "");
    }
  }
  return status;
}

static void decode_stretch(struct buffer* buffer) {
  struct pt_config config = buffer->config;
  config.begin = buffer->config.begin + buffer->begin;
  config.end = buffer->config.begin + buffer->end;
  struct pt_insn_decoder* decoder = pt_insn_alloc_decoder(&config);
  for (int status; (status = pt_insn_sync_forward(decoder)) != -pte_eos;) {
    check(status < 0, pt_errstr(pt_errcode(status)));
    status = decode(decoder, buffer, status);
    if (status != -pte_eos) printf("# %s\n", pt_errstr(pt_errcode(status)));
  }
  pt_insn_free_decoder(decoder);
}

int main(int argc, char** argv) {
  struct ptsb_recording* recording = NULL;
  check(ptsb_recording_open(&recording, argc > 1 ? argv[1] : "perf.data", NULL), ptsb_last_error());
  for (size_t index = 0; index < ptsb_recording_buffer_count(recording); ++index) {
    struct buffer buffer = {.config.size = sizeof buffer.config};
    check(ptsb_recording_config(recording, index, &buffer.config), ptsb_last_error());
    check(ptsb_recording_session(recording, index, NULL, &buffer.session), ptsb_last_error());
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

/* Runs libipt's decoder on a perf.data, with no scripts and no options. Prints tid and address.
 *
 *   example_follow perf.data
 */
#include <inttypes.h>
#include <ptsb.h>
#include <stdlib.h>

static void check(int failed, const char* why) {
  if (!failed) return;
  fprintf(stderr, "%s\n", why);
  exit(1);
}

/* Decodes up to the next error. */
static int decode(struct pt_insn_decoder* decoder, struct pt_sb_session* session, int status) {
  struct ptsb_task task = {.size = sizeof task};
  while (status >= 0) {
    if (status & pts_event_pending) {
      struct pt_event event;
      struct pt_image* image = NULL;
      uint64_t offset = 0;
      pt_insn_get_offset(decoder, &offset);
      status = pt_insn_event(decoder, &event, sizeof event);
      if (status < 0) break;
      check(ptsb_session_event(session, &image, &event, sizeof event, offset, NULL, 0),
            "no memory");
      if (image) pt_insn_set_image(decoder, image);
      ptsb_session_task(session, &task);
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

int main(int argc, char** argv) {
  struct ptsb_recording* recording = NULL;
  check(ptsb_recording_open(&recording, argc > 1 ? argv[1] : "perf.data", NULL), ptsb_last_error());
  int errors = 0;
  for (size_t index = 0; index < ptsb_recording_buffer_count(recording); ++index) {
    struct pt_config config;
    struct pt_sb_session* session = NULL;
    pt_config_init(&config);
    check(ptsb_recording_config(recording, index, &config), ptsb_last_error());
    check(ptsb_recording_session(recording, index, NULL, &session), ptsb_last_error());

    struct pt_insn_decoder* decoder = pt_insn_alloc_decoder(&config);
    for (int status; (status = pt_insn_sync_forward(decoder)) != -pte_eos;) {
      check(status < 0, pt_errstr(pt_errcode(status)));
      status = decode(decoder, session, status);
      if (status != -pte_eos) errors = printf("# %s\n", pt_errstr(pt_errcode(status)));
    }
    pt_insn_free_decoder(decoder);
    pt_sb_free(session);
  }
  ptsb_recording_free(recording);
  return errors ? 3 : 0;
}

/* A plugin for a made-up sideband format, read from standard input. Each line is one of
 *
 *   TSC map PID ADDRESS SIZE FILE
 *   TSC run PID
 */
#include <inttypes.h>
#include <ptsb-session.h>
#include <string.h>

struct script {
  char line[512], verb[8], file[256];
  uint64_t number, tsc, address, size;
  uint32_t pid;
  int fetched; /* and not yet applied */
};

static int fetch(struct pt_sb_session* session, uint64_t* tsc, void* priv) {
  struct script* s = priv;
  if (!fgets(s->line, sizeof s->line, stdin)) return -pte_eos;
  ++s->number;
  const int fields = sscanf(s->line, "%" SCNu64 " %7s %" SCNu32 " %" SCNx64 " %" SCNx64 " %255s",
                            &s->tsc, s->verb, &s->pid, &s->address, &s->size, s->file);
  if (!(fields == 6 && !strcmp(s->verb, "map")) && !(fields == 3 && !strcmp(s->verb, "run"))) {
    ptsb_session_report(session, -pte_bad_packet, "stdin", s->number);
    return -pte_bad_packet;
  }
  s->fetched = 1;
  *tsc = s->tsc;
  return 0;
}

static int apply(struct pt_sb_session* session, struct pt_image** image,
                 const struct pt_event* event, void* priv) {
  struct script* s = priv;
  /* Every event is offered, also when the record is not due. */
  if (!s->fetched || event->tsc < s->tsc) return 0;
  s->fetched = 0;
  struct pt_sb_context* context = NULL;
  int status = pt_sb_get_context_by_pid(&context, session, s->pid);
  if (status == 0 && !strcmp(s->verb, "map")) {
    status = pt_sb_ctx_mmap(session, context, s->file, 0, s->size, s->address);
  } else if (status == 0 && image) {
    status = pt_sb_ctx_switch_to(image, session, context);
  }
  return status < 0 ? ptsb_session_report(session, status, "stdin", s->number) : 0;
}

static int print(struct pt_sb_session* session, FILE* stream, uint32_t flags, void* priv) {
  (void)session;
  if (flags) fputs(((struct script*)priv)->line, stream);
  return 0;
}

static int complain(int code, const char* file, uint64_t line, void* failed) {
  fprintf(stderr, "%s:%" PRIu64 ": %s\n", file, line, pt_errstr(pt_errcode(code)));
  *(int*)failed = 1;
  return 0;
}

int main(void) {
  int failed = 0;
  struct script script = {0};
  const struct pt_sb_decoder_config config = {.size = sizeof config,
                                              .fetch = fetch,
                                              .apply = apply,
                                              .print = print,
                                              .priv = &script,
                                              .primary = 1};
  struct pt_sb_session* session = pt_sb_alloc(NULL);
  pt_sb_notify_error(session, complain, &failed);
  if (pt_sb_alloc_decoder(session, &config) || pt_sb_init_decoders(session)) return 1;

  /* A real program takes its events from a decoder, and gives that each new image. */
  for (struct pt_event event = {.type = ptev_tick}; script.fetched;) {
    struct pt_image* image = NULL;
    struct ptsb_mapping code = {.size = sizeof code};
    event.tsc = script.tsc;
    pt_sb_event(session, &image, &event, sizeof event, stdout, ptsbp_compact);
    if (!image) continue;
    printf("-> %s, with %s at 1000\n", pt_image_name(image),
           ptsb_session_mapping(session, 0x1000, &code) == 0 ? code.name : "nothing");
  }
  pt_sb_free(session);
  return failed;
}

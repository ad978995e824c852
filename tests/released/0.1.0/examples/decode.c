/* A ptxed-style decoder that uses only the calls of Intel's libipt-sb. Prints each address.
 *
 *   ptsb export perf.data --format ptxed -o raw
 *   xargs example_decode < raw/cpu0.ptxed
 */
#include <inttypes.h>
#include <libipt-sb.h>
#include <stdlib.h>
#include <string.h>

static void check(int status, const char* what) {
  if (status >= 0) return;
  fprintf(stderr, "%s: %s\n", what, pt_errstr(pt_errcode(status)));
  exit(1);
}

static int warn(int code, const char* file, uint64_t offset, void* unused) {
  (void)unused;
  fprintf(stderr, "%s:%" PRIx64 ": %s\n", file, offset,
          code < 0 ? pt_errstr(pt_errcode(code)) : pt_sb_errstr((enum pt_sb_error_code)code));
  return 0;
}

static void load_trace(struct pt_config* config, const char* name) {
  FILE* file = fopen(name, "rb");
  check(file && fseek(file, 0, SEEK_END) == 0 ? 0 : -pte_bad_file, name);
  const size_t size = (size_t)ftell(file);
  rewind(file);
  config->begin = malloc(size + 1);
  check(config->begin ? 0 : -pte_nomem, name);
  config->end = config->begin + fread(config->begin, 1, size, file);
  fclose(file);
}

/* Reads the options that matter for user-mode trace. */
static void configure(char** word, struct pt_config* config, struct pt_sb_session* session) {
  struct pt_sb_pevent_config perf = {.size = sizeof perf};
  for (; word[0] && word[1]; word += 2) {
    const uint64_t number = strtoull(word[1], NULL, 0);
    struct pt_cpu* cpu = &config->cpu;
#define IS(option) (strcmp(word[0], option) == 0)
    if (IS("--pt")) load_trace(config, word[1]);
    if (IS("--cpu") &&
        sscanf(word[1], "%hu/%hhu/%hhu", &cpu->family, &cpu->model, &cpu->stepping) == 3) {
      cpu->vendor = pcv_intel;
      pt_cpu_errata(&config->errata, cpu);
    }
    if (IS("--mtc-freq")) config->mtc_freq = (uint8_t)number;
    if (IS("--nom-freq")) config->nom_freq = (uint8_t)number;
    if (IS("--cpuid-0x15.eax")) config->cpuid_0x15_eax = (uint32_t)number;
    if (IS("--cpuid-0x15.ebx")) config->cpuid_0x15_ebx = (uint32_t)number;
    if (IS("--pevent:sample-type")) perf.sample_type = number;
    if (IS("--pevent:time-shift")) perf.time_shift = (uint16_t)number;
    if (IS("--pevent:time-mult")) perf.time_mult = (uint32_t)number;
    if (IS("--pevent:time-zero")) perf.time_zero = number;
    if (IS("--pevent:tsc-offset")) perf.tsc_offset = number;
    if (IS("--pevent:kernel-start")) perf.kernel_start = number;
    if (IS("--pevent:sysroot")) perf.sysroot = word[1];
    if (IS("--pevent:vdso-x64")) perf.vdso_x64 = word[1];
    if (IS("--pevent:vdso-ia32")) perf.vdso_ia32 = word[1];
    if (IS("--pevent:primary") || IS("--pevent:secondary")) {
      perf.filename = word[1];
      perf.primary = IS("--pevent:primary");
      check(pt_sb_alloc_pevent_decoder(session, &perf), word[1]);
    }
  }
}

/* Decodes up to the next error. The session sees every event, and may answer with a new image. */
static int decode(struct pt_insn_decoder* decoder, struct pt_sb_session* session, int status) {
  while (status >= 0) {
    if (status & pts_event_pending) {
      struct pt_event event;
      struct pt_image* image = NULL;
      status = pt_insn_event(decoder, &event, sizeof event);
      if (status < 0) break;
      check(pt_sb_event(session, &image, &event, sizeof event, NULL, 0), "sideband");
      if (image) pt_insn_set_image(decoder, image);
    } else if (status & pts_eos) {
      status = -pte_eos;
    } else {
      struct pt_insn insn = {0};
      status = pt_insn_next(decoder, &insn, sizeof insn);
      if (insn.iclass) printf("%" PRIx64 "\n", insn.ip);
    }
  }
  return status;
}

int main(int argc, char** argv) {
  struct pt_config config;
  pt_config_init(&config);
  struct pt_sb_session* session = pt_sb_alloc(NULL);
  pt_sb_notify_error(session, warn, NULL);
  if (argc > 1) configure(argv + 1, &config, session);
  check(pt_sb_init_decoders(session), "sideband");
  struct pt_insn_decoder* decoder = pt_insn_alloc_decoder(&config);
  check(decoder ? 0 : -pte_bad_config, "--pt FILE");

  int errors = 0;
  for (int status; (status = pt_insn_sync_forward(decoder)) != -pte_eos;) {
    check(status, "trace");
    status = decode(decoder, session, status);
    if (status != -pte_eos) errors = printf("# %s\n", pt_errstr(pt_errcode(status)));
  }
  pt_insn_free_decoder(decoder);
  pt_sb_free(session);
  free(config.begin);
  return errors ? 3 : 0;
}

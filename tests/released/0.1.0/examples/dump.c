/* A ptdump-style listing: each buffer's packets, with the sideband merged in at TSC packets.
 *
 *   example_dump perf.data
 */
#include <inttypes.h>
#include <ptsb.h>
#include <stdlib.h>

static const char* const names[] = {
    [ppt_psb] = "psb",         [ppt_psbend] = "psbend",   [ppt_fup] = "fup",   [ppt_tip] = "tip",
    [ppt_tip_pge] = "tip.pge", [ppt_tip_pgd] = "tip.pgd", [ppt_tnt_8] = "tnt", [ppt_tnt_64] = "tnt",
    [ppt_mode] = "mode",       [ppt_tsc] = "tsc",         [ppt_tma] = "tma",   [ppt_mtc] = "mtc",
    [ppt_cyc] = "cyc",         [ppt_cbr] = "cbr",         [ppt_ovf] = "ovf",   [ppt_pip] = "pip"};

static void dump(const struct pt_config* config, struct pt_sb_session* session) {
  const uint32_t form = ptsbp_compact | ptsbp_tsc;
  struct pt_packet_decoder* decoder = pt_pkt_alloc_decoder(config);
  while (pt_pkt_sync_forward(decoder) >= 0) {
    struct pt_packet packet;
    uint64_t offset = 0;
    int size = 0;
    pt_pkt_get_offset(decoder, &offset);
    for (; (size = pt_pkt_next(decoder, &packet, sizeof packet)) >= 0; offset += packet.size) {
      const size_t type = packet.type;
      if (type == ppt_pad) continue;
      if (type == ppt_tsc) pt_sb_dump(session, stdout, form, packet.payload.tsc.tsc);
      printf("%08" PRIx64 "  %-8s", offset,
             type < sizeof names / sizeof *names && names[type] ? names[type] : "other");
      for (uint8_t byte = 0; byte < packet.size; ++byte)
        printf(" %02x", config->begin[offset + byte]);
      printf("\n");
    }
    if (size == -pte_eos) break;
    printf("%08" PRIx64 "  # %s\n", offset, pt_errstr(pt_errcode(size)));
  }
  pt_sb_dump(session, stdout, form, UINT64_MAX);
  pt_pkt_free_decoder(decoder);
}

int main(int argc, char** argv) {
  struct ptsb_recording* recording = NULL;
  int failed = ptsb_recording_open(&recording, argc > 1 ? argv[1] : "perf.data", NULL);
  for (size_t index = 0; !failed && index < ptsb_recording_buffer_count(recording); ++index) {
    struct pt_config config;
    struct pt_sb_session* session = NULL;
    pt_config_init(&config);
    failed = ptsb_recording_config(recording, index, &config) ||
             ptsb_recording_session(recording, index, NULL, &session);
    if (failed) break;
    printf("# buffer %zu\n", index);
    dump(&config, session);
    pt_sb_free(session);
  }
  if (failed) fprintf(stderr, "%s\n", ptsb_last_error());
  ptsb_recording_free(recording);
  return failed ? 1 : 0;
}

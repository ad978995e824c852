/* Lists each instruction with its function, as ptxed would, and its thread's stack at each call.
 *
 *   stacks RECORDING
 */
#include <inttypes.h>
#include <ptsb-analysis.h>
#include <stdio.h>

/* Names come from the recording, and must not reach the terminal as control characters. */
static void put_name(const char* before, const char* name) {
  fputs(before, stdout);
  for (; *name; ++name) putchar(*name >= ' ' && *name <= '~' ? *name : '?');
}

static void print_stack(const struct ptsb_flow* flow, const struct ptsb_item* item) {
  struct ptsb_frame frame = {.size = sizeof frame};
  printf("%" PRIu32 " #", item->tid);
  for (size_t level = 0; ptsb_flow_frame(flow, level, &frame) == 0; ++level) {
    put_name(level == 0 ? " " : " < ", frame.function);
    if (frame.flags != 0) fputs(" [uncertain]", stdout);
  }
  putchar('\n');
}

static int print_run(const struct ptsb_recording* recording, const struct ptsb_item* item) {
  struct ptsb_symbol symbol = {.size = sizeof symbol};
  struct ptsb_point point = item->point;
  for (uint32_t index = 0; index < item->count; ++index) {
    const int status = ptsb_recording_symbol(recording, point, &symbol);
    if (status < 0) return status;
    printf("%" PRIu32 " %" PRIx64, item->tid, point.address);
    put_name(" ", symbol.function);
    printf("+0x%" PRIx64 "%s\n", symbol.offset, item->doubt ? " [uncertain]" : "");
    point.address += item->lengths[index];
    point.offset += item->lengths[index];
  }
  return 0;
}

int main(int argc, char** argv) {
  const struct ptsb_flow_options options = {.size = sizeof options, .flags = ptsb_call_stacks};
  struct ptsb_recording* recording = NULL;
  struct ptsb_flow* flow = NULL;
  struct ptsb_item item = {.size = sizeof item};
  struct ptsb_completeness result = {.size = sizeof result};
  int status = ptsb_recording_open(&recording, argc > 1 ? argv[1] : "perf.data", NULL);
  if (status == 0) status = ptsb_flow_alloc(&flow, recording, &options);
  while (status == 0 && (status = ptsb_flow_next(flow, &item)) == 0) {
    if (item.kind == ptsb_item_enter) print_stack(flow, &item);
    if (item.kind == ptsb_item_run) status = print_run(recording, &item);
    if (item.kind == ptsb_item_gap) printf("%" PRIu32 " # gap %s\n", item.tid, item.name);
  }
  if (status == -pte_eos) status = ptsb_flow_completeness(flow, &result);
  if (status < 0) fprintf(stderr, "stacks: %s\n", ptsb_last_error());
  ptsb_flow_free(flow);
  ptsb_recording_free(recording);
  return status < 0 ? 1 : result.is_complete ? 0 : 3;
}

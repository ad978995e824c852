/* A flight recorder: traces itself into a ring, and on request prints its last calls.
 *
 *   self_trace [N...]
 *
 * For each N it follows the Collatz sequences of 1 to N, and then makes a request. SIGUSR1 makes
 * one at any time. It needs Intel PT. docs/own-sideband.md explains it.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <ptsb-analysis.h>
#include <ptsb-builder.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <x86intrin.h>

enum { page_size = 4096, ring_size = 4 * page_size /* a power of two */ };
/* Bits of the event's config, as in /sys/bus/event_source/devices/intel_pt/format. */
enum { with_tsc = 1 << 10, with_mtc = 1 << 9 | 9 << 14 };

static struct perf_event_attr trace = {.size = sizeof trace, .disabled = 1, .exclude_kernel = 1};
static int trace_fd;
static struct perf_event_mmap_page *page, *mmaps;
static const void* ring;
static volatile sig_atomic_t is_requested;

static void fail(const char* what, const char* why) {
  fprintf(stderr, "self_trace: %s: %s\n", what, why);
  exit(1);
}

static int open_event(struct perf_event_attr* event) {
  const long fd = syscall(SYS_perf_event_open, event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
  if (fd < 0 && (errno == EACCES || errno == EPERM))
    fail("no right to trace", "kernel.perf_event_paranoid must be 2 or less");
  return (int)fd;
}

static void* map_event(int fd, size_t size, int access, off_t offset) {
  if (fd < 0) fail("cannot open a perf event", strerror(errno));
  void* memory = mmap(NULL, size, access, MAP_SHARED, fd, offset);
  if (memory == MAP_FAILED) fail("cannot map a ring", strerror(errno));
  return memory;
}

/* Traces the calling thread. A ring that is mapped read-only overwrites its oldest bytes. */
static void start_recorder(void) {
  const char* const type_path = "/sys/bus/event_source/devices/intel_pt/type";
  FILE* type = fopen(type_path, "re");
  if (!type || fscanf(type, "%" SCNu32, &trace.type) != 1)
    fail("this machine has no Intel PT", "/sys/bus/event_source/devices lacks intel_pt");
  fclose(type);
  trace.config = with_tsc | with_mtc;
  if ((trace_fd = open_event(&trace)) < 0) { /* Broadwell has no MTC. */
    trace.config = with_tsc;
    trace_fd = open_event(&trace);
  }
  page = map_event(trace_fd, 2 * (size_t)page_size, PROT_READ | PROT_WRITE, 0);
  page->aux_offset = 2 * (size_t)page_size;
  page->aux_size = ring_size;
  ring = map_event(trace_fd, ring_size, PROT_READ, (off_t)page->aux_offset);

  /* This notes when code is mapped, so that old trace is not read with code that came later. */
  struct perf_event_attr notes = {.size = sizeof notes, .type = PERF_TYPE_SOFTWARE};
  notes.config = PERF_COUNT_SW_DUMMY;
  notes.sample_type = PERF_SAMPLE_TIME;
  notes.mmap = notes.sample_id_all = notes.write_backward = notes.exclude_kernel = 1;
  mmaps = map_event(open_event(&notes), page_size + ring_size, PROT_READ, 0);
  if (ioctl(trace_fd, PERF_EVENT_IOC_ENABLE, 0)) fail("cannot start the trace", strerror(errno));
}

/* The trace must be stopped: only then does the kernel bring aux_head up to date. */
static struct ptsb_recording* read_recorder(void) {
  const uint32_t pid = (uint32_t)getpid(), tid = (uint32_t)gettid();
  struct ptsb_builder* builder = NULL;
  struct ptsb_recording* recording = NULL;
  if (ptsb_builder_alloc_for_event(&builder, trace.config, page)) fail("ptsb", ptsb_last_error());
  ptsb_builder_add_thread(builder, pid, tid, NULL);
  ptsb_builder_map_own_code(builder, pid, mmaps);
  ptsb_builder_add_thread_buffer(builder, tid);
  ptsb_builder_add_ring(builder, 0, ring, ring_size, page->aux_head % ring_size, __rdtsc());
  if (ptsb_builder_build(builder, &recording, NULL)) fail("ptsb", ptsb_last_error());
  ptsb_builder_free(builder);
  return recording;
}

/* This allocates, so a signal handler should only ask for it. */
__attribute__((noinline)) static void print_last_calls(void) {
  if (ioctl(trace_fd, PERF_EVENT_IOC_DISABLE, 0)) fail("cannot stop the trace", strerror(errno));
  struct ptsb_recording* recording = read_recorder();
  struct ptsb_ends* ends = NULL;
  struct ptsb_step call = {.size = sizeof call};
  struct ptsb_symbol caller = {.size = sizeof caller};
  if (ptsb_ends_alloc(&ends, recording, NULL, NULL)) fail("ptsb", ptsb_last_error());
  puts("Last calls, oldest first:");
  for (size_t index = 0; ptsb_ends_step(ends, 0, ptsb_last_calls, index, &call) == 0; ++index) {
    printf("%" PRIu64 ".%09" PRIu64, call.time / 1000000000, call.time % 1000000000);
    if (call.gap) {
      printf(" # gap %s\n", call.gap);
    } else {
      if (ptsb_recording_symbol(recording, call.at, &caller)) fail("ptsb", ptsb_last_error());
      printf(" %s -> %s%s\n", caller.function, call.callee, call.doubt ? " [uncertain]" : "");
    }
  }
  fflush(stdout);
  ptsb_ends_free(ends);
  ptsb_recording_free(recording);
  is_requested = 0;
  if (ioctl(trace_fd, PERF_EVENT_IOC_ENABLE, 0)) fail("cannot start the trace", strerror(errno));
}

/* The program that is recorded. */

static volatile uint64_t value;

__attribute__((noinline)) static void halve(void) { value = value / 2; }
__attribute__((noinline)) static void triple(void) { value = 3 * value + 1; }
__attribute__((noinline)) static void collatz(uint64_t start) {
  for (value = start; value != 1;) value % 2 ? triple() : halve();
}

static void request(int number) { is_requested = number; }

int main(int argc, char** argv) {
  signal(SIGUSR1, request);
  start_recorder();
  for (int index = 1; index == 1 || index < argc; ++index) {
    const uint64_t last = index < argc ? strtoull(argv[index], NULL, 10) : 7;
    for (uint64_t start = 1; start <= last; ++start) {
      collatz(start);
      if (is_requested) print_last_calls();
    }
    print_last_calls();
  }
  return 0;
}

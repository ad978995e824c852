/* Prints the layouts and values that compiled clients depend on. Being strict C99, it also shows
 * that the headers are. */
#include "pevent.h"
#include "ptsb-analysis.h"
#include "ptsb-builder.h"

/* Clients have things of their own by these names. */
enum { fork, mmap };

#define STRUCT(name) printf("%s %zu:", #name, sizeof(struct name));
#define AT(member) printf(" %s@%zu+%zu", #member, offsetof(T, member), sizeof(((T*)0)->member));
#define TAIL(member) printf(" %s@%zu", #member, offsetof(T, member));
#define PRIMARY                  \
  union {                        \
    T config;                    \
    char bytes[sizeof(T)];       \
  } both;                        \
  memset(&both, 0, sizeof both); \
  both.config.primary = 1;       \
  printf(" primary@%td", (char*)memchr(both.bytes, 1, sizeof both) - both.bytes);
#define LAYOUT(name, members)      \
  {                                \
    typedef struct name T;         \
    STRUCT(name) members puts(""); \
  }
#define VALUE(name) printf("%s = %ld\n", #name, (long)(name));

#if LIBIPT_SB_VERSION < 0x201
#error "the version must work in #if"
#endif

int main(void) {
  /* clang-format off */
  LAYOUT(pt_sb_decoder_config, AT(size) AT(fetch) AT(apply) AT(print) AT(dtor) AT(priv) PRIMARY)
  LAYOUT(pev_sample_type, AT(identifier) AT(sample_type))
  LAYOUT(pev_sample_config, AT(nstypes) TAIL(stypes))
  LAYOUT(pt_sb_pevent_config, AT(size) AT(filename) AT(begin) AT(end) AT(sysroot) AT(vdso_x64)
         AT(vdso_x32) AT(vdso_ia32) AT(tsc_offset) AT(sample_type) AT(kernel_start) AT(time_shift)
         AT(time_mult) AT(time_zero) PRIMARY TAIL(sample_config))

  LAYOUT(pev_config, AT(size) AT(sample_type) AT(time_shift) AT(time_mult) AT(time_zero)
         TAIL(sample_config))
  LAYOUT(pev_record_mmap, AT(pid) AT(tid) AT(addr) AT(len) AT(pgoff) TAIL(filename))
  LAYOUT(pev_record_mmap2, AT(pid) AT(tid) AT(addr) AT(len) AT(pgoff) AT(maj) AT(min) AT(ino)
         AT(ino_generation) AT(prot) AT(flags) TAIL(filename))
  LAYOUT(pev_record_lost, AT(id) AT(lost))
  LAYOUT(pev_record_comm, AT(pid) AT(tid) TAIL(comm))
  LAYOUT(pev_record_exit, AT(pid) AT(ppid) AT(tid) AT(ptid) AT(time))
  LAYOUT(pev_record_fork, AT(pid) AT(ppid) AT(tid) AT(ptid) AT(time))
  LAYOUT(pev_record_throttle, AT(time) AT(id) AT(stream_id))
  LAYOUT(pev_record_aux, AT(aux_offset) AT(aux_size) AT(flags))
  LAYOUT(pev_record_itrace_start, AT(pid) AT(tid))
  LAYOUT(pev_record_lost_samples, AT(lost))
  LAYOUT(pev_record_switch_cpu_wide, AT(next_prev_pid) AT(next_prev_tid))
  LAYOUT(pev_event, AT(type) AT(misc) AT(record) AT(sample.pid) AT(sample.tid) AT(sample.time)
         AT(sample.tsc) AT(sample.id) AT(sample.stream_id) AT(sample.cpu) AT(sample.identifier))
  LAYOUT(pev_event, TAIL(record.mmap) TAIL(record.mmap2) TAIL(record.lost) TAIL(record.comm)
         TAIL(record.exit) TAIL(record.fork) TAIL(record.throttle) TAIL(record.aux)
         TAIL(record.itrace_start) TAIL(record.lost_samples) TAIL(record.switch_cpu_wide))

  LAYOUT(ptsb_task, AT(size) AT(pid) AT(tid) AT(comm) AT(doubt))
  LAYOUT(ptsb_mapping, AT(size) AT(begin) AT(end) AT(offset) AT(name) AT(path))
  LAYOUT(ptsb_search, AT(size) AT(sysroot) AT(build_id_dir) AT(kcore) AT(vmlinux) AT(core)
         AT(flags) TAIL(providers) AT(provider_count) TAIL(more_sysroots) AT(more_sysroot_count))
  LAYOUT(ptsb_raw_buffer, AT(size) AT(trace) AT(trace_size) AT(records) AT(records_size) AT(cpu)
         AT(tid))
  LAYOUT(ptsb_raw, AT(size) TAIL(buffers) AT(buffer_count) AT(records) AT(records_size)
         TAIL(config) AT(sample_type) AT(time_zero) AT(time_mult) AT(time_shift))
  LAYOUT(ptsb_buffer, AT(size) AT(cpu) AT(tid) AT(trace_size))
  LAYOUT(ptsb_flow_options, AT(size) AT(pids) AT(pid_count) AT(tids) AT(tid_count) AT(cpus)
         AT(cpu_count) AT(from) AT(to) AT(jobs) AT(flags) AT(comms) AT(comm_count))
  LAYOUT(ptsb_item, AT(size) AT(kind) AT(flags) AT(pid) AT(tid) AT(cpu) AT(buffer) AT(comm)
         AT(time) AT(trace_offset) AT(address) AT(target) AT(file) AT(file_offset) AT(code)
         AT(lengths) AT(count) AT(mode) AT(doubt) AT(name) AT(text) AT(value) AT(point)
         TAIL(runs) AT(run_count) AT(serial))
  LAYOUT(ptsb_completeness, AT(size) AT(is_complete) AT(damage) AT(losses) AT(uncertain)
         AT(instructions))
  LAYOUT(ptsb_mapped_range, AT(size) AT(begin) AT(end) AT(offset) AT(name) AT(time)
         AT(record_offset) AT(pid))
  LAYOUT(ptsb_code, AT(size) AT(begin) AT(bytes) AT(byte_count))
  LAYOUT(ptsb_code_provider, AT(size) AT(priv) AT(read) AT(provides))
  LAYOUT(ptsb_processor, AT(size) TAIL(config) AT(time_zero) AT(time_mult) AT(time_shift))
  LAYOUT(ptsb_chunk, AT(size) AT(trace) AT(trace_size) AT(offset) AT(read_at) AT(flags))
  LAYOUT(ptsb_when, AT(kind) AT(buffer) AT(value))
  LAYOUT(ptsb_code_mapping, AT(size) AT(begin) AT(end) AT(name) AT(offset) AT(build_id)
         AT(build_id_size))
  LAYOUT(ptsb_point, AT(address) TAIL(file) AT(offset) AT(pid))
  LAYOUT(ptsb_block, TAIL(file) AT(offset) AT(code) AT(lengths) AT(count) AT(code_size) AT(ending))
  LAYOUT(ptsb_run, AT(address) TAIL(block) AT(time))
  LAYOUT(ptsb_symbol, AT(size) AT(function) AT(offset) AT(elf_address))
  LAYOUT(ptsb_source, AT(size) AT(function) AT(file) AT(line))
  LAYOUT(ptsb_frame, AT(size) AT(function) AT(kind) AT(at) AT(entered) AT(flags))
  LAYOUT(ptsb_ends_options, AT(size) TAIL(flow) AT(steps) AT(whole_trace))
  LAYOUT(ptsb_end, AT(size) AT(pid) AT(tid) AT(cpu) AT(flags) AT(comm) AT(time) AT(next)
         AT(handled_at) AT(doubt) AT(gap) AT(system_call) AT(signal) AT(fault_address))
  LAYOUT(ptsb_step, AT(size) AT(time) AT(at) AT(code) AT(code_size) AT(callee) AT(doubt) AT(gap))
  LAYOUT(ptsb_profile_options, AT(size) TAIL(flow) AT(by) AT(flags) AT(function) AT(slowest))
  LAYOUT(ptsb_cost, AT(instructions) AT(uncertain) AT(time) AT(cycles) AT(kernel_time)
         AT(off_cpu_time))
  LAYOUT(ptsb_row, AT(size) AT(function) AT(binary) AT(file) AT(comm) AT(line) AT(tid) AT(calls)
         AT(unsure_calls) AT(self) AT(total) AT(timed_calls) AT(p50) AT(p99) AT(max) TAIL(callers)
         TAIL(callees) TAIL(slowest) TAIL(median) AT(begin) AT(end))
  LAYOUT(ptsb_profile_summary, AT(size) TAIL(rows) AT(all) AT(time_in_gaps) AT(resolution)
         AT(tells_off_cpu))

  VALUE(LIBIPT_SB_VERSION) VALUE(PTSB_NO_ID)
  VALUE(ptse_ok) VALUE(ptse_lost) VALUE(ptse_trace_lost) VALUE(ptse_section_lost)
  VALUE(ptsbp_compact) VALUE(ptsbp_verbose) VALUE(ptsbp_filename) VALUE(ptsbp_file_offset)
  VALUE(ptsbp_tsc)
  VALUE(ptsb_ignore_build_ids) VALUE(ptsb_sideband_events) VALUE(ptsb_libipt_walker)
  VALUE(ptsb_item_run) VALUE(ptsb_item_event) VALUE(ptsb_item_gap)
  VALUE(ptsb_has_address) VALUE(ptsb_has_target)
  VALUE(ptsb_chunk_has_offset) VALUE(ptsb_chunk_snapshot) VALUE(ptsb_chunk_borrowed)
  VALUE(ptsb_when_start) VALUE(ptsb_when_time) VALUE(ptsb_when_tsc) VALUE(ptsb_when_offset)
  VALUE(ptsb_batches) VALUE(ptsb_call_stacks) VALUE(ptsb_item_batch) VALUE(ptsb_item_enter)
  VALUE(ptsb_item_leave) VALUE(ptsb_ends_in_no_branch) VALUE(ptsb_ends_in_conditional)
  VALUE(ptsb_ends_in_jump) VALUE(ptsb_ends_in_call) VALUE(ptsb_ends_in_indirect_jump)
  VALUE(ptsb_ends_in_indirect_call) VALUE(ptsb_ends_in_return) VALUE(ptsb_ends_in_far_call)
  VALUE(ptsb_ends_in_far_return) VALUE(ptsb_ends_in_far_jump) VALUE(ptsb_frame_uncertain)
  VALUE(ptsb_frame_before_gap) VALUE(ptsb_end_has_next) VALUE(ptsb_end_next_unmapped)
  VALUE(ptsb_end_interrupted) VALUE(ptsb_end_reaches_entry) VALUE(ptsb_end_skipped_start)
  VALUE(ptsb_end_exited) VALUE(ptsb_end_in_system_call) VALUE(ptsb_end_in_handler)
  VALUE(ptsb_last_instructions) VALUE(ptsb_last_calls) VALUE(ptsb_by_function) VALUE(ptsb_by_line)
  VALUE(ptsb_by_file) VALUE(ptsb_by_binary) VALUE(ptsb_by_thread) VALUE(ptsb_full_names)
  VALUE(ptsb_inlined_rows)
      /* clang-format on */

      /* Only C may pass a value that is not in the enum. */
      printf("other codes: %s, %s\n", pt_sb_errstr((enum pt_sb_error_code)4),
             pt_sb_errstr((enum pt_sb_error_code) - 1));
  return 0;
}

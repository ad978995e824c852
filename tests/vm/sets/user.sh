# User code, with each of perf's common options.
# shellcheck disable=SC2016 # The guest expands the scripts.
begin_set user

add_case user-pipeline exact record "${user[@]}" -- "${pipeline[@]}"
add_case user-threads exact record "${user[@]}" -- threads
add_case user-wide exact record "${user[@]}" -a -- "${pipeline[@]}"
add_case user-per-thread exact record "${user[@]}" --per-thread -- signals
add_case user-cyc exact record -e intel_pt/cyc/u -m,32M -- "${pipeline[@]}"
add_case user-noretcomp exact record -e intel_pt/noretcomp/u -m,32M -- "${pipeline[@]}"
add_case user-buildid-mmap exact record "${user[@]}" --buildid-mmap -z -- hello
add_case user-pipe exact record "${user[@]}" -o - -- become become hello
add_case user-32-bit exact record "${user[@]}" -- signals32
add_case user-filter exact record "${user[@]}" --filter 'filter * @ /opt/vm/bin/signals' -- signals
add_case user-attach exact record_attached 'while :; do read -t 0.05 <>/tmp/silent; done' "${user[@]}"

# Poor evidence.
add_case user-mtc0 98% record -e intel_pt/mtc=0/u -m,32M -- "${pipeline[@]}"
add_case user-tsc0 95% record -e intel_pt/tsc=0,mtc=0/u -m,32M -- "${pipeline[@]}"
add_case user-no-switches 90% \
  record "${user[@]}" --no-switch-events -- taskset 1 "${pipeline[@]}"

# A child that is born while perf attaches has no records of its mappings, or no event on some CPU.
add_case lossy-attach-forking 20%,sideband_lost,no_mapping,return_lost,trace_paused \
  record_attached 'while :; do ls /usr | wc -l; done' "${user[@]}"
add_case lossy-snapshot 10%,snapshot_edge record -e intel_pt//u -Se -m,64K -- "${pipeline[@]}"
add_case lossy-snapshots 50%,snapshot_edge record -e intel_pt//u -S -m,1M -- sh -c '
  for round in 1 2 3; do ls -l /usr/share >/dev/null; kill -USR2 $PPID; done
  sleep 1'
add_case lossy-samples 10%,snapshot_edge \
  record --aux-sample=8192 -e '{intel_pt//u,page-faults/period=20/u}' -- "${pipeline[@]}"

# The truth, too, has only what was traced: nothing while the buffer is full or the event is off.
# The kernel can restart in a full buffer, and then overwrites what perf has not read.
add_case lossy-truncated 50%,trace_truncated,trace_missing record -e intel_pt//u -m,32K -- sh -c '
  kill -STOP $PPID; ls -l /usr/share | wc; kill -CONT $PPID
  sleep 1; hello'
add_case lossy-paused 99%,trace_paused record "${user[@]}" --control fifo:/tmp/control -- bash -c '
  count() { for ((i = 0; i < 4000; ++i)); do :; done; }
  echo disable >/tmp/control; count
  echo enable >/tmp/control; count'

# Kernel and user code together, on two kernels.
# shellcheck disable=SC2016 # The guest expands the scripts.
add_kernel_cases() {
  local name=kernel-$1
  on_machine "$1" 2
  add_case "$name-pipeline" exact record "${kernel[@]}" -- "${pipeline[@]}"
  add_case "$name-noretcomp" exact record -e intel_pt/noretcomp/ --kcore -m,64M -- "${pipeline[@]}"
  add_case "$name-threads" exact record "${kernel[@]}" -- taskset 1 threads
  add_case "$name-signals" exact record -e intel_pt/cyc/ --kcore -m,64M -- signals
  add_case "$name-wide" exact record "${kernel[@]}" -a -- "${pipeline[@]}"
  add_case "$name-only" exact record -e intel_pt//k --kcore -m,64M -a -- threads
  add_case "$name-per-thread" exact record "${kernel[@]}" --per-thread -- signals

  # The kernel patches its own code, for tracepoints and for a kprobe.
  add_case "$name-pokes" exact record "${kernel[@]}" -a -- sh -c '
    cd /sys/kernel/tracing
    echo p:opens do_sys_openat2 >kprobe_events
    for on in 1 0; do echo $on | tee events/sched/enable events/kprobes/enable; sleep 0.2; ls /; done
    : >kprobe_events'

  # The filters' code is freed before perf copies the kernel.
  add_case "lossy-$name-filters" 90%,not_in_kcore,return_lost record "${kernel[@]}" -- socket_filters
  add_case "lossy-$name-snapshot" 2%,snapshot_edge \
    record -e intel_pt// --kcore -a -Se -m,128K -- "${pipeline[@]}"
}

begin_set kernel
add_kernel_cases 6.1

begin_set kernel-6.12
add_kernel_cases 6.12

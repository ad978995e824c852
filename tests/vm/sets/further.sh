# Rarer programs and options, which make it hard to say whose trace it is or what code it ran.
# shellcheck disable=SC2016 # The guest expands the scripts.
begin_set further

# Now and then two turns fall between the same two timestamps, and nothing tells them apart.
add_case user-handover 99% record "${user[@]}" -- handover
add_case user-handover-mtc0 5% record -e intel_pt/mtc=0/u -m,32M -- handover
add_case user-handover-mtc12 80% record -e intel_pt/mtc_period=12/u -m,32M -- handover
add_case user-handover-no-switches 5%,order_unknown \
  record "${user[@]}" --no-switch-events -- handover
add_case kernel-handover exact record "${kernel[@]}" -- handover
add_case kernel-handover-mtc0 99% record -e intel_pt/mtc=0/ --kcore -m,64M -- handover
add_case kernel-handover-mtc12 99% record -e intel_pt/mtc_period=12/ --kcore -m,64M -- handover
add_case kernel-handover-no-switches 10%,order_unknown \
  record "${kernel[@]}" --no-switch-events -- handover

add_case user-spawn exact record "${user[@]}" -- spawn hello
add_case kernel-spawn exact record "${kernel[@]}" -- spawn hello
add_case user-thread-exec exact record "${user[@]}" -- thread_exec hello
# No record says at which instruction the thread takes its leader's tid.
add_case kernel-thread-exec 80% record "${kernel[@]}" -- thread_exec hello
add_case user-pid-namespace exact record "${user[@]}" -- unshare -pf spawn threads

add_case user-delay exact record "${user[@]}" --delay 500 -- sh -c 'hello; sleep 2; threads'
add_case user-one-cpu exact record "${user[@]}" -C 1 -- "${pipeline[@]}"

# These have SWITCH records, where the others have SWITCH_CPU_WIDE.
add_case user-unprivileged exact record_unprivileged "${user[@]}" -- sh -c "handover; ${pipeline[2]}"
add_case kernel-unprivileged exact \
  record_unprivileged_with_kernel -e intel_pt// -m,64M -- sh -c 'handover; spawn hello'

libraries=(/opt/vm/bin/libfirst.so /opt/vm/bin/libsecond.so)
add_case user-reload exact record "${user[@]}" -- reload "${libraries[@]}"
add_case user-reload-per-thread 90% record "${user[@]}" --per-thread -- reload "${libraries[@]}"
add_case lossy-moved-code 90%,no_mapping,return_lost record "${user[@]}" -- move_code

# The turns of these cycles leave no packets, so they cannot be counted.
add_case lossy-spin 0%,uncounted_cycle record "${user[@]}" -- spin
add_case lossy-recursion 50%,uncounted_cycle record "${user[@]}" -- sh -c '! recurse'

# perf is stopped, while its one page of sideband fills.
add_case lossy-sideband 5%,sideband_lost,return_lost record -e intel_pt//u -m1,32M -- sh -c '
  kill -STOP $PPID; spawn hello; reload "$@"; kill -CONT $PPID
  sleep 1; hello' sh "${libraries[@]}"

on_machine 6.1 4
add_case user-4-cpus exact record "${user[@]}" -- sh -c "threads; ${pipeline[2]}"
add_case kernel-4-cpus exact record "${kernel[@]}" -- sh -c 'threads; spawn hello'

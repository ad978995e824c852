# examples/self_trace.c in the guest. tests/vm/check_self_trace says what it must print.
# shellcheck shell=bash disable=SC2016 # The guest expands the scripts.
begin_set self-trace

# The ring wraps before the last request. Lazy binding would push the scenes out of the last calls.
add_case self-trace-requests checks run_ptsb nobody 2 '
  read -r now idle </proc/uptime; echo $now >began
  LD_BIND_NOW=1 LD_PRELOAD=/opt/vm/bin/libscenes.so example_self_trace 3 jit library signal 1000 || exit
  read -r now idle </proc/uptime; echo $now >ended'
add_case self-trace-refused checks run_ptsb nobody 3 example_self_trace
add_case self-trace-absent checks run_ptsb root 2 '
  unshare --mount sh -c "mount -t tmpfs none /sys/bus/event_source/devices && example_self_trace"'

# `ptsb record` in the guest. tests/vm/check_record says what each case must leave.
# shellcheck shell=bash disable=SC2016 # The guest expands the scripts.
begin_set record

add_case record-root checks run_ptsb root 3 'ptsb record -o out -- crash'
add_case record-user checks run_ptsb nobody 2 'mkdir recording-6; ptsb record --fine-time -- crash'
add_case record-last checks run_ptsb nobody 2 'ptsb record -o out --last 16K -- crash 100000'
add_case record-streams checks run_ptsb nobody 2 '
  echo in | ptsb record -o out -- sh -c "read line; echo \$line \"\$@\"; echo err >&2; exit 3" sh "[a,b]" --'
add_case record-stopped checks run_ptsb root 2 '
  ptsb record -o out -- sh -c "kill -TERM \$PPID; read line <>/tmp/silent"'
add_case record-refused checks run_ptsb nobody 3 '
  ptsb record -- touch ran; echo $?
  ptsb record --kernel -- touch ran; echo $?
  ptsb record --last 64M -- touch ran; echo $?
  ptsb record -o /usr -- touch ran; echo $?
  ptsb record -- ./absent; echo $?
  ls -A'

add_case record-kernel checks run_ptsb root 2 'ptsb record -o out --kernel -- crash'
add_case record-attached checks run_ptsb nobody 2 '
  mkfifo go said
  sh -c "read line <go; exec crash" &
  (while read -r line; do echo "$line" >&2; [[ $line != *"until it ends"* ]] || echo >go; done <said) &
  ptsb record -o out -p "$(jobs -p %1)" 2>said'
add_case record-attached-last checks run_ptsb root 2 '
  mkfifo said
  sh -c "while :; do :; done" &
  busy=$!
  ptsb record -o out --last 64K -p $busy 2>said &
  while read -r line; do echo "$line" >&2; [[ $line != *"until it ends"* ]] || { sleep 1; kill -INT $!; }; done <said
  wait $! && kill $busy'
add_case record-interrupted checks run_ptsb nobody 2 '
  set -m
  ptsb record -o out -- sh -c "kill -INT 0; read line <>/tmp/silent" &
  wait $!'
add_case record-lost checks run_ptsb nobody 2 '
  ptsb record -o out --buffer 16K -- sh -c "read self perf </proc/\$PPID/task/\$PPID/children
    kill -STOP \$perf; crash 30000; kill -CONT \$perf"'
add_case record-options checks run_ptsb root 2 '
  ptsb record -o out --terms noretcomp --perf "--filter \"filter * @ /opt/vm/bin/crash\"" -- crash'
add_case record-all-cpus checks run_ptsb root 2 'ptsb record -o out --perf -a --last 1M -- crash'
add_case record-unpackable checks run_ptsb nobody 2 '
  ptsb record -o out -- sh -c "echo >out/.pack"'

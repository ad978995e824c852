# Large recordings of real programs, to measure speed on.
begin_set speed

sources=/opt/vm/source/workloads
add_case speed-compiler exact \
  record -e intel_pt//u -m,256M -- gcc -O2 -S "$sources/signals.c" "$sources/threads.c"
add_case speed-python exact record -e intel_pt//u -m,256M -- python3 -c '
import argparse, decimal, json, re
roots = [{str(i): decimal.Decimal(i).sqrt().to_eng_string()} for i in range(6000)]
print(len(sorted(re.findall(r"\w+", json.dumps(roots)))))'
add_case speed-python-cyc exact \
  record -e intel_pt/cyc/u -m,512M -- python3 -c 'import argparse, decimal, json, re'
add_case speed-node 99.95%,anonymous_code,return_lost record -e intel_pt//u -m,128M -- \
  node --expose-gc --perf-prof --no-write-protect-code-memory "$sources/churn.js"
add_case speed-kernel exact record -e intel_pt// --kcore -a -m,256M -- \
  sh -c "for round in \$(seq 12); do ${pipeline[2]}; done"

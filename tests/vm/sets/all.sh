# shellcheck shell=bash
# The cases. The host reads them for their names and goals, and the guest to record them. So each
# defines these:
#
#   begin_set NAME                              on Linux 6.1 with 2 CPUs, unless it says otherwise
#   on_machine KERNEL CPUS                      for the rest of the set
#   add_case NAME GOAL RECORDER ARGUMENT...     the guest runs RECORDER NAME ARGUMENT...
#
# A goal is `exact`, or the least share that is right and certain and the causes that gaps may have.
# For `record` and `self-trace` it is `checks`: those of check_record and check_self_trace.

user=(-e intel_pt//u '-m,32M')
kernel=(-e intel_pt// --kcore '-m,64M')
pipeline=(sh -c 'ls -l /usr/share | sort | gzip | wc')

sets=${BASH_SOURCE[0]%/*}
# shellcheck source=tests/vm/sets/user.sh
. "$sets/user.sh"
# shellcheck source=tests/vm/sets/kernel.sh
. "$sets/kernel.sh"
# shellcheck source=tests/vm/sets/further.sh
. "$sets/further.sh"
# shellcheck source=tests/vm/sets/record.sh
. "$sets/record.sh"
# shellcheck source=tests/vm/sets/self_trace.sh
. "$sets/self_trace.sh"
# shellcheck source=tests/vm/sets/speed.sh
. "$sets/speed.sh"

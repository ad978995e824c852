# shellcheck shell=bash
# What the scripts of the host share. They source it.
vm=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
top=$(realpath "$vm/../..")
# Kernels, programs and recordings.
folder=$(realpath -m "${PTSB_VM_FOLDER:-$top/build-vm}")

fail() {
  echo "${0##*/}: $*" >&2
  exit 2
}

build_programs() {
  [[ $folder != *[\ ,]* ]] || fail "make and QEMU need a PTSB_VM_FOLDER with no space or comma"
  make -s -C "$vm" -j "$(nproc)" out="$folder"
}

# For the scripts that check a case.
fault() {
  echo "$*"
  exit 1
}

holds() { [ "$(<"$1")" = "$2" ] || fault "$1 is '$(<"$1")', not '$2'"; }
matches() { grep -Eq -e "$2" "$1" || fault "$1 lacks '$2'"; }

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

build_programs() { make -s -C "$vm" -j "$(nproc)" out="$folder"; }

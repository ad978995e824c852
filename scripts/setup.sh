# What ./demo, ./check, tests/vm/run and .ci/run share. They source it at the top of the tree.

# Debian 12 packages.
build_packages="g++ make cmake libipt-dev libzydis-dev libelf-dev libdw-dev libzstd-dev libfmt-dev
  libiberty-dev liblzma-dev zlib1g-dev libcli11-dev rapidjson-dev libboost-dev libdebuginfod-dev
  pybind11-dev python3-dev"
test_packages="bolt-16 clang gdb lcov libboost-test-dev linux-perf pkgconf python3-numpy llvm xz-utils"
vm_packages="g++ gcc-multilib make libzydis-dev qemu-system-x86 busybox-static cpio kmod xz-utils zstd
  gdb linux-perf"
vm_speed_packages="python3 nodejs"
case "${CC:-} ${CXX:-}" in
  *clang*) build_packages="$build_packages clang" ;;
esac

apt_get() {
  set -- env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@"
  [ "$(id -u)" = 0 ] || set -- sudo "$@"
  "$@"
}

# A broken source of other software must not stop us. If Debian's is broken, the next step fails.
update_package_lists() { apt_get update || true; }

# Installs those of the given packages that are missing. On other systems, CMake names them.
install_packages() {
  command -v apt-get >/dev/null || return 0
  missing=
  for package in "$@"; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
      missing="$missing $package"
  done
  [ -n "$missing" ] || return 0
  echo "Installing$missing"
  update_package_lists
  apt_get install --no-install-recommends $missing >/dev/null
}

# Configures build/ with the given CMake options.
configure() {
  # CMake reads CC and CXX only into a new cache.
  [ -z "${CC:-}${CXX:-}" ] || set -- --fresh "$@"
  cmake -S . -B build "$@"
}

export CMAKE_BUILD_PARALLEL_LEVEL="${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
export CTEST_PARALLEL_LEVEL="${CTEST_PARALLEL_LEVEL:-$(nproc)}"

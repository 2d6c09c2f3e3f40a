# shellcheck shell=bash
# Installs packages and builds, for the scripts that source this file.

SYNOD_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Programs whose own packages would start a server. The tests look here too.
SYNOD_TEST_PROGRAMS=$SYNOD_ROOT/build/test-programs
PATH=$PATH:$SYNOD_TEST_PROGRAMS

# install_packages PACKAGE...: installs those that are missing. Returns 1 if it cannot.
# None may bring a service, which tests/install/services_test.sh checks.
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian. Going on as if it had the equivalents of: $*" >&2
    return 0
  fi

  local package missing=()
  for package in "$@"; do
    if [[ $(dpkg-query -W -f='<${db:Status-Status}>' "$package" 2>&1) != *'<installed>'* ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]} > 0)) || return 0

  echo "Installing missing packages: ${missing[*]}"
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  if ((EUID != 0)) && ! command -v sudo >/dev/null; then
    echo "error: installing needs root, and there is no sudo." >&2
  else
    # One unreachable source fails the update, though the others may hold all that is needed.
    "${apt[@]}" update || echo "warning: apt-get update failed." >&2
    "${apt[@]}" install -y --no-remove --no-install-recommends "${missing[@]}" && return 0
    echo "error: apt-get could not install the packages." >&2
  fi
  echo "Run this as root, then try again: apt-get install ${missing[*]}" >&2
  return 1
}

# Installs what synod-kv is built from, and redis-cli. libunwind-dev is named because glog's package
# would settle for LLVM's libunwind-14-dev, which glog's CMake configuration then rejects.
install_demo_packages() {
  install_packages g++ cmake ninja-build pkg-config \
    libleveldb-dev libsnappy-dev libprotobuf-dev protobuf-compiler libasio-dev libxxhash-dev \
    libssl-dev libgflags-dev libgoogle-glog-dev libunwind-dev nlohmann-json3-dev \
    prometheus-cpp-dev libmicrohttpd-dev redis-tools
}

# Installs what the library, all the programs and the tests are built from.
install_build_packages() {
  install_demo_packages || return
  install_packages ccache libcurl4-openssl-dev python3-redis openssl libzookeeper-mt-dev \
    libgtest-dev libgmock-dev librapidcheck-dev libhiredis-dev strace libraft-dev libuv1-dev
}

# Installs the compiler of the sanitizer, fuzz and dev presets, which is quicker there than g++.
# llvm-19 has the program that puts names on a sanitizer's stack traces.
install_clang() { install_packages clang-19 libclang-rt-19-dev lld llvm-19; }

# Installs ZooKeeper's server and zkCli as Java classes. Debian's zookeeper package would add a
# desktop's Java, and zookeeperd would start a server on every interface.
install_zookeeper() { install_packages libzookeeper-java default-jre-headless; }

# Debian's redis-server package adds only a service, and a link to this program of redis-tools,
# which is the server when it is called by that name.
install_redis_server() {
  local program
  install_packages redis-tools || return
  program=$(command -v redis-check-rdb) || return 0
  mkdir -p "$SYNOD_TEST_PROGRAMS" && ln -sf "$program" "$SYNOD_TEST_PROGRAMS/redis-server"
}

# Installs the large programs that only tests run. The whole of Chromium would bring D-Bus and
# systemd. promtool is taken out of Debian's prometheus package, because installing that would start
# a server on every interface.
install_test_programs() (
  set -o pipefail
  install_clang || return
  install_packages chromium-headless-shell dpkg-dev curl file git jq || return
  install_packages python3-kazoo python3-pytest python3-mock python3-objgraph || return
  install_zookeeper || return
  install_redis_server || return
  local directory=$SYNOD_TEST_PROGRAMS
  command -v promtool >/dev/null && return
  command -v apt-get >/dev/null || return 0
  echo "Unpacking promtool into $directory"
  mkdir -p "$directory/unpacking" && cd "$directory/unpacking" || return
  apt-get -qq -o APT::Sandbox::User="$(id -un)" download prometheus &&
    dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x ./usr/bin/promtool &&
    mv usr/bin/promtool .. && cd .. && rm -r unpacking && return
  echo "error: cannot get promtool. Run apt-get update as root, then try again." >&2
  return 1
)

install_linters() { install_packages clang-format-19 clang-tidy-22 shellcheck flake8 mypy; }

# build_preset PRESET [TARGET...]: configures and builds the targets, or everything.
build_preset() (
  local preset=$1 output
  shift
  (($# > 0)) || install_test_programs || return
  cd "$SYNOD_ROOT" || return
  echo "Building ${*:-everything} ($preset)"
  if ! output=$(cmake --preset "$preset" 2>&1); then
    echo "$output" >&2
    return 1
  fi
  cmake --build --preset "$preset" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
    --target "${@:-all}"
)

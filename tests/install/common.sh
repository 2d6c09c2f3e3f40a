# shellcheck shell=bash
# For the scripts that follow docs/installing.md.

SYNOD_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# refuse MESSAGE GREP_ARGUMENT...: fails if grep finds anything, and shows what.
refuse() {
  local status=0
  grep "${@:2}" || status=$?
  ((status == 1)) || fail "$1"
}

# code_block FILE HEADING N: prints the Nth block of code under the heading.
code_block() {
  awk -v heading="$2" -v wanted="$3" '
    /^```/ { inside = !inside; count += inside && under; next }
    !inside && /^#/ { sub(/^#+ /, ""); under = $0 == heading }
    inside && under && count == wanted { print; found = 1 }
    END { exit !found }' "$SYNOD_ROOT/$1" || fail "$1 has no block $3 under \"$2\""
}

# copy_source DIRECTORY: copies the source as it is now, without builds or history.
copy_source() {
  mkdir -p "$1"
  cp -R --preserve=mode,timestamps -t "$1" \
    "$SYNOD_ROOT"/{.ci,.clang-*,CMakeLists.txt,CMakePresets.json} \
    "$SYNOD_ROOT"/{CHANGELOG.md,README.md,cmake,docs,include,plugins,samples,scripts,src,tests,tools}
}

# installed_in ROOT: the packages of the system under that directory, sorted.
installed_in() {
  dpkg-query --admindir="$1/var/lib/dpkg" --show --showformat='${db:Status-Status} ${Package}\n' |
    sed -n 's/^installed //p' | sort -u
}

# services_of ROOT PACKAGE...: their units, init scripts and cron jobs. Two scripts are let through,
# which run once at boot and leave no process: one sets the kernel's parameters, one prepares /tmp.
services_of() {
  local files
  files=$(dpkg-query --admindir="$1/var/lib/dpkg" --listfiles "${@:2}") || return
  grep -E '^/etc/(init\.d|cron[^/]*)/.|/systemd/(system|user)/.*\.(service|socket|timer|path)$' \
    <<<"$files" | grep -vxE '/etc/init\.d/(procps|x11-common)' || true
}

# Reads the packages that the demo adds to a bare system, its compiler and CMake among them.
expect_demo_packages() {
  local packages most=125
  mapfile -t packages
  echo "The demo adds ${#packages[@]} packages to a bare system."
  ((${#packages[@]} <= most)) || fail "that is over $most"
  printf '%s\n' "${packages[@]}" | refuse "the demo does not use those" \
    -E 'ccache|clang|gtest|hiredis|java|python|rapidcheck|redis-server|zookeeper'
}

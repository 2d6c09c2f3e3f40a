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
    "$SYNOD_ROOT"/{README.md,cmake,docs,include,plugins,samples,scripts,src,tests,tools}
}

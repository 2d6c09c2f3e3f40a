#!/usr/bin/env bash
# Fails if a library needs the type information of a LevelDB class. LevelDB's own build and vcpkg's
# have none, though Debian's and conda-forge's do.
# usage: no_rtti_test.sh CONTROL LIBRARY...   CONTROL is an object that does need some.
set -euo pipefail
# shellcheck source=tests/install/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

readonly needed=' U typeinfo for leveldb::'
symbols() { nm --undefined-only --demangle --print-file-name "$@"; }

[[ $(symbols "$1") == *"$needed"* ]] || fail "the control was not noticed"
symbols "${@:2}" | refuse "compile those with synod_without_rtti" -F "$needed"

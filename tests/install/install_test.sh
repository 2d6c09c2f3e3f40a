#!/usr/bin/env bash
# Installs Synod, moves the installation, builds the example against it and runs three nodes.
# usage: install_test.sh BUILD_DIRECTORY HOLD_PORTS [CMAKE_OPTION...]
set -euo pipefail

build=$1
hold_ports=$2
shift 2
example=$(cd "$(dirname "${BASH_SOURCE[0]}")/example" && pwd)
work=$(mktemp -d)
nodes=()

clean_up() {
  ((${#nodes[@]} == 0)) || { kill "${nodes[@]}" 2>/dev/null; wait "${nodes[@]}"; } || true
  rm -rf "$work"
}
trap clean_up EXIT

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

cmake --install "$build" --prefix "$work/installed"
cd "$work"
mv installed moved
cmake -S "$example" -B example -DCMAKE_PREFIX_PATH="$work/moved" "$@"
grep -qF "synod_DIR:PATH=$work/moved/" example/CMakeCache.txt || fail "found another Synod"
cmake --build example --parallel 1

# Each child ends when this script closes the only writing end of its input.
mkfifo hold
exec 3<>hold
read -r -a ports < <("$hold_ports" <hold 3>&-)
for id in 1 2 3; do
  mkdir "$id"
  mkfifo "$id/output"
  (cd "$id" && exec timeout 120 ../example/with_arguments "$id" "${ports[@]/#/127.0.0.1:}") \
    <hold 3>&- >"$id/output" &
  nodes+=($!)
done
exec 4<1/output 5<2/output 6<3/output

declare -A receipts
for id in 1 2 3; do
  read -r -u $((id + 3)) receipt first_read last_read _ || fail "node $id gave no result"
  echo "node $id: its proposal made $receipt; it read $first_read, and in the end $last_read"
  ((receipt > 0 && receipt % 5 == 0)) || fail "$receipt is no sum of five-byte values"
  ((first_read >= receipt)) || fail "node $id did not read its own write"
  ((last_read == 30)) || fail "node $id did not see each of the six proposals once"
  [[ -d $id/data/1 ]] || fail "node $id has no data directory"
  receipts[$receipt]=$id
done
((${#receipts[@]} == 3)) || fail "two proposals got the same result"

exec 3>&-
for node in "${nodes[@]}"; do
  wait "$node" || fail "a node exited with status $?"
done
nodes=()

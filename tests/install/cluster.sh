# shellcheck shell=bash
# Runs three nodes of the example. $SYNOD_HOLD_PORTS is the built hold_ports.cc.

# Writes example.cc, changed only to take its id and the three addresses as arguments.
write_example() {
  sed -E 's/(node_id = synod::NodeId\{)1/\1std::stoi(argv[1])/
          s|"data/1"|std::string("data/") + argv[1]|
          s/"127\.0\.0\.1:700([1-3])"/argv[1 + \1]/' \
    "$SYNOD_ROOT/tests/install/example/example.cc" >example.cc
  refuse "example.cc has a fixed address that was not replaced" -F 127.0.0.1 example.cc
}

# Sets `addresses` to three free ones. They stay reserved until descriptor 3 is closed, which is the
# only writing end of the pipe `hold`.
hold_addresses() {
  local ports
  mkfifo hold
  exec 3<>hold
  read -r -a ports < <(exec "$SYNOD_HOLD_PORTS" <hold 3>&-)
  addresses=("${ports[@]/#/127.0.0.1:}")
}

# run_cluster PROGRAM: each node ends with its input.
run_cluster() (
  nodes=()
  trap '((${#nodes[@]} == 0)) || { kill "${nodes[@]}" 2>/dev/null; wait "${nodes[@]}"; } || true' EXIT

  hold_addresses
  mkfifo output{1,2,3}
  for id in 1 2 3; do
    timeout 120 "$1" "$id" "${addresses[@]}" <hold 3>&- >"output$id" &
    nodes+=($!)
  done
  exec 4<output1 5<output2 6<output3

  declare -A receipts
  for id in 1 2 3; do
    read -r -u $((id + 3)) receipt first_read last_read _ || fail "node $id gave no result"
    echo "node $id: its proposal made $receipt; it read $first_read, and in the end $last_read"
    ((receipt > 0 && receipt % 5 == 0)) || fail "$receipt is no sum of five-byte values"
    ((first_read >= receipt)) || fail "node $id did not read its own write"
    ((last_read == 30)) || fail "node $id did not see each of the six proposals once"
    [[ -d data/$id ]] || fail "node $id has no data directory"
    receipts[$receipt]=$id
  done
  ((${#receipts[@]} == 3)) || fail "two proposals got the same result"

  exec 3>&-
  for node in "${nodes[@]}"; do
    wait "$node" || fail "a node exited with status $?"
  done
  nodes=()
)

# shellcheck shell=bash
# synod-kv processes on loopback, for the scripts that source this file. They set SYNOD_KV,
# `groups` and `patience` (in seconds) first. Nodes 1 to 3 found the cluster, and 4 to 6 may join it.
# The nodes and their directory end with the script.
: "${SYNOD_KV:?}" "${groups:?}" "${patience:?}"

pids=() peer_ports=() client_ports=()
directory=$(mktemp -d -t synod-kv.XXXXXX)

kill_node() {
  kill -KILL "${pids[$1]}" || true
  wait "${pids[$1]}" || true
  unset "pids[$1]"
} 2>/dev/null

clean_up() {
  local node
  for node in "${!pids[@]}"; do kill_node "$node"; done
  rm -rf "$directory"
}
trap clean_up EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 141' PIPE
trap 'exit 143' TERM

fail() {
  echo "FAILED: $*" >&2
  tail -n 15 "$directory"/*.log >&2
  exit 1
}

# await WHAT COMMAND...: repeats the command until it succeeds.
await() {
  local what=$1 deadline=$((SECONDS + patience)) node
  shift
  until "$@"; do
    for node in "${!pids[@]}"; do
      kill -0 "${pids[node]}" 2>/dev/null || fail "node $node has ended"
    done
    ((SECONDS < deadline)) || fail "waited $patience s for $what"
    sleep 0.1
  done
}

# Takes ports that no socket has, below those that Linux gives to outgoing connections.
choose_ports() {
  local used port=$((2000 + RANDOM % 9000)) free=()
  used=$(cat /proc/net/tcp*)
  while ((${#free[@]} < 12)); do
    port=$((port + 1))
    [[ $used == *$(printf ':%04X ' $port)* ]] || free+=("$port")
  done
  for node in {1..6}; do
    peer_ports[node]=${free[node - 1]}
    client_ports[node]=${free[node + 5]}
  done
}

# start_node NODE [FLAG...]
start_node() {
  local members=1@127.0.0.1:${peer_ports[1]},2@127.0.0.1:${peer_ports[2]},3@127.0.0.1:${peer_ports[3]}
  local flags=("${@:2}")
  if (($1 > 3)); then
    members+=,$1@127.0.0.1:${peer_ports[$1]}
    flags+=(--join)
  fi
  : >"$directory/$1.log"
  "$SYNOD_KV" --id="$1" --members="$members" --data_dir="$directory/$1" --groups="$groups" \
    --listen="127.0.0.1:${client_ports[$1]}" "${flags[@]}" >>"$directory/$1.log" 2>&1 &
  pids[$1]=$!
  await "node $1 to start" grep -q 'serving clients' "$directory/$1.log"
}

# ask NODE COMMAND...
ask() { timeout "$patience" redis-cli -h 127.0.0.1 -p "${client_ports[$1]}" "${@:2}"; }

# expect REPLY NODE COMMAND...
expect() {
  local reply
  reply=$(ask "${@:2}") || true
  [[ $reply == "$1" ]] || fail "node $2 answered '${*:3}' with '$reply' instead of '$1'"
}

# column NODE FIELD: that field of INFO for each group, on one line.
column() { ask "$1" INFO | sed -n "s/^group[0-9].*[:,]$2=\([0-9]*\).*/\1/p" | paste -s -d ' '; }

# share NODE FIELD: groups_held or groups_led.
share() { ask "$1" INFO share | sed -n "s/^$2:\([0-9]*\).*/\1/p"; }

has_masters() { [[ $(column "$1" master) =~ ^[1-3](\ [1-3])*$ ]]; }

has_caught_up() {
  local executed
  executed=$(column "$1" executed)
  [[ -n $executed && $executed == "$(column "$2" executed)" ]]
}

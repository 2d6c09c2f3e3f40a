#!/usr/bin/env bash
# Runs synod-kv without privileges on one kind of file system, in a mount namespace of its own.
# usage: SYNOD_KV=PATH SYNODCTL=PATH surroundings_test.sh tmpfs|unlimited_tmpfs|ramfs|ext3|overlay
set -euo pipefail
readonly kind=$1 groups=2 patience=60 user=65534 reserve_bytes=1048576

skip() { echo "skipped: $*" && exit 77; }
unprivileged=(setpriv --reuid="$user" --regid="$user" --clear-groups --no-new-privs)

if (($# == 1)); then
  unshare --mount "${unprivileged[@]}" true || skip "cannot make a mount namespace or change user"
  root=$(mktemp -d -t synod-surroundings.XXXXXX)
  trap 'rmdir "$root"' EXIT
  unshare --mount --propagation private "$0" "$kind" "$root"
  exit
fi

readonly root=$2 disk=$2/disk
mount -t tmpfs -o mode=755 none "$root" || skip "cannot mount tmpfs"
mkdir "$disk" "$root"/{lower,upper,work}
case $kind in
  tmpfs) mount -t tmpfs -o size=64m none "$disk" ;;
  unlimited_tmpfs) mount -t tmpfs -o size=0 none "$disk" ;;  # Reports no blocks at all.
  ramfs) mount -t ramfs none "$disk" ;;                      # Nor has it O_DIRECT or fallocate.
  ext3)  # Has O_DIRECT, but no fallocate.
    mkfs.ext3 -q "$root/image" 64M && mount -o loop "$root/image" "$disk"
    ;;
  overlay)
    mount -t overlay -o "lowerdir=$root/lower,upperdir=$root/upper,workdir=$root/work" none "$disk"
    ;;
  *) echo "unknown file system $kind" >&2 && exit 2 ;;
esac || skip "cannot mount $kind"

# The build directory may be closed to other users.
install -m 755 "$SYNOD_KV" "$root/synod-kv"
install -m 755 "$SYNODCTL" "$root/synodctl"
export TMPDIR=$root
# shellcheck source=scripts/kv-cluster.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/kv-cluster.sh"
cd "$root"

# The node owns its directory and may only pass through the one above.
install -d -o "$user" "$disk/home" "$root/elsewhere"
chmod 711 "$disk"
echo a-token-for-the-surroundings-test | install -m 600 -o "$user" /dev/stdin "$root/token"
choose_ports

start() {
  : >"$directory/1.log"
  "${unprivileged[@]}" "$root/synod-kv" --id=1 --members="1@127.0.0.1:${peer_ports[1]}" \
    --data_dir="$1" --groups="$groups" --listen="127.0.0.1:${client_ports[1]}" \
    --admin="127.0.0.1:${client_ports[2]}" --admin_token_file="$root/token" \
    --segment_size=1MiB --disk_reserve="$reserve_bytes" >>"$directory/1.log" 2>&1 &
  pids[1]=$!
  await "the node to start" grep -q 'serving clients' "$directory/1.log"
  await "the masters" has_masters 1
}

ctl() { "${unprivileged[@]}" "$root/synodctl" "$@" || fail "synodctl $* failed"; }
admin() { ctl --admin="127.0.0.1:${client_ports[2]}" --token_file="$root/token" "$@"; }

# Two rounds of these fill a segment.
printf -v padding '%100000s' ''
write_keys() { for i in {1..8}; do expect OK 1 SET "$1:$i" "$i$padding"; done; }
read_keys() { for i in {1..8}; do expect "$i$padding" 1 GET "$1:$i"; done; }

holds_reserve() {
  [[ -e $1/reserve ]] && (($(stat -c '%b * %B' "$1/reserve") >= reserve_bytes))
}

crash() {
  if grep -E 'is full|rebuilding|cannot' "$directory/1.log"; then fail "the node complained"; fi
  kill_node 1
}

start "$disk/home"
write_keys first
crash

start "$disk/home"
await "the reserve to take up its space" holds_reserve "$disk/home"
read_keys first
admin checkpoint
write_keys second
admin backup "$root/elsewhere/backup"  # Too far for hard links.
crash
ctl verify "$disk/home"

start "$disk/home"
read_keys first
read_keys second
crash

install -d -o "$user" "$disk/restored"
ctl restore "$root/elsewhere/backup" "$disk/restored" --yes
start "$disk/restored"
read_keys first
read_keys second
install -d -o "$user" "$disk/backup"
admin backup "$disk/backup"
ctl verify "$disk/backup"
crash

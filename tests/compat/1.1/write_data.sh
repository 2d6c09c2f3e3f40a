#!/usr/bin/env bash
# Wrote the three archives of release 1.1 and their sums. It needs Debian's faketime.
#
#   write_data.sh BUILD [PROGRAMS]
#
# BUILD has the three targets compat_write_*. PROGRAMS has the samples and synodctl, and is BUILD/bin
# by default. The writers of 1.0 run with this release's library, and then those of what it adds.
set -euo pipefail
here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
tests=$here/../..
writers=$(realpath "${1:?give the build directory}")/tests/bin
programs=$(realpath "${2:-$1/bin}")

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# The programs run as on 2025-01-01. A deadline of a day is then pending while the data is written,
# and has passed when it is tested. Python keeps the true time, since it cannot sleep otherwise.
library=$(faketime -m now printenv LD_PRELOAD)
offset=$(($(date -d '2025-01-01 UTC' +%s) - $(date +%s)))
mkdir bin
for program in "$writers"/compat_write_* "$programs"/synod*; do
  printf '#!/bin/bash\nLD_PRELOAD=%q FAKETIME=%s FAKETIME_DONT_FAKE_MONOTONIC=1 exec %q "$@"\n' \
    "$library" "$offset" "$program" >"bin/${program##*/}"
done
chmod +x bin/*
export SYNOD_PROGRAMS=$scratch/bin
export PYTHONPATH=$tests/compat:$tests/web:$tests/support:$tests/coordinator/clients

# LevelDB's files named LOG are only for people.
pack() {
  tar --sort=name --owner=0 --group=0 --numeric-owner --mtime=@0 --hard-dereference \
    --exclude=reserve --exclude=LOG --exclude=LOG.old -cJf "$here/$1/data.tar.xz" "${@:2}"
}

for writer in data_1.0 custom_storage_1.0 data_1.1; do "bin/compat_write_$writer"; done
for release in 1.0 1.1; do /usr/bin/python3 -B "$here/../$release/samples/write_data.py"; done

pack . backup closed killed outcasts placed-* recovered
pack custom_storage custom-*
pack samples samples

cd "$here"
sha256sum api.cc data.tar.xz frames.txt plugins.cc routing.txt write_data.cc write_data.sh >SHA256SUMS
(cd custom_storage && sha256sum data.tar.xz >SHA256SUMS)
(cd samples && sha256sum data.tar.xz write_data.py >SHA256SUMS)

#!/usr/bin/env bash
# A compiler launcher for Ninja, with which a test configures, links and installs Synod in seconds.
# It compiles the outside project, but copies each of Synod's objects from the build $SYNOD_OBJECTS,
# and adds the command that it spared to the file `spared`.
set -euo pipefail

[[ $* =~ \ -o\ (_deps/synod-build/|third_party/synod/)?([^ ]+) ]]
object=${BASH_REMATCH[2]}
[[ $object != CMakeFiles/* ]] || exec "$@"
echo "${*:2}" >>spared
exec cp "$SYNOD_OBJECTS/$object" "${BASH_REMATCH[1]}$object"

#!/usr/bin/env bash
# Fails if the packages that the scripts install would bring a service to a bare Debian, or if the
# demo's would bring too much. It installs nothing, so it looks only into packages that are here.
set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C
# shellcheck source=tests/install/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# on_bare_system PACKAGE...: what apt would install where nothing is.
on_bare_system() {
  apt-get --simulate -o Dir::State::status=/dev/null --no-install-recommends install \
    '?essential' apt "$@" | awk '$1 == "Inst" { print $2 }' | sort
}

# added_by PACKAGES: those and their dependencies, without what every system has.
added_by() {
  local packages
  read -r -d '' -a packages <<<"$1" || true
  on_bare_system "${packages[@]}" | comm -23 - <(echo "$base")
}

if ! base=$(on_bare_system); then
  echo "skipped: this is not Debian, or apt has no lists of packages" && exit 77
fi
[[ -n $(services_of / apt) ]] || fail "apt's own timers were not noticed"

named=$(find "$SYNOD_ROOT"/{.ci,scripts} -type f -exec sed -s 's/#.*//' {} + |
  sed -z 's/\\\n//g' | grep -oP '\binstall_packages \K[a-z0-9+. -]+')
[[ $named == *libleveldb-dev* ]] || fail "the scripts were not understood"
# The linters come from Debian's security suite, which a system that only runs the tests may lack.
named=$(grep -oP '\S+' <<<"$named" | sort -u)
known=$(apt-cache pkgnames | sort -u)
comm -23 <(echo "$named") <(echo "$known") | sed 's/^/Left out, since apt does not know it: /'
added=$(added_by "$(comm -12 <(echo "$named") <(echo "$known"))")
mapfile -t present < <(installed_in / | comm -12 - <(echo "$added"))
services_of / "${present[@]}" | refuse "the scripts' packages bring those services" .
echo "The scripts add $(wc -l <<<"$added") packages. The ${#present[@]} that are here have no service."

# shellcheck source=scripts/setup.sh
source "$SYNOD_ROOT/scripts/setup.sh"
# shellcheck disable=SC2317  # install_demo_packages calls it.
install_packages() { echo "$@"; }
added_by "$(install_demo_packages)" | expect_demo_packages

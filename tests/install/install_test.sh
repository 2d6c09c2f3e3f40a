#!/usr/bin/env bash
# Follows docs/installing.md, with its commands and CMake code. Each function test_CASE is a test.
# usage: install_test.sh CASE [ARGUMENT...]
# $SYNOD_OBJECTS is a finished build, whose objects spare compiling Synod again.
# $SYNOD_INSTALLS holds what test_install makes for other cases, by KIND: static, shared or core.
set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=tests/install/common.sh
source "$here/common.sh"
# shellcheck source=tests/install/cluster.sh
source "$here/cluster.sh"
# shellcheck source=tests/install/symbols.sh
source "$here/symbols.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset CXXFLAGS CMAKE_CXX_COMPILER_LAUNCHER DESTDIR
export CMAKE_TOOLCHAIN_FILE=$work/settings.cmake
: >"$CMAKE_TOOLCHAIN_FILE"

readonly CORE_LIBRARIES='libsynod|lib(leveldb|snappy|protobuf|absl_.*|utf8_.*|xxhash|ssl|crypto)'
readonly SYSTEM_LIBRARIES='lib(stdc\+\+|gcc_s|m|c)|ld-linux.*'
readonly PLUGIN_PACKAGES=(gflags glog prometheus-cpp nlohmann_json CURL GTest)

page() { code_block docs/installing.md "$@"; }

# follow HEADING N [OLD NEW]: runs a block of the page, with one word replaced.
follow() {
  local commands
  commands=$(page "$1" "$2")
  (($# == 2)) || commands=${commands//"$3"/"${4@Q}"}
  echo "$commands"
  eval "$commands"
}

# The page's compiler is the one under test, and warnings in Synod's headers count.
c++() { command "$CXX" -Wall -Wextra -Wpedantic -Werror "$@"; }

# setting NAME VALUE: applies to every CMake project that this test configures from now on.
setting() { echo "set($1 [[$2]])" >>"$CMAKE_TOOLCHAIN_FILE"; }

forbid_packages() {
  local package
  for package in "$@"; do setting "CMAKE_DISABLE_FIND_PACKAGE_$package" ON; done
}

reuse_objects() { export CMAKE_CXX_COMPILER_LAUNCHER=$here/reuse_object.sh; }

# list_spared SOURCE BUILD SYNOD_BUILD: the commands that reuse_objects spared, without their paths.
list_spared() {
  local commands
  commands=$(<"$2/spared")
  commands=${commands//"$3"/BUILD}
  echo "${commands//"$1"/SOURCE}" | sed -E 's/ -(MT|MF|o) [^ ]+//g' | sort
}

# Reusing objects is fair only if every build would compile them as the static one does.
expect_same_commands() {
  list_spared "$@" | refuse "those compile differently" -vxFf "$SYNOD_INSTALLS/static/commands"
}

# The shell splits pkg-config's output at spaces, and the build's own path may have some.
link_prefix() { ln -s "$SYNOD_INSTALLS/$1/moved" "$work/prefix"; }

needed() { readelf -d "$@" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p' | sort -u; }

expect_only_core_libraries() {
  needed "$1" | refuse "$1 needs those" -vE "^($CORE_LIBRARIES|$SYSTEM_LIBRARIES)\.so"
}

# run_example KIND PROGRAM
run_example() {
  expect_only_core_libraries "$2"
  if [[ $1 == shared ]]; then
    [[ $(needed "$2") == *libsynod.so.* ]] || fail "$2 does not use the shared library"
  else
    [[ $(needed "$2") != *libsynod* ]] || fail "$2 uses a shared library"
  fi
  run_cluster "$2"
}

# use_cmake KIND PREFIX
use_cmake() {
  page find_package 1 >CMakeLists.txt
  diff CMakeLists.txt "$here/example" || fail "the page and the example differ"
  write_example
  forbid_packages "${PLUGIN_PACKAGES[@]}"
  [[ $1 != shared ]] || forbid_packages leveldb Protobuf OpenSSL PkgConfig
  follow find_package 2 /opt/synod "$2"
  grep -qF "synod_DIR:PATH=$2/" build/CMakeCache.txt || fail "found another Synod"
  run_example "$1" build/example
}

# use_pkg_config KIND PREFIX
use_pkg_config() {
  write_example
  follow pkg-config 1 /opt/synod "$2"
  [[ $(pkg-config --variable=libdir synod) == "$2"/* ]] || fail "found another Synod"
  run_example "$1" ./example
}

# expect_programs_to_start PREFIX
expect_programs_to_start() {
  local program
  for program in synod-bench synod-coordinator synod-echo synod-election synod-kv \
    synod-overseer synod-registry synodctl; do
    "$1/bin/$program" --help >/dev/null || fail "$program does not start"
  done
}

# KIND. Later cases use the installation in another place than where it was made.
test_install() {
  local home=$SYNOD_INSTALLS/$1
  local -A block=([static]=1 [shared]=2 [core]=3)
  rm -rf "$home"
  copy_source "$home/source"
  cd "$home/source"
  reuse_objects
  [[ $1 != core ]] || forbid_packages "${PLUGIN_PACKAGES[@]}"
  follow "Build and install" "${block[$1]}" /opt/synod "$home/first"
  if [[ $1 == static ]]; then
    list_spared "$PWD" "build-$1" "$PWD/build-$1" >"$home/commands"
  else
    expect_same_commands "$PWD" "build-$1" "$PWD/build-$1"
  fi
  mv "$home/first" "$home/moved"
  refuse "those files hold an absolute path" -rIlF "$home" "$home/moved"
  if [[ $1 == core ]]; then
    find "$home/moved" -printf '%P\n' |
      grep -vx include/synod/internal/parse_number.h |
      refuse "those are no part of the core" -E '^bin|libsynod_|^include/synod/.*/'
  else
    readelf -d "$home"/moved/{bin/*,lib/lib*} | refuse "a run-time path is absolute" 'PATH.*[:[]/'
    expect_programs_to_start "$home/moved"
  fi
}

# KIND COMPILER
test_find_package() { CXX=$2 use_cmake "$1" "$SYNOD_INSTALLS/$1/moved"; }
test_pkg_config() {
  link_prefix "$1"
  CXX=$2 use_pkg_config "$1" "$work/prefix"
}

test_lookup() {
  cmake -S "$here/lookup" -B build -G Ninja -DCMAKE_PREFIX_PATH="$SYNOD_INSTALLS/static/moved"
}

# KIND COMPILER. Each plugin has a directory of its own, so that none can use another's imports.
test_plugins() {
  local prefix=$work/prefix plugins plugin
  export CXX=$2
  link_prefix "$1"
  mapfile -t plugins < <(find "$prefix/" -name 'synod-*.pc' | sed 's/.*synod-//; s/\.pc$//' | sort)
  diff <(printf '%s.cc\n' "${plugins[@]}") <(ls "$here/plugins") || fail "each plugin needs a user"
  page find_package 1 | head -n 2 >CMakeLists.txt
  for plugin in "${plugins[@]}"; do
    grep -qF "| \`$plugin\` | \`synod-$plugin\` |" "$SYNOD_ROOT/docs/installing.md" ||
      fail "the page does not list $plugin"
    mkdir "$plugin"
    echo "add_subdirectory($plugin)" >>CMakeLists.txt
    { echo "add_executable(example [[$here/plugins/$plugin.cc]])" && page Plugins 1; } |
      sed "/^add_executable/! s/glog/$plugin/; s/(example /(use_$plugin /" >"$plugin/CMakeLists.txt"
  done
  follow find_package 2 /opt/synod "$prefix"

  hold_addresses
  export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
  for plugin in "${plugins[@]}"; do
    "build/$plugin/use_$plugin" "${addresses[0]}" || fail "$plugin does not work through CMake"
    rm -rf data
    # shellcheck disable=SC2046  # pkg-config prints several words.
    {
      c++ -std=c++20 -M "$here/plugins/$plugin.cc" $(pkg-config --cflags "synod-$plugin") >/dev/null
      c++ $(find "build/$plugin" -name '*.o') -o linked $(pkg-config --libs "synod-$plugin") \
        -Wl,-rpath,"$prefix/lib"
    }
    ./linked "${addresses[0]}" || fail "$plugin does not work through pkg-config"
  done
}

# KIND COMPILER. The whole program of docs/getting-started.md, on free ports.
test_service() {
  local guide=docs/getting-started.md heading="A whole program" commands node
  export CXX=$2
  link_prefix "$1"
  code_block $guide "Start a node" 1 >names.h
  code_block $guide "$heading" 1 >main.cc
  code_block $guide "$heading" 2 >CMakeLists.txt
  hold_addresses
  commands=$(code_block $guide "$heading" 3 | sed "s|/opt/synod|$work/prefix|
    s/127.0.0.1:7001/${addresses[0]}/; s/127.0.0.1:9101/${addresses[1]}/
    s|^build/names|timeout 120 build/names 2>log|")
  refuse "a fixed port was not replaced" -E ':(7001|9101)' <<<"$commands"
  eval "$commands"
  node=$!
  prefix/bin/synodctl --admin="${addresses[1]}" --token_file=admin.token checkpoint
  exec 4<>"/dev/tcp/${addresses[1]/://}"
  printf 'GET /metrics HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n' >&4
  [[ $(cat <&4) == *"synod_elections_won_total 1"* ]] || fail "the metrics are not the node's"
  kill -TERM "$node"
  wait "$node" || fail "SIGTERM ended it with status $?"
  [[ $(prefix/bin/synodctl verify data/1) == *"closed cleanly"* ]] || fail "it did not stop cleanly"
  grep -q 'Z synod info: node 1: ' log || fail "--log_level=info has no effect"
}

test_symbols() {
  local prefix=$SYNOD_INSTALLS/shared/moved
  expect_only_core_libraries "$prefix/lib/libsynod.so"
  check_symbols "$prefix/include" 1 "$prefix/lib/libsynod.so"
  check_symbols "$prefix/include" 9 "$prefix"/lib/*.{so,a}
}

# KIND COMPILER. The package is unpacked, not installed. scripts/bare-debian installs it.
test_debian() {
  export CXX=$2
  local package depends library owner needs=(libc6)
  cd "$SYNOD_INSTALLS/$1/source"
  follow "Debian package" 1 build-static "build-$1"
  package=$(realpath "build-$1"/synod_*.deb)
  cd "$work"
  dpkg-deb --extract "$package" root
  depends=$(dpkg-deb --field "$package" Depends | sed -E 's/ \([^)]*\)//g; s/, /\n/g')
  echo "Depends: ${depends//$'\n'/ }"

  while read -r library; do
    owner=$(dpkg-query --search "*/$(c++ -print-multiarch)/$library")
    needs+=("${owner%%:*}")
  done < <(needed root/usr/bin/* root/usr/lib/lib* | grep -v ^libsynod)
  [[ $1 == shared ]] || needs+=(lib{leveldb,snappy,protobuf,xxhash,ssl}-dev pkg-config)
  printf '%s\n' "${needs[@]}" | refuse "Depends lacks those" -vxF "$depends"
  refuse "Depends should not have those" -E 'synod|(flags|glog|prometheus).*-dev' <<<"$depends"

  expect_programs_to_start root/usr
  use_cmake "$1" "$work/root/usr"
}

# KIND COMPILER, on a system that has the package installed.
test_system() {
  export CXX=$2
  expect_programs_to_start /usr
  pkg-config --exists synod || fail "pkg-config needs a path"
  mkdir cmake pkg-config
  (cd cmake && use_cmake "$1" /usr)
  (cd pkg-config && use_pkg_config "$1" /usr)
}

# build_parent HEADING LIBRARIES [OLD NEW]: builds the project under the heading, here.
build_parent() {
  page "$1" 1 | sed "s|/srv/git/synod|$work/repository|" >CMakeLists.txt
  write_example
  setting CMAKE_PROJECT_example_INCLUDE "$here/parent_probe.cmake"
  SYNOD_EXPECTED_LIBRARIES=$2 follow add_subdirectory 2 "${@:3}"
  [[ -f build/probed ]] || fail "the parent's settings were not checked"
  find build -name 'CPack*' -o -name CTestTestfile.cmake | refuse "Synod made those" .
  cmake --install build --prefix installed
  [[ ! -e installed ]] || fail "Synod installed itself with its parent"
}

# COMPILER. Static libraries, with the plugins' dependencies out of reach.
test_add_subdirectory() {
  export CXX=$1
  reuse_objects
  forbid_packages "${PLUGIN_PACKAGES[@]}"
  copy_source third_party/synod
  build_parent add_subdirectory synod
  expect_same_commands "$PWD/third_party/synod" build "$PWD/build/third_party/synod"
  run_example static build/example
}

# COMPILER. Shared libraries, with a plugin.
test_fetch_content() {
  export CXX=$1 GIT_CONFIG_GLOBAL=/dev/null
  copy_source repository
  git -C repository init --quiet --initial-branch=main
  git -C repository add .
  git -C repository -c user.name=test -c user.email=test@example.invalid commit --quiet -m Synod

  reuse_objects
  setting BUILD_SHARED_LIBS ON
  build_parent FetchContent 'synod;synod_glog'
  expect_same_commands "$PWD/build/_deps/synod-src" build "$PWD/build/_deps/synod-build"
  [[ $(needed build/example) == *libsynod.so.* ]] || fail "the shared library is not used"
  run_cluster build/example
}

# COMPILER. For scripts/bare-debian: this does compile the shared core, in the quickest way.
test_compiled_subproject() {
  export CXX=$1
  setting BUILD_SHARED_LIBS ON
  setting CMAKE_UNITY_BUILD ON
  setting CMAKE_UNITY_BUILD_BATCH_SIZE 0
  copy_source third_party/synod
  build_parent add_subdirectory synod Release None
  run_example shared build/example
}

export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-2}
"test_$1" "${@:2}"

set(fuzzers wire segment manifest checkpoint values text coordinator)
set(root ${PROJECT_SOURCE_DIR})
include_directories(${root}/include ${root}/src ${root}/tests ${root}/samples ${root}/plugins
                    ${root}/plugins/include)

if(NOT SYNOD_FUZZ)
  # Never built. It gives clang-tidy the compile commands.
  list(TRANSFORM fuzzers APPEND .cc)
  add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL fuzz.cc ${fuzzers})
  target_include_directories(fuzz_sources SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)
  set_target_properties(fuzz_sources PROPERTIES UNITY_BUILD OFF)  # Each file is a program.
  return()
endif()

# The default build has only the fuzzers, not the library.
set_property(DIRECTORY ${root}/src PROPERTY EXCLUDE_FROM_ALL ON)

find_package(gflags REQUIRED)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
include_directories(SYSTEM ${generated})
add_compile_options(-fsanitize=fuzzer-no-link -ffunction-sections -fdata-sections)
# Some sources also hold code that calls what is not built here.
add_link_options(-fsanitize=fuzzer LINKER:--gc-sections)

# synod_add_fuzzed(<name> <directory> <glob>...) compiles part of a directory as one unit, which
# takes a fraction of the time.
function(synod_add_fuzzed name directory)
  add_library(fuzzed_${name} STATIC EXCLUDE_FROM_ALL)
  set_target_properties(fuzzed_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  list(TRANSFORM ARGN PREPEND ${root}/${directory}/)
  file(GLOB files CONFIGURE_DEPENDS ${ARGN})
  list(FILTER files EXCLUDE REGEX "\\.h$|leveldb|contained_env")
  foreach(file ${files})
    set(sources ${file})
    if(file MATCHES "\\.proto$")
      cmake_path(RELATIVE_PATH file BASE_DIRECTORY ${root}/src OUTPUT_VARIABLE stem)
      cmake_path(REMOVE_EXTENSION stem)
      set(sources ${generated}/${stem}.pb.cc ${generated}/${stem}.pb.h)
      add_custom_command(OUTPUT ${sources} DEPENDS ${file} VERBATIM
        COMMAND protobuf::protoc -I ${root}/src --cpp_out=${generated} ${file})
    endif()
    target_sources(fuzzed_${name} PRIVATE ${sources})
  endforeach()
endfunction()

synod_add_fuzzed(base src/base bytes.cc futex.cc reporter.cc status.cc synced_read.cc)
synod_add_fuzzed(support tests/support map_index_store.cc sim_file_system.cc sim_inode.cc)
synod_add_fuzzed(network src/network address.cc frame_reader.cc handshake.cc hello.proto)
synod_add_fuzzed(storage src/storage disk_space.cc file_names.cc log_health.cc index/* segments/*
                 shared/*)
synod_add_fuzzed(group src/group/format apply_state.cc batch.cc checkpoint.* checkpoint_manifest.cc
                 checkpoint_reader.cc membership_format.cc outcome.cc request.cc)
synod_add_fuzzed(results src/group/apply request_id_table.cc result_table.cc routed_outcomes.cc)
synod_add_fuzzed(records src/node/datadir cluster_roster.cc group_records.cc identity.* lineage.cc)
synod_add_fuzzed(wire src/node/wire *)
synod_add_fuzzed(kv samples/kv commands.cc glob.cc key_commands.cc listing.cc record.cc render.cc
                 resp.cc)
synod_add_fuzzed(coordinator samples/coordinator acl.cc clients.cc command.cc commit.cc config.cc
                 expiry.cc final.cc node_table.cc path.cc prepare.cc properties.cc propose.cc
                 request.cc service.cc snapshot.cc state.cc tree.cc watches.cc words.cc)
target_sources(fuzzed_coordinator PRIVATE ${root}/samples/password.cc)
target_link_libraries(fuzzed_coordinator PRIVATE OpenSSL::Crypto)
synod_add_fuzzed(flags plugins flag_file.cc members.cc size.cc)

add_library(fuzz_main OBJECT fuzz.cc)

# synod_add_fuzzer(<name> <part>...) makes <build>/bin/fuzz-<name>.
function(synod_add_fuzzer name)
  list(TRANSFORM ARGN PREPEND fuzzed_)
  add_executable(fuzz-${name} ${name}.cc)
  target_link_libraries(fuzz-${name} PRIVATE fuzz_main ${ARGN} fuzzed_base protobuf::libprotobuf
                                             PkgConfig::synod_xxhash gflags)
endfunction()

synod_add_fuzzer(wire wire network)
synod_add_fuzzer(segment records storage group support)
synod_add_fuzzer(manifest records storage group support)
synod_add_fuzzer(checkpoint group support)
target_sources(fuzz-checkpoint PRIVATE ${root}/plugins/leveldb/numbers.cc
                                       ${root}/plugins/leveldb/snapshot_format.cc)
synod_add_fuzzer(values results records group)
synod_add_fuzzer(text kv flags)
synod_add_fuzzer(coordinator coordinator)

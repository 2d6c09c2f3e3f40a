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

# synod_add_fuzzed(<name> <directory> <source>...) compiles part of a directory as one unit, which
# takes a fraction of the time.
function(synod_add_fuzzed name directory)
  add_library(fuzzed_${name} STATIC EXCLUDE_FROM_ALL)
  set_target_properties(fuzzed_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  foreach(file ${ARGN})
    set(sources ${root}/${directory}/${file})
    if(file MATCHES "(.*)\\.proto$")
      set(proto ${sources})
      cmake_path(GET directory FILENAME layer)
      set(stem ${generated}/${layer}/${CMAKE_MATCH_1})
      set(sources ${stem}.pb.cc ${stem}.pb.h)
      add_custom_command(OUTPUT ${sources} DEPENDS ${proto} VERBATIM
        COMMAND protobuf::protoc -I ${root}/src --cpp_out=${generated} ${proto})
    endif()
    target_sources(fuzzed_${name} PRIVATE ${sources})
  endforeach()
endfunction()

synod_add_fuzzed(base src/base bytes.cc reporter.cc status.cc)
synod_add_fuzzed(support tests/support map_index_store.cc sim_file_system.cc)
synod_add_fuzzed(network src/network address.cc frame_reader.cc handshake.cc hello.proto)
synod_add_fuzzed(storage src/storage append_queue.cc catalog.cc directory.cc disk_space.cc
                 file_names.cc format.cc housekeeper.cc index.cc log.cc log_background.cc
                 manifest.cc manifest.proto manifest_files.cc segment_reader.cc
                 segment_scrubber.cc segment_writer.cc summary.cc)
synod_add_fuzzed(group src/group batch.cc checkpoint.cc checkpoint.proto checkpoint_format.cc
                 checkpoint_reader.cc group_clock.cc ledger.cc membership_format.cc peer_clocks.cc)
synod_add_fuzzed(waypoints src/group checkpointer.cc)
synod_add_fuzzed(records src/node group_records.cc identity.cc identity.proto lineage.cc)
synod_add_fuzzed(wire src/node wire.proto wire_decode.cc wire_encode.cc)
synod_add_fuzzed(kv samples/kv commands.cc key_commands.cc record.cc resp.cc)
synod_add_fuzzed(coordinator samples/coordinator acl.cc clients.cc command.cc commit.cc config.cc
                 expiry.cc final.cc node_table.cc path.cc prepare.cc properties.cc propose.cc
                 request.cc service.cc snapshot.cc state.cc tree.cc watches.cc words.cc)
target_sources(fuzzed_coordinator PRIVATE ${root}/samples/password.cc)
target_link_libraries(fuzzed_coordinator PRIVATE OpenSSL::Crypto)
synod_add_fuzzed(flags plugins flag_file.cc members.cc size.cc)
# Recovery needs one small function of it. Uninstrumented, the rest can be dropped.
target_compile_options(fuzzed_waypoints PRIVATE -O0 -fno-sanitize=all)

add_library(fuzz_main OBJECT fuzz.cc)

# synod_add_fuzzer(<name> <part>...) makes <build>/bin/fuzz-<name>.
function(synod_add_fuzzer name)
  list(TRANSFORM ARGN PREPEND fuzzed_)
  add_executable(fuzz-${name} ${name}.cc)
  target_link_libraries(fuzz-${name} PRIVATE fuzz_main ${ARGN} fuzzed_base protobuf::libprotobuf
                                             PkgConfig::synod_xxhash gflags)
endfunction()

synod_add_fuzzer(wire wire network)
synod_add_fuzzer(segment records storage group support waypoints)
synod_add_fuzzer(manifest records storage group support waypoints)
synod_add_fuzzer(checkpoint group support)
synod_add_fuzzer(values group)
synod_add_fuzzer(text kv flags)
synod_add_fuzzer(coordinator coordinator)

find_package(gflags REQUIRED)
add_library(samples_observability STATIC observability.cc)
target_include_directories(samples_observability PUBLIC .)
target_link_libraries(samples_observability PUBLIC synod::synod synod::admin synod::glog gflags)

add_library(samples_password STATIC password.cc)
target_include_directories(samples_password PUBLIC . PRIVATE ${PROJECT_SOURCE_DIR}/plugins/include)
target_link_libraries(samples_password PUBLIC synod::synod PRIVATE OpenSSL::Crypto)

add_library(samples_setup STATIC client_port.cc)
target_link_libraries(samples_setup PUBLIC samples_observability samples_password synod::gflags)

add_executable(synod-echo echo/main.cc)
target_link_libraries(synod-echo PRIVATE samples_setup)

add_executable(synod-election election/main.cc)
target_link_libraries(synod-election PRIVATE samples_setup)

add_library(samples_kv STATIC kv/commands.cc kv/due_rows.cc kv/exec.cc kv/glob.cc kv/identity.cc
            kv/info.cc kv/key_commands.cc kv/key_count.cc kv/keyspace.cc kv/listing.cc
            kv/memory_budget.cc kv/pipeline.cc kv/question.cc kv/reader.cc kv/record.cc kv/render.cc
            kv/replies.cc kv/resp.cc kv/session.cc kv/slice.cc kv/store.cc kv/survey.cc
            kv/transaction.cc kv/watches.cc kv/writes.cc)
set_target_properties(samples_kv PROPERTIES UNITY_BUILD ON)
target_link_libraries(samples_kv PUBLIC samples_password synod::leveldb)

add_executable(synod-kv kv/connection.cc kv/main.cc kv/server.cc)
set_target_properties(synod-kv PROPERTIES UNITY_BUILD ON)
target_link_libraries(synod-kv PRIVATE samples_kv samples_setup)
# Handlers run on one thread and reach it under a lock. ThreadSanitizer rejects the fences.
target_compile_definitions(synod-kv PRIVATE ASIO_DISABLE_FENCED_BLOCK)

add_subdirectory(bank)
add_subdirectory(coordinator)

# The JSON library takes most of the compiler's time, so each of these is compiled as one unit.
find_package(nlohmann_json REQUIRED)
function(add_web_library name)
  list(TRANSFORM ARGN PREPEND ${name}/)
  add_library(samples_${name} STATIC ${ARGN})
  set_target_properties(samples_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

add_web_library(web credentials.cc exchange.cc json_machine.cc memory.cc parameters.cc program.cc
                server.cc)
target_link_libraries(samples_web PUBLIC samples_setup nlohmann_json::nlohmann_json
                      PRIVATE OpenSSL::Crypto)

add_web_library(overseer api.cc cluster_state.cc collections.cc internal.cc machine.cc
                operations.cc replicas.cc worker.cc)
add_web_library(registry api.cc excerpt.cc health_checker.cc instance_reads.cc instance_writes.cc
                lookout.cc processors.cc restore_check.cc services.cc shard.cc shard_reader.cc)
foreach(name overseer registry)
  target_link_libraries(samples_${name} PUBLIC samples_web)
  add_executable(synod-${name} ${name}/main.cc)
  target_link_libraries(synod-${name} PRIVATE samples_${name})
endforeach()

add_library(samples_oversight STATIC oversight.cc)
target_include_directories(samples_oversight PUBLIC .)
target_link_libraries(samples_oversight PUBLIC synod::synod synod::admin synod::glog gflags)

add_library(samples_setup INTERFACE)
target_link_libraries(samples_setup INTERFACE samples_oversight synod::gflags)

add_executable(synod-echo echo/main.cc)
target_link_libraries(synod-echo PRIVATE samples_setup)

add_executable(synod-election election/main.cc)
target_link_libraries(synod-election PRIVATE samples_setup)

add_library(samples_kv STATIC kv/commands.cc kv/database.cc kv/disk.cc kv/info.cc kv/key_commands.cc
            kv/keyspace.cc kv/pipeline.cc kv/reader.cc kv/record.cc kv/replies.cc kv/resp.cc
            kv/shard.cc kv/store.cc kv/sweeper.cc kv/writes.cc)
target_include_directories(samples_kv PUBLIC .)
target_link_libraries(samples_kv PUBLIC synod::synod leveldb::leveldb)

add_executable(synod-kv kv/main.cc kv/server.cc)
target_link_libraries(synod-kv PRIVATE samples_kv samples_setup)
# Handlers run on one thread and reach it under a lock. ThreadSanitizer rejects the fences.
target_compile_definitions(synod-kv PRIVATE ASIO_DISABLE_FENCED_BLOCK)

add_subdirectory(coordinator)

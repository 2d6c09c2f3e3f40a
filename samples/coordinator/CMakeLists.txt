add_library(samples_coordinator STATIC acl.cc clients.cc command.cc commit.cc config.cc expiry.cc
            final.cc node_table.cc overview.cc path.cc prepare.cc properties.cc propose.cc
            replica.cc request.cc restore_check.cc service.cc snapshot.cc state.cc transports.cc
            tree.cc watches.cc words.cc)
set_target_properties(samples_coordinator PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 12)
target_include_directories(samples_coordinator PUBLIC ..)
target_link_libraries(samples_coordinator PUBLIC synod::synod samples_password
                      PRIVATE OpenSSL::Crypto)

add_executable(synod-coordinator main.cc server.cc)
target_link_libraries(synod-coordinator PRIVATE samples_coordinator samples_observability)
# Handlers run on one thread and reach it under a lock. ThreadSanitizer rejects the fences.
target_compile_definitions(synod-coordinator PRIVATE ASIO_DISABLE_FENCED_BLOCK)

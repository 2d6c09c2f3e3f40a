# The tests reach the classes behind the header through these objects.
add_library(synod_leveldb_objects OBJECT
            compactor.cc damage.cc database.cc disk.cc durable_env.cc handle.cc manifest.cc
            numbers.cc rebuilder.cc record_reader.cc recovery.cc replica.cc row_buffer.cc
            set_aside.cc shard.cc snapshot_format.cc state_machine.cc store.cc sweeper.cc
            timers.cc write_ahead.cc)
target_include_directories(synod_leveldb_objects PUBLIC ${PROJECT_SOURCE_DIR}/plugins/include
                           INTERFACE ${PROJECT_SOURCE_DIR}/plugins)
target_link_libraries(synod_leveldb_objects PUBLIC synod::synod leveldb::leveldb)
set_target_properties(synod_leveldb_objects PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
synod_hide_symbols(synod_leveldb_objects)
synod_without_rtti(durable_env.cc)

synod_add_plugin(leveldb "" $<TARGET_OBJECTS:synod_leveldb_objects>)
target_link_libraries(synod_leveldb PRIVATE leveldb::leveldb Threads::Threads)

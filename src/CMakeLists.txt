# Each layer is an object library, so that its tests build without the layers above it.
# It takes every .cc and .proto under its directory. <path>.proto becomes <layer>/<path>.pb.h.
function(synod_add_layer layer)
  set(generated ${PROJECT_BINARY_DIR}/generated)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  file(GLOB_RECURSE protos CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.proto)
  file(MAKE_DIRECTORY ${generated})
  foreach(proto ${protos})
    cmake_path(REMOVE_EXTENSION proto OUTPUT_VARIABLE stem)
    set(outputs ${generated}/${layer}/${stem}.pb.cc ${generated}/${layer}/${stem}.pb.h)
    add_custom_command(OUTPUT ${outputs} DEPENDS ${proto} VERBATIM
      COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR}/src --cpp_out=${generated}
              ${CMAKE_CURRENT_SOURCE_DIR}/${proto})
    # Generated files share their file-local names.
    set_source_files_properties(${outputs} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    list(APPEND sources ${outputs})
  endforeach()
  add_library(synod_${layer} OBJECT ${sources})
  synod_hide_symbols(synod_${layer})
  if(SYNOD_PRECOMPILE)
    target_precompile_headers(synod_${layer} PRIVATE ${SYNOD_PRECOMPILED_HEADERS})
  endif()
  target_include_directories(synod_${layer} PUBLIC ${PROJECT_SOURCE_DIR}/include
                                                   ${PROJECT_SOURCE_DIR}/src)
  target_include_directories(synod_${layer} SYSTEM PUBLIC ${generated})
  target_link_libraries(synod_${layer} PUBLIC ${SYNOD_LINKED_LIBRARIES})
endfunction()

set(SYNOD_LINKED_LIBRARIES
    Threads::Threads leveldb::leveldb protobuf::libprotobuf PkgConfig::synod_xxhash OpenSSL::SSL
    OpenSSL::Crypto)

set(objects "")
foreach(layer base instance storage network group node)
  add_subdirectory(${layer})
  list(APPEND objects $<TARGET_OBJECTS:synod_${layer}>)
endforeach()

function(synod_add_core target)
  add_library(${target} ${ARGN} ${objects})
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${target} PRIVATE ${SYNOD_LINKED_LIBRARIES})
endfunction()

synod_add_core(synod)
synod_publish(synod synod)

# The whole core with nothing hidden, for the tests and tools that call what is under src/.
if(BUILD_SHARED_LIBS)
  synod_add_core(synod_internals STATIC EXCLUDE_FROM_ALL)
else()
  add_library(synod_internals ALIAS synod)
endif()

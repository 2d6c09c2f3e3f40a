# Each layer is an object library, so that its tests build without the layers above it.
# A .proto among the sources becomes <layer>/<name>.pb.h.
function(synod_add_layer layer)
  set(generated ${PROJECT_BINARY_DIR}/generated)
  set(sources ${ARGN})
  set(protos ${ARGN})
  list(FILTER sources EXCLUDE REGEX "\\.proto$")
  list(FILTER protos INCLUDE REGEX "\\.proto$")
  file(MAKE_DIRECTORY ${generated})
  foreach(proto ${protos})
    cmake_path(GET proto STEM stem)
    set(outputs ${generated}/${layer}/${stem}.pb.cc ${generated}/${layer}/${stem}.pb.h)
    add_custom_command(OUTPUT ${outputs} DEPENDS ${proto} VERBATIM
      COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR}/src --cpp_out=${generated}
              ${CMAKE_CURRENT_SOURCE_DIR}/${proto})
    # Generated files share their file-local names.
    set_source_files_properties(${outputs} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    list(APPEND sources ${outputs})
  endforeach()
  add_library(synod_${layer} OBJECT ${sources})
  set_target_properties(synod_${layer} PROPERTIES CXX_VISIBILITY_PRESET hidden
                        VISIBILITY_INLINES_HIDDEN ON)
  target_include_directories(synod_${layer} PUBLIC ${PROJECT_SOURCE_DIR}/include
                                                   ${PROJECT_SOURCE_DIR}/src)
  target_include_directories(synod_${layer} SYSTEM PUBLIC ${generated})
  target_link_libraries(synod_${layer} PUBLIC ${SYNOD_LINKED_LIBRARIES})
endfunction()

set(SYNOD_LINKED_LIBRARIES
    Threads::Threads leveldb::leveldb protobuf::libprotobuf PkgConfig::synod_xxhash OpenSSL::SSL
    OpenSSL::Crypto)

add_library(synod)
add_library(synod::synod ALIAS synod)
foreach(layer base instance storage network group node)
  add_subdirectory(${layer})
  target_sources(synod PRIVATE $<TARGET_OBJECTS:synod_${layer}>)
endforeach()
target_compile_features(synod PUBLIC cxx_std_20)
target_include_directories(synod PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                        $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(synod PRIVATE ${SYNOD_LINKED_LIBRARIES})
set_target_properties(synod PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

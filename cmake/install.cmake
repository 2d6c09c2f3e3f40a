# Installs the library, its headers, its CMake package and the programs. The result holds no
# absolute path, so it can be moved.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/synod)
get_target_property(SYNOD_LIBRARY_TYPE synod TYPE)

install(TARGETS synod EXPORT synod-targets)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/synod TYPE INCLUDE)
install(EXPORT synod-targets NAMESPACE synod:: DESTINATION ${package_dir})

configure_file(${CMAKE_CURRENT_LIST_DIR}/synod-config.cmake.in package/synod-config.cmake @ONLY)
write_basic_package_version_file(package/synod-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/package/synod-config.cmake
              ${PROJECT_BINARY_DIR}/package/synod-config-version.cmake
              ${CMAKE_CURRENT_LIST_DIR}/dependencies.cmake
        DESTINATION ${package_dir})

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})

# Installs each program under `directory`.
function(synod_install_programs directory)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  foreach(target ${targets})
    get_target_property(type ${target} TYPE)
    if(type STREQUAL "EXECUTABLE")
      if(BUILD_SHARED_LIBS)
        set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
      endif()
      install(TARGETS ${target})
    endif()
  endforeach()
  get_directory_property(children DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(child ${children})
    synod_install_programs(${child})
  endforeach()
endfunction()

if(SYNOD_BUILD_PROGRAMS OR SYNOD_BUILD_TESTS)
  # Each plugin is a component, so that only those who ask for it need its dependency.
  foreach(plugin gflags glog)
    set_target_properties(synod_${plugin} PROPERTIES INSTALL_RPATH "$ORIGIN")
    install(TARGETS synod_${plugin} EXPORT synod-${plugin}-targets)
    install(EXPORT synod-${plugin}-targets NAMESPACE synod:: DESTINATION ${package_dir})
  endforeach()
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/plugins/include/synod TYPE INCLUDE)
  synod_install_programs(${PROJECT_SOURCE_DIR}/samples)
  synod_install_programs(${PROJECT_SOURCE_DIR}/tools)
endif()

add_executable(hold_ports hold_ports.cc)
target_include_directories(hold_ports PRIVATE ${PROJECT_SOURCE_DIR}/tests)

# The example compiles as written. The tests run a copy that takes arguments.
add_library(install_example OBJECT example/example.cc)
target_link_libraries(install_example PRIVATE synod::synod)

# Never built here. It gives clang-tidy and editors the compile commands.
file(GLOB users CONFIGURE_DEPENDS plugins/*.cc)
add_library(install_plugins OBJECT EXCLUDE_FROM_ALL ${users})
set_target_properties(install_plugins PROPERTIES UNITY_BUILD OFF)  # Each file is a program.
get_property(libraries GLOBAL PROPERTY SYNOD_LIBRARIES)
target_link_libraries(install_plugins PRIVATE ${libraries})

if(NOT SYNOD_SANITIZE)  # Its checks of virtual calls need type information.
  add_library(needs_rtti OBJECT needs_rtti.cc)
  target_link_libraries(needs_rtti PRIVATE leveldb::leveldb)
  set(files "")
  foreach(library ${libraries})
    get_target_property(type ${library} TYPE)
    if(type MATCHES "STATIC|SHARED")
      list(APPEND files $<TARGET_FILE:${library}>)
    endif()
  endforeach()
  add_test(NAME InstallTest.NeedsNoRttiOfLevelDb
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/no_rtti_test.sh $<TARGET_OBJECTS:needs_rtti> ${files})
endif()

# The tests link this build's objects into builds of their own, so those must be ordinary ones.
if(SYNOD_SANITIZE OR CMAKE_UNITY_BUILD)
  set_target_properties(hold_ports install_example PROPERTIES EXCLUDE_FROM_ALL ON)
  return()
endif()

add_test(NAME InstallTest.ScriptsLeaveNoService COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/services_test.sh)
set_tests_properties(InstallTest.ScriptsLeaveNoService PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77)

set(installs ${CMAKE_CURRENT_BINARY_DIR}/installs)

# add_install_test(<name> <installation or ""> <case> <argument>...)
function(add_install_test name installation)
  add_test(NAME InstallTest.${name} COMMAND ${CMAKE_COMMAND} -E env
    SYNOD_OBJECTS=${PROJECT_BINARY_DIR} SYNOD_INSTALLS=${installs}
    SYNOD_HOLD_PORTS=$<TARGET_FILE:hold_ports> ${CMAKE_CURRENT_SOURCE_DIR}/install_test.sh ${ARGN})
  set_tests_properties(InstallTest.${name} PROPERTIES TIMEOUT 900
                       FIXTURES_REQUIRED "${installation}")
endfunction()

add_install_test(Installs/static "" install static)
add_install_test(Installs/shared static install shared)
add_install_test(Installs/core static install core)
foreach(kind static shared core)
  set_tests_properties(InstallTest.Installs/${kind} PROPERTIES FIXTURES_SETUP ${kind})
endforeach()
add_test(NAME InstallTest.CleansUp COMMAND ${CMAKE_COMMAND} -E rm -rf ${installs})
set_tests_properties(InstallTest.CleansUp PROPERTIES FIXTURES_CLEANUP "static;shared;core")

foreach(kind static shared)
  add_install_test(FindPackage/${kind}/gcc ${kind} find_package ${kind} g++)
  add_install_test(FindPackage/${kind}/clang ${kind} find_package ${kind} clang++-19)
  add_install_test(DebianPackage/${kind} ${kind} debian ${kind} g++)
endforeach()
add_install_test(PkgConfig/core/clang core pkg_config core clang++-19)
add_install_test(PkgConfig/static/gcc static pkg_config static g++)
add_install_test(PkgConfig/shared/clang shared pkg_config shared clang++-19)
add_install_test(Plugins/static static plugins static clang++-19)
add_install_test(Plugins/shared shared plugins shared g++)
add_install_test(GettingStarted static service static clang++-19)
add_install_test(VersionsAndComponents static lookup)
add_install_test(ExportsThePublicApiAlone shared symbols)
add_install_test(AddSubdirectory static add_subdirectory g++)
add_install_test(FetchContent static fetch_content clang++-19)

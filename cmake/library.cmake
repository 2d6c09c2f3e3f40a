# synod_hide_symbols(<target>) leaves visible only what carries SYNOD_EXPORT.
function(synod_hide_symbols target)
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden
                        VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# synod_without_rtti(<source>...) is for the files that derive from LevelDB's classes, which have no
# type information unless a distribution has patched that in.
function(synod_without_rtti)
  if("${SYNOD_SANITIZE} ${CMAKE_CXX_FLAGS}" MATCHES "undefined|vptr")
    return()  # That sanitizer asks every object for its type, so it needs a LevelDB with RTTI.
  endif()
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS -fno-rtti
                              SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# synod_publish(<target> <name>) makes a library of the API, known to users as synod::<name>.
# It compiles alike as a static and as a shared library.
function(synod_publish target name)
  add_library(synod::${name} ALIAS ${target})
  synod_hide_symbols(${target})
  # Programs compile with any later release, but structs grow, so each minor release is a new ABI.
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} DEFINE_SYMBOL ""
                        VERSION ${PROJECT_VERSION}
                        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  get_target_property(type ${target} TYPE)
  if(type STREQUAL "SHARED_LIBRARY")
    set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
    target_link_options(${target} PRIVATE "LINKER:--version-script=${script}")
    set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
    if(NOT SYNOD_SANITIZE AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
      target_link_options(${target} PRIVATE LINKER:--no-undefined)  # Sanitizers leave some.
    endif()
  endif()
  set_property(GLOBAL APPEND PROPERTY SYNOD_LIBRARIES ${target})
endfunction()

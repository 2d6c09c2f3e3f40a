# How the users of an installed library get each target that it links. A library of headers that
# no public header includes needs no row: link it as $<BUILD_INTERFACE:...>.

# synod_dependency(<target> [FIND <package>] [PKG_CONFIG <module>] [LIBS <flags>] [CFLAGS <flags>]
#                  DEBIAN <name>...)
# Without FIND, the target is the one that pkg_check_modules makes of the module. Of PKG_CONFIG and
# LIBS, the module is used if this machine has it.
function(synod_dependency target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FIND;PKG_CONFIG;LIBS;CFLAGS" "DEBIAN")
  if(arg_PKG_CONFIG AND arg_LIBS)
    execute_process(COMMAND ${PKG_CONFIG_EXECUTABLE} --exists ${arg_PKG_CONFIG}
                    RESULT_VARIABLE missing)
    if(missing)
      set(arg_PKG_CONFIG "")
    else()
      set(arg_LIBS "")
    endif()
  endif()
  if(arg_FIND)
    set(arg_FIND "find_package(${arg_FIND} QUIET)")
  else()
    string(REPLACE "PkgConfig::" "" prefix ${target})
    set(arg_FIND "synod_find_module(${prefix} ${arg_PKG_CONFIG})")
    list(APPEND arg_DEBIAN pkg-config)
  endif()
  foreach(field FIND PKG_CONFIG LIBS CFLAGS DEBIAN)
    set_property(GLOBAL PROPERTY SYNOD_${field}_${target} "${arg_${field}}")
  endforeach()
endfunction()

synod_dependency(Threads::Threads FIND Threads LIBS -pthread DEBIAN libc6-dev)
synod_dependency(leveldb::leveldb FIND leveldb LIBS -lleveldb DEBIAN libleveldb-dev libsnappy-dev)
# Generated code links only with the Protobuf that made it, so users look where this build did.
set(protobuf_search Protobuf)
if(Protobuf_CONFIG OR protobuf_CONFIG)
  set(protobuf_search "Protobuf CONFIG")
endif()
synod_dependency(protobuf::libprotobuf FIND ${protobuf_search} PKG_CONFIG protobuf
                 DEBIAN libprotobuf-dev)
synod_dependency(PkgConfig::synod_xxhash PKG_CONFIG libxxhash DEBIAN libxxhash-dev)
synod_dependency(OpenSSL::SSL FIND OpenSSL PKG_CONFIG libssl DEBIAN libssl-dev)
synod_dependency(OpenSSL::Crypto FIND OpenSSL PKG_CONFIG libcrypto DEBIAN libssl-dev)

synod_dependency(gflags FIND gflags PKG_CONFIG gflags DEBIAN libgflags-dev)
# From 0.7 glog has no module by default, and its headers need this definition.
synod_dependency(glog::glog FIND glog PKG_CONFIG libglog LIBS -lglog CFLAGS -DGLOG_USE_GLOG_EXPORT
                 DEBIAN libgoogle-glog-dev libunwind-dev)
synod_dependency(prometheus-cpp::core FIND prometheus-cpp PKG_CONFIG prometheus-cpp-core
                 DEBIAN prometheus-cpp-dev)
synod_dependency(PkgConfig::synod_microhttpd PKG_CONFIG libmicrohttpd DEBIAN libmicrohttpd-dev)

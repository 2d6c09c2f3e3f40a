# What the core links. Each has a row in known_dependencies.cmake too.
find_package(Threads REQUIRED)  # Before LevelDB, whose configuration assumes it.
find_package(leveldb REQUIRED)

# From release 22 Protobuf needs Abseil, which only its own configuration links. Older ones may have
# none. That configuration fails if a parent project has made some of its targets already.
if(NOT TARGET protobuf::libprotobuf)
  find_package(Protobuf CONFIG QUIET)
endif()
if(NOT TARGET protobuf::libprotobuf OR NOT TARGET protobuf::protoc)
  find_package(Protobuf REQUIRED)
endif()

find_package(OpenSSL REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(synod_xxhash REQUIRED IMPORTED_TARGET libxxhash)

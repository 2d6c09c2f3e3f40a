# What the core links. Each has a row in known_dependencies.cmake too.
find_package(Threads REQUIRED)  # Before LevelDB, whose configuration assumes it.
find_package(leveldb REQUIRED)
find_package(Protobuf MODULE REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(synod_xxhash REQUIRED IMPORTED_TARGET libxxhash)

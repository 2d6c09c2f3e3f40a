# What the library links. The installed package reads this file too.
find_package(Threads REQUIRED)  # Before LevelDB, whose configuration assumes it.
find_package(leveldb REQUIRED)
find_package(Protobuf MODULE REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(synod_xxhash REQUIRED IMPORTED_TARGET libxxhash)

# The tests' faulty disks derive from two of LevelDB's classes in headers, so they cannot be compiled
# without RTTI. If LevelDB has none, the linker stands in for that of those bases, which only a
# dynamic_cast would read.
include(CheckCXXSourceCompiles)
block()
  set(CMAKE_REQUIRED_LIBRARIES leveldb::leveldb)
  file(READ ${CMAKE_CURRENT_LIST_DIR}/install/needs_rtti.cc subclass)
  check_cxx_source_compiles("${subclass} int main() {}" SYNOD_LEVELDB_HAS_RTTI)
endblock()
if(NOT SYNOD_LEVELDB_HAS_RTTI)
  add_link_options(LINKER:--defsym=_ZTIN7leveldb10EnvWrapperE=0
                   LINKER:--defsym=_ZTIN7leveldb12WritableFileE=0)
endif()

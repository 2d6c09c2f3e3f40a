# How find_package answers for versions and components. It needs a static installation.
cmake_minimum_required(VERSION 3.25)
project(lookup LANGUAGES CXX)

function(expect_refusal reason)
  find_package(synod QUIET ${ARGN})
  if(synod_FOUND OR NOT "${synod_NOT_FOUND_MESSAGE}" MATCHES "${reason}")
    message(SEND_ERROR "\"${ARGN}\" was not refused for \"${reason}\": ${synod_NOT_FOUND_MESSAGE}")
  endif()
endfunction()

block()
  set(CMAKE_DISABLE_FIND_PACKAGE_leveldb ON)
  expect_refusal("synod::synod needs leveldb::leveldb .*libleveldb-dev")
endblock()
expect_refusal("^$" 9999)
expect_refusal("no component \"nonesuch\"" COMPONENTS nonesuch)

block()
  set(CMAKE_DISABLE_FIND_PACKAGE_glog ON)
  expect_refusal("synod::glog needs glog::glog .*libgoogle-glog-dev" COMPONENTS glog)
  find_package(synod REQUIRED COMPONENTS gflags OPTIONAL_COMPONENTS glog nonesuch)
  if(NOT synod_gflags_FOUND OR synod_glog_FOUND OR synod_nonesuch_FOUND OR TARGET synod::glog)
    message(SEND_ERROR "The optional components are reported wrongly")
  endif()
endblock()

# A project written for an earlier release, and one that asks twice.
find_package(synod 0.0.1 REQUIRED COMPONENTS glog)
find_package(synod REQUIRED COMPONENTS glog gflags)

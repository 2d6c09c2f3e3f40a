cmake_minimum_required(VERSION 3.25)
project(example LANGUAGES CXX)

find_package(synod 1.0 REQUIRED)

add_executable(example example.cc)
target_link_libraries(example PRIVATE synod::synod)

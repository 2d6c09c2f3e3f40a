set(generated ${PROJECT_BINARY_DIR}/generated)
add_custom_command(OUTPUT ${generated}/bank/bank.pb.cc ${generated}/bank/bank.pb.h DEPENDS bank.proto
  COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR}/samples --cpp_out=${generated}
          ${CMAKE_CURRENT_SOURCE_DIR}/bank.proto VERBATIM)
add_library(samples_bank STATIC ${generated}/bank/bank.pb.cc)
set_target_properties(samples_bank PROPERTIES UNITY_BUILD OFF)
target_include_directories(samples_bank PUBLIC ..)
target_include_directories(samples_bank SYSTEM PUBLIC ${generated})
target_link_libraries(samples_bank PUBLIC synod::asio synod::leveldb protobuf::libprotobuf)
# Handlers run on one thread and reach it under a lock. ThreadSanitizer rejects the fences.
target_compile_definitions(samples_bank INTERFACE ASIO_DISABLE_FENCED_BLOCK)

add_executable(synod-bank main.cc)
target_link_libraries(synod-bank PRIVATE samples_bank samples_setup)

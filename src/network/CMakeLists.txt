find_path(SYNOD_ASIO_INCLUDE_DIR asio/io_context.hpp REQUIRED DOC "Standalone Asio (libasio-dev)")

synod_add_layer(network)
target_include_directories(synod_network SYSTEM PRIVATE ${SYNOD_ASIO_INCLUDE_DIR})
target_compile_definitions(synod_network PRIVATE
  # Asio is all inline code, which the linker would merge with the application's own version.
  asio=synod_asio
  # Handlers run on one thread and reach it under a lock. ThreadSanitizer rejects the fences.
  ASIO_DISABLE_FENCED_BLOCK)

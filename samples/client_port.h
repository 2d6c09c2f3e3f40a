// The flags of the samples that serve clients: --listen, --max_clients and --timeout_ms.
#pragma once

#include <chrono>
#include <cstddef>
#include <string>

#include "synod/status.h"

namespace samples {

struct ClientPort {
  std::string address;  // As it was given.
  std::string host;
  std::string port;
  std::size_t max_clients = 0;
  std::chrono::milliseconds timeout{};  // Of each read and write, from when its turn comes.
};

// Call it before the flags are parsed.
void SetDefaultListen(const char* address);

// Also raises the limit on open files.
synod::Result<ClientPort> ClientPortFromFlags();

}  // namespace samples

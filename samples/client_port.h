// The flags of the samples that serve clients: --listen, --password_file, --max_clients,
// --client_memory and --timeout_ms.
#pragma once

#include <chrono>
#include <cstddef>
#include <string>

#include "password.h"
#include "synod/status.h"

namespace samples {

struct ClientPort {
  std::string address;  // As it was given.
  std::string host;
  std::string port;
  std::size_t max_clients = 0;
  std::size_t memory_bytes = 0;         // For all clients together.
  std::chrono::milliseconds timeout{};  // Of each request.
  Password password{};
};

// Call them before the flags are parsed.
void SetDefaultListen(const char* address);
void SetDefaultTimeout(std::chrono::milliseconds timeout);

// Also raises the limit on open files.
synod::Result<ClientPort> ClientPortFromFlags();

// Refuses a port that would let other machines in without a password, unless `insecure_network`,
// which is that of the node's Options. Call it once `socket` is bound, before accepting a client.
synod::Status CheckNotOpenToStrangers(const ClientPort& port, int socket, bool insecure_network);

}  // namespace samples

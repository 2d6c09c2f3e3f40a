// The admin server's port.
#pragma once

#include <string>
#include <string_view>

#include "synod/internal/http_server.h"
#include "synod/status.h"

namespace synod::admin {

struct Listener {
  HttpListener port;
  std::string host;     // As it was given.
  std::string address;  // "ip:port"
  bool loopback = false;
};

// Takes an address as in AdminOptions.
Result<Listener> Listen(std::string_view address);

}  // namespace synod::admin

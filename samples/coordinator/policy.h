// Whom a server serves, and on what terms.
#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <string>

#include "password.h"

namespace coordinator {

struct ClientPolicy {
  samples::Password password{};

  // A four-letter word cannot show the password. These tell the server's statistics even so to
  // other machines. "*" stands for all.
  std::set<std::string> listed_words{};

  // For all connections together: half for requests and replies, and half for watches.
  std::size_t memory_bytes = std::size_t{512} << 20;

  // How long a container that is created through this server outlives its last child.
  std::int32_t container_grace_ms = 60'000;
};

}  // namespace coordinator

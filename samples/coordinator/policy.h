// Whom a server serves, and with how much memory.
#pragma once

#include <cstddef>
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
};

}  // namespace coordinator

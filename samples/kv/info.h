// The reply to INFO.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <string>
#include <vector>

#include "synod/pnode.h"

namespace kv {

struct ServerFacts {
  std::size_t max_clients = 0;
  std::atomic<std::size_t> clients = 0;
  std::chrono::steady_clock::time_point started = std::chrono::steady_clock::now();
};

// `sections` are in lower case. None means all.
std::string InfoReply(const synod::PNode& node, const ServerFacts& server,
                      const std::vector<std::string>& sections);

}  // namespace kv

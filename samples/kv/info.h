// The reply to INFO.
#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <vector>

#include "kv/memory_budget.h"
#include "synod/pnode.h"

namespace kv {

struct ServerFacts {
  const MemoryBudget& memory;
  std::size_t max_clients = 0;
  std::size_t clients = 0;
  std::size_t dropped_clients = 0;  // For holding memory.
  std::chrono::steady_clock::time_point started = std::chrono::steady_clock::now();
};

// `sections` are in lower case. None means all.
std::string InfoReply(const synod::PNode& node, const ServerFacts& server,
                      const std::vector<std::string>& sections);

}  // namespace kv

#pragma once

#include <cstdint>

namespace kv {

// Which of a client's commands take effect in the order sent.
enum class Order : std::uint8_t {
  kConnection,  // All.
  kGroup,       // Those that share a group, as in Redis Cluster.
};

}  // namespace kv

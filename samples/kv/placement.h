// Which group holds a key: that of its {tag}, or of the whole key if it has none.
#pragma once

#include <cstdint>
#include <string_view>

#include "synod/pnode.h"

namespace kv {

// As in Redis Cluster: what lies between the first '{' and the next '}', unless that is nothing.
inline std::string_view HashedPart(std::string_view key) {
  const std::size_t open = key.find('{');
  const std::size_t close = key.find('}', open);
  if (close == std::string_view::npos || close == open + 1) return key;
  return key.substr(open + 1, close - open - 1);
}

inline synod::GroupId GroupOfTag(std::string_view key, std::uint64_t group_count) {
  return synod::GroupOf(HashedPart(key), group_count);
}

}  // namespace kv

// Keys of the database, with their values.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace synod::ldb {

struct Change {
  std::optional<std::string> value;  // No value removes the key.
  std::uint32_t version = 1;         // The least LevelDbOptions::version that understands the row.
};

using Changes = std::map<std::string, Change>;
using Rows = std::vector<std::pair<std::string, std::string>>;

}  // namespace synod::ldb

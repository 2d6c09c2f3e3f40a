// Keys of the database, with their values.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace synod::ldb {

using Changes = std::map<std::string, std::optional<std::string>>;  // No value removes the key.
using Rows = std::vector<std::pair<std::string, std::string>>;

}  // namespace synod::ldb

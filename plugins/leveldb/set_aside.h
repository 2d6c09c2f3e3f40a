#pragma once

#include <filesystem>
#include <vector>

#include "synod/status.h"

namespace synod::ldb {

// Renames `directory` to "<directory>.damaged-N", with a new N, and returns that path. Of the
// directories that were set aside before, it keeps only the largest, which has the most to salvage.
Result<std::filesystem::path> SetAside(const std::filesystem::path& directory);

// What SetAside has kept of `directory`.
std::vector<std::filesystem::path> ListSetAside(const std::filesystem::path& directory);

}  // namespace synod::ldb

// The file that makes a directory a backup. docs/log-format.md gives the bytes.
#pragma once

#include <string>

#include "node/backup/force_new_cluster.h"

namespace synod {

// Creates `directory` if it is missing, and fails if it holds anything.
Status ClaimEmptyDirectory(FileSystem& files, const std::string& directory);

// Durable, and all or nothing. `remains` lists only the groups that the backup holds.
Status WriteBackupSummary(FileSystem& files, const std::string& directory, const Remains& remains);
Result<Remains> ReadBackupSummary(FileSystem& files, const std::string& directory);

}  // namespace synod

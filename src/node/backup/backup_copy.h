// The files of a backup on their way into a data directory.
#pragma once

#include <string>

#include "base/file_system.h"
#include "node/backup/force_new_cluster.h"

namespace synod {

// Copies the log and the checkpoints, and syncs them.
Status CopyBackup(FileSystem& files, const std::string& backup, const std::string& to,
                  const ForceNewClusterOptions& options);

// Undoes a copy, whole or not. The directory was empty before it.
Status RemoveCopy(FileSystem& files, const std::string& directory);

}  // namespace synod

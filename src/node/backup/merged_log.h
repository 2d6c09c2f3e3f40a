#pragma once

#include <vector>

#include "node/backup/group_merge.h"

namespace synod::offline {

// Replaces the log of `first` with one that holds the `groups`, and then the `last` records. A
// failure or crash leaves it the old log, whole, or the new one.
Status ReplaceLog(Survivor& first, const std::vector<MergedGroup>& groups, std::vector<Record> last,
                  const ForceNewClusterOptions& options);

}  // namespace synod::offline

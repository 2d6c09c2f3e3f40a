// The log on a user's LogStorage.
#pragma once

#include <memory>

#include "storage/log.h"
#include "synod/options.h"

namespace synod {

// Like Log::Open. It fails with ForeignDirectory if the directory and the storage do not belong
// together. A start must load something of each group that has records: the log knows the trims and
// sizes of no others. Instances start at 1, and the two highest keys of states are the log's own.
// A storage that has failed takes no reads either.
Result<std::unique_ptr<Log>> OpenCustomLog(LogStorageFactory factory, NodeId node,
                                           LogOptions options, LogEnvironment environment);

}  // namespace synod

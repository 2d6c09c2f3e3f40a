// Applies the recovery rules of docs/log-format.md to every block of a stored log.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "node/backup/stored_log.h"

namespace synod::offline {

using ScanProgress = std::function<void(std::uint64_t done_bytes, std::uint64_t total_bytes)>;

// A record that is `from_summary` is known only by the next write's summary, and has no value.
using RecordVisitor = std::function<void(const Record&, const storage::Place&, bool from_summary)>;

// Visits the records in order, and returns what is wrong with the manifest and the segments. Of a
// damaged write it visits the records that pass their checksums, and then all that the write's
// summary lists. It leaves out a torn tail.
Result<std::vector<Finding>> ScanLog(const StoredLog& log, const RecordVisitor& visit,
                                     const ScanProgress& progress);

}  // namespace synod::offline

// What a start does with the segments that the last process has left open.
#pragma once

#include <vector>

#include "storage/segments/directory.h"
#include "storage/segments/log_walker.h"
#include "storage/segments/segment_reader.h"

namespace synod::storage {

// Writes the same bytes over `write` and syncs them, unless its segment is closed.
Status WriteAgain(const Directory& directory, SegmentReader& reader, LogWalker& walker,
                  const Place& write);

// The ends of the open segments that hold writes, in a log that ends at `end`.
Result<std::vector<LogPosition>> EndsOfOpenSegments(const Directory& directory,
                                                    SegmentReader& reader, LogPosition end);

}  // namespace synod::storage

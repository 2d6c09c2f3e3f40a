#pragma once

#include <cstddef>

#include "storage/index/catalog.h"
#include "storage/log.h"
#include "storage/segments/directory.h"
#include "storage/segments/segment_scrubber.h"
#include "storage/shared/housekeeper.h"
#include "storage/shared/log_writer.h"

namespace synod::storage {

// Does the BackgroundJobs that the LogWriter orders, and the scrub, and decides which of their
// errors fail the log. Not thread-safe: from the first Append, Read or Tick until Close, it belongs
// to the background executor, as do the directory, the catalog and the housekeeper.
class BackgroundWorker {
 public:
  BackgroundWorker(const LogOptions& options, LogEnvironment& environment, Directory& directory,
                   Catalog& catalog, Housekeeper& housekeeper, LogWriter& writer);

  // See BackgroundJobs.
  void PrepareSegment(LogPosition ended);
  void UpdateIndex();
  void KeepHouse();
  void Reopen();
  void Read(WaitingRead read, const Status& refusal);

  ScrubStep Scrub(std::size_t bytes);

  // Gives the catalog all that the writer has synced.
  Status IndexWritten();
  Status IndexWrittenAndFlush();

 private:
  Status Shrink();
  void ReportUsage();
  void ReportRepairs();
  Result<NewSegment> CheckAndStartAfter(const SegmentWriter::Ends& ends);

  // A lack of space is no failure of the log, unless it has left the manifest in doubt.
  void FailUnlessOutOfSpace(const Status& status);

  const LogOptions& options_;
  LogEnvironment& environment_;
  Directory& directory_;
  Catalog& catalog_;
  Housekeeper& housekeeper_;
  LogWriter& writer_;
  SegmentScrubber scrubber_;
  Time check_place_at_ = Time::min();  // When next to check that the directory is still there.
};

}  // namespace synod::storage

#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/mutex.h"
#include "storage/index/catalog.h"
#include "storage/log.h"
#include "storage/log_health.h"
#include "storage/segments/segment_writer.h"
#include "storage/shared/append_queue.h"
#include "storage/shared/housekeeping_schedule.h"
#include "storage/shared/idle_sealer.h"
#include "storage/shared/segment_supply.h"
#include "storage/sync_progress.h"

namespace synod::storage {

// The work that a LogWriter orders. Each runs on the background executor, with no lock held.
struct BackgroundJobs {
  Function<void(LogPosition ended)> prepare_segment;  // Must call OnPrepared or OnPreparingFailed.
  Task update_index;                                  // Must call BeginIndexing.
  Task keep_house;                                    // Must call BeginHousekeeping.
  Task reopen;                                        // Must call BeginReopening and EndReopening.

  // Must call `read.done`, with `refusal` unless that is OK.
  Function<void(WaitingRead read, const Status& refusal)> read;
};

// Queues the appends of all groups, makes one write and one sync of all that are pending, and
// acknowledges them. It orders the background work that follows from its writes.
//
// After a failure the writer stops, Tick orders the log reopened, and the writer restarts on a new
// segment with all that it had not acknowledged. LogHealth has the states.
//
// Thread-safe, except where noted. Its lock is never held during I/O or a callback.
class LogWriter {
 public:
  LogWriter(const LogOptions& options, LogEnvironment& environment, std::uint64_t salt,
            BackgroundJobs jobs);

  // Only while the executors run nothing of the log's. These work on the calling thread, and post
  // nothing.

  // Starts on `segment`, behind what recovery has found.
  void Start(NewSegment segment, const Catalog::Tail& tail);
  Status WriteNow(std::vector<Record> records);
  Result<SegmentWriter::Ends> Finish();  // Writes what is pending, seals and syncs.
  void RecordFailure(const Status& status);
  void CloseFiles();

  // As in Log.

  Ticket Append(std::vector<Record> records, bool sync);
  void Read(const EntryRange& range, Log::ReadDone done);
  void Tick();
  std::size_t backlog_bytes() const { return backlog_bytes_; }
  Time busy_since() const { return segment_writer_.busy_since(); }

  // For the background jobs.

  struct Progress {
    bool working = false;
    SegmentWriter::Ends synced;
    bool copies_unsynced = false;
    std::uint64_t copy_horizon = 0;  // The segment of the last write that held more than copies.
  };
  Progress progress() const;
  Status failure() const;

  // Stops the writer, unless `status` is OK.
  void FailOn(const Status& status);

  void OnPrepared(NewSegment segment);
  void OnPreparingFailed(Time now);

  bool BeginIndexing();     // True if the log has fallen idle, so that the index is to be stored.
  Written TakeUnindexed();  // What has been synced since the last call.

  // Returns whether a write has run out of space since the last time.
  bool BeginHousekeeping(Time now);
  void KeepHouseBy(Time time);

  // The copies must be of records that were live when the index had all of TakeUnindexed.
  void AppendCopies(std::vector<Record> copies);

  // Has the writer move on from a damaged segment, even if the log is idle.
  void LeaveSegment(std::uint64_t sequence);

  // Returns where the writer has stopped. It restarts on `segment`, or stops again on an error.
  SegmentWriter::Ends BeginReopening();
  void EndReopening(Result<NewSegment> segment);

 private:
  // If this returns true, the caller must unlock and call PostWriter.
  bool ClaimWakeUp() SYNOD_REQUIRES(mutex_);
  void PostWriter() SYNOD_EXCLUDES(mutex_);
  std::vector<Task> TakeReadyReads() SYNOD_REQUIRES(mutex_);

  // On the writer executor. Those that need the lock release it meanwhile.
  void Run() SYNOD_EXCLUDES(mutex_);
  void WriteAndAcknowledge() SYNOD_REQUIRES(mutex_);
  Status Write(bool even_if_empty) SYNOD_REQUIRES(mutex_);
  Result<Written> WriteUnlocked(const std::vector<Record>& records) SYNOD_REQUIRES(mutex_);
  void OrderBackgroundWork(bool idle, bool copied) SYNOD_REQUIRES(mutex_);
  void Stop() SYNOD_REQUIRES(mutex_);

  const LogOptions& options_;
  LogEnvironment& environment_;
  BackgroundJobs jobs_;
  SegmentWriter segment_writer_;                // The writer executor's.
  std::atomic<std::size_t> backlog_bytes_ = 0;  // Changed under the lock.

  mutable Mutex mutex_;
  AppendQueue queue_ SYNOD_GUARDED_BY(mutex_);
  SyncProgress tickets_ SYNOD_GUARDED_BY(mutex_);
  LogHealth health_ SYNOD_GUARDED_BY(mutex_);
  IdleSealer sealer_ SYNOD_GUARDED_BY(mutex_);
  SegmentSupply supply_ SYNOD_GUARDED_BY(mutex_);
  HousekeepingSchedule housekeeping_ SYNOD_GUARDED_BY(mutex_);
  bool awake_ SYNOD_GUARDED_BY(mutex_) = false;  // Run is posted or running.
  bool indexing_ordered_ SYNOD_GUARDED_BY(mutex_) = false;
  bool fell_idle_ SYNOD_GUARDED_BY(mutex_) = false;  // Since BeginIndexing.
  std::uint64_t copy_horizon_ SYNOD_GUARDED_BY(mutex_) = 0;
  SegmentWriter::Ends synced_ends_ SYNOD_GUARDED_BY(mutex_);  // As of the last good write.
  SegmentWriter::Ends stopped_at_ SYNOD_GUARDED_BY(mutex_);   // As of the last Stop.
};

}  // namespace synod::storage
